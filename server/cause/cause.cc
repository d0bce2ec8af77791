#include "server/cause/cause.h"

#include <array>

#include "schema/text/text.h"
#include "server/cause/rules.h"
#include "server/cause/stuck.h"

namespace epitaph {

std::string cause::Death::place(const v1::Frame& frame) const {
  const std::string name = shortened(frame_name(report, frame), 200);
  return frame.line() == 0 || frame.file().empty()
             ? name
             : fmt::format("{} ({}:{})", name, file_name(frame.file()), frame.line());
}

std::string cause::Death::culprit() const {
  const v1::Frame* frame = culprit_frame(report);
  return frame ? place(*frame) : "the crashed thread";
}

std::optional<LikelyCause> likely_cause(const v1::Report& report) {
  // The more specific first: a JIT compiler's null dereference is a JIT crash to its users.
  constexpr std::array kRules = {
      // Nothing in the crashed thread is at fault.
      cause::memory_limit, cause::full_cgroup, cause::native_memory, cause::java_heap,
      cause::sent_signal, cause::resource_limit, cause::replaced_handler, cause::truncated_file,
      // Somebody has said, or left a record of, what went wrong.
      cause::unloaded_library, cause::use_after_free, cause::missing_symbol,
      cause::sanitizer_finding, cause::compiler_crash, cause::stack_overflow,
      cause::heap_corruption, cause::smashed_stack, cause::uncaught_exception, cause::failed_check,
      cause::raised_signal,
      // The place of the fault says more than its address.
      cause::profiler_crash, cause::agent_crash, cause::ended_thread, cause::no_closure_memory,
      cause::changed_archive, cause::unsafe_access, cause::unsupported_instruction,
      cause::not_executable, cause::compiled_code, cause::collector_crash, cause::null_call,
      cause::wild_jump, cause::jni_misuse,
      // The instruction and its address.
      cause::deliberate_trap, cause::below_null, cause::null_dereference, cause::poisoned_pointer,
      cause::bad_index, cause::overrun, cause::read_only, cause::misaligned, cause::flipped_bit,
      cause::wild_pointer, cause::division};
  if (report.kind() == v1::Report::SNAPSHOT) return std::nullopt;
  const cause::Death death(report);
  if (auto found = cause::stuck_or_exited(death)) return found;
  if (report.kind() == v1::Report::EXIT && !report.has_signal()) return std::nullopt;
  for (const auto rule : kRules) {
    auto found = rule(death);
    if (found && report.kind() == v1::Report::EXIT) {
      found->evidence.emplace_back(
          "The exit came just after this fault. If the program had recovered, its log has the "
          "reason.");
    }
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace epitaph
