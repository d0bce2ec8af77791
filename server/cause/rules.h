// Each rule answers only when the report shows its cause.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/render/names.h"
#include "schema/render/render.h"

namespace epitaph::cause {

struct Death {
  explicit Death(const v1::Report& of)
      : report(of), signal(of.signal()), frames(crashed_frames(of)) {}

  // The CPU raised this signal: nobody sent it. macOS gives raise() the siginfo of a fault at zero.
  bool faulted_with(std::string_view name) const {
    return (report.kind() == v1::Report::SIGNAL || report.kind() == v1::Report::EXIT) &&
           signal.name() == name && !signal.has_sender_pid() &&
           (frames.empty() || frames[0]->function() != "__pthread_kill");
  }
  bool bad_access() const {
    return faulted_with("SIGSEGV") || faulted_with("EXCEPTION_ACCESS_VIOLATION");
  }
  // "ns::f (table.cc:12)"
  std::string place(const v1::Frame& frame) const;
  // The place of the innermost frame outside the C and C++ runtime.
  std::string culprit() const;

  const v1::Report& report;
  const v1::Signal& signal;
  std::vector<const v1::Frame*> frames;  // of the crashed thread
};

using Answer = std::optional<LikelyCause>;

// memory.cc
Answer memory_limit(const Death& death);
Answer full_cgroup(const Death& death);
Answer native_memory(const Death& death);

// oom_error.cc
Answer java_heap(const Death& death);

// freed.cc
Answer use_after_free(const Death& death);

// jvm.cc
Answer compiler_crash(const Death& death);
Answer compiled_code(const Death& death);
Answer unsafe_access(const Death& death);

// native.cc
Answer sent_signal(const Death& death);
Answer resource_limit(const Death& death);
Answer stack_overflow(const Death& death);
Answer heap_corruption(const Death& death);
Answer smashed_stack(const Death& death);
Answer uncaught_exception(const Death& death);
Answer truncated_file(const Death& death);
Answer unsupported_instruction(const Death& death);
Answer null_dereference(const Death& death);
Answer division(const Death& death);

}  // namespace epitaph::cause
