// The crashed thread's frames as grouping sees them, and the choice among them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "schema/signature/rules.h"

namespace epitaph {
namespace v1 {
class Report;
}

// No rule sees a frame below these.
inline constexpr size_t kFramesExamined = 512;

struct Step {
  enum Code { kNative, kVm, kJava };

  uint32_t position = 0;  // in the crashed thread's stack
  std::string name;       // empty for a stub or a wild address
  // In place of a name that is an offset: that means something in one build alone, whatever the
  // file is called.
  std::string build_and_offset;
  std::string unnamed_in;  // the module, when the name is an offset
  std::string vm_offset;   // the name of a VM frame in a log that has no symbols for the VM
  Code code = kNative;
  Verdict::Role role = Verdict::kSkip;
  bool entry = false;
  bool inlined = false;
  bool native_method = false;
  bool compiled = false;  // by the JIT, so that its callees may be inlined into it
};
using Steps = std::vector<const Step*>;

// Innermost first, from below whatever reports the error or raises its signal.
std::vector<Step> judge_stack(const v1::Report& report, const Rules& rules);

Steps pointers_to(const std::vector<Step>& steps);

// The functions that recur, in an order that does not depend on where the stack ran out.
Steps recursion_of(const Steps& steps);

// The frames of a signature. A log does not say which Java methods are native.
Steps choose(const Steps& steps, bool as_log);

// What a title calls the step, which is one of `steps`. An offset gives way to a named caller
// nearby: "libzstd.so under ZSTD_compress".
std::string place_of(const Step& step, const std::vector<Step>& steps);

// The stacks that HotSpot might print for this one. It follows frame pointers, so it may lose any
// native frame but the first. With `other_inlining`, the JIT may also have inlined any Java frame
// below the first that counts.
std::vector<Steps> as_logged(const Steps& steps, bool other_inlining);

}  // namespace epitaph
