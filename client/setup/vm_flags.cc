#include "client/setup/vm_flags.h"

#include <string.h>

#include "client/safe/oom_errors.h"

namespace epitaph::client {
namespace {

struct VmStruct {
  const char* type;
  const char* field;
  uint64_t others[3];
  char*** address;
};

constexpr uintptr_t kOriginBits = 0xf;

}  // namespace

void find_vm_flags(const Module& libjvm) {
  const auto* exported = static_cast<const VmStruct* const*>(libjvm.find("gHotSpotVMStructs"));
  if (exported == nullptr) return;
  const Span span = libjvm.span();
  const VmStruct* entry = *exported;
  for (; entry->address == nullptr || strcmp(entry->field, "flags") != 0; ++entry) {
    if (entry->field == nullptr) return;
  }
  // A flag is its type, name, address, origin and, in JDK 11, one more word. In later JDKs it is
  // its address, name and origin. Any other layout soon fails the checks.
  char** flag = *entry->address;
  const bool old = span.contains(flag[2]);
  const size_t words = !old ? 3 : (span.contains(flag[4]) ? 4 : 5);
  for (; span.contains(flag[1]); flag += words) {
    char* value = flag[old ? 2 : 0];
    const auto is = [&](const char* name) {
      return strcmp(flag[1], name) == 0 && span.contains(value);
    };
    const bool by_default = (reinterpret_cast<uintptr_t>(flag[old ? 3 : 2]) & kOriginBits) == 0;
    const auto* set = reinterpret_cast<const bool*>(value);
    if (is("DebugNonSafepoints") && by_default) *value = 1;
    if (is("OnOutOfMemoryError")) oom_hooks.command = reinterpret_cast<const char**>(value);
    if (is("ExitOnOutOfMemoryError")) oom_hooks.exits = set;
    if (is("CrashOnOutOfMemoryError")) oom_hooks.crashes = set;
    if (is("DisplayVMOutput")) oom_hooks.displays_output = set;
  }
}

}  // namespace epitaph::client
