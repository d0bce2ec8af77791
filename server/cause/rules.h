// Each rule answers only when the report shows its cause.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/render/names.h"
#include "schema/render/render.h"

namespace epitaph::cause {

// Linux maps nothing below this (vm.mmap_min_addr).
inline constexpr uint64_t kNullRegion = 65536;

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
  // A sentence on the access that faulted, or as much as is known of it.
  std::string fault() const;
  // What the built-in rules make of the message: "heap corruption".
  std::string label() const;
  // The program counter, if the fault came from its being in no mapping.
  std::optional<uint64_t> stray_pc() const;
  // The instruction is one that only stops a program.
  bool at_trap() const;
  std::optional<uint64_t> register_value(std::string_view name) const;
  // The innermost whose function starts so, or null.
  const v1::Frame* frame_starting(std::string_view start) const;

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
Answer division(const Death& death);

// addresses.cc
Answer null_call(const Death& death);
Answer below_null(const Death& death);
Answer null_dereference(const Death& death);
Answer wild_jump(const Death& death);
Answer not_executable(const Death& death);
Answer read_only(const Death& death);
Answer poisoned_pointer(const Death& death);
Answer bad_index(const Death& death);
Answer overrun(const Death& death);
Answer misaligned(const Death& death);
Answer flipped_bit(const Death& death);
Answer wild_pointer(const Death& death);

// libraries.cc
Answer unloaded_library(const Death& death);
Answer missing_symbol(const Death& death);
Answer ended_thread(const Death& death);
Answer no_closure_memory(const Death& death);
Answer changed_archive(const Death& death);
// For a jump that the C library made to a callback. Empty for any other.
std::string advice_on_callback(const Death& death);

// checks.cc
Answer sanitizer_finding(const Death& death);
Answer failed_check(const Death& death);
Answer deliberate_trap(const Death& death);
Answer raised_signal(const Death& death);

// jvm_guests.cc
Answer replaced_handler(const Death& death);
Answer profiler_crash(const Death& death);
Answer agent_crash(const Death& death);
Answer collector_crash(const Death& death);
Answer jni_misuse(const Death& death);

}  // namespace epitaph::cause
