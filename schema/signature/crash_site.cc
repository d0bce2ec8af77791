#include "schema/signature/crash_site.h"

#include <algorithm>

#include "schema/fields/memory_parts.h"
#include "schema/signature/frames.h"
#include "schema/signature/hangs.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kTitlePartBytes = 120;

bool sent_from_outside(const v1::Report& report) {
  return report.signal().has_sender_pid() && report.signal().sender_pid() != report.process().pid();
}

// Whether the stack shows the bug. Memory runs out, and signals from outside arrive, anywhere.
bool stack_matters(const v1::Report& report) {
  const auto kind = report.kind();
  if (kind == v1::Report::EXIT) return !report.jvm().refused_to_start();
  return kind == v1::Report::INTERNAL_ERROR || kind == v1::Report::SNAPSHOT ||
         (kind <= v1::Report::SIGNAL && !sent_from_outside(report));
}

std::string how_it_exited(const v1::Report& report) {
  if (report.jvm().refused_to_start()) return "JVM refused to start";
  if (report.has_signal()) return "Exit after " + report.signal().name();
  if (report.exceptions().empty())
    return fmt::format("Exit status {}", report.process().exit_code());
  const std::string& type = report.exceptions(0).type();
  const std::string& root = report.exceptions().rbegin()->type();
  return "Uncaught " + type + (root == type ? "" : ", caused by " + root);
}

std::string how_it_hung(const v1::Report& report) {
  switch (report.hang().kind()) {
    case v1::Hang::DEADLOCK:
      return "Deadlock";
    case v1::Hang::SAFEPOINT:
      return "Safepoint not reached";
    case v1::Hang::COLLECTING:
      return "Stuck in garbage collection";
    default:
      return "Hang";
  }
}

std::string what_happened(const v1::Report& report) {
  const std::string& signal = report.signal().name();
  switch (report.kind()) {
    case v1::Report::INTERNAL_ERROR:
      return "JVM internal error";
    case v1::Report::NATIVE_OOM:
      return "Out of native memory";
    case v1::Report::JAVA_OOM:
      return "Java OutOfMemoryError";
    case v1::Report::OOM_KILLED:
      return "Killed by the out-of-memory killer";
    case v1::Report::EXIT:
      return how_it_exited(report);
    case v1::Report::HANG:
      return how_it_hung(report);
    case v1::Report::KILLED:
      if (report.stop_time_us() != 0) return "Killed during shutdown";
      return "Killed by " + (signal.empty() ? "a signal" : signal);
    case v1::Report::VANISHED:
      return "Vanished";
    case v1::Report::SNAPSHOT:
      return "Snapshot";
    default:
      if (report.signal().stack_overflow()) return "Stack overflow";
      if (!report.exception_type().empty()) return "Uncaught " + report.exception_type();
      return signal.empty() ? "Crash" : signal;
  }
}

// The rules never see the message of a snapshot or of an exception.
bool rules_see_message(const v1::Report& report) {
  return report.kind() != v1::Report::SNAPSHOT && report.exception_type().empty();
}

std::string label_of(const v1::Report& report, const Rules& rules) {
  std::string_view message = trimmed(report.message());
  if (!stuck_threads(report).empty()) return standing_places(report, rules);
  // Every script exits at the same place in its interpreter.
  if (report.kind() == v1::Report::EXIT && !report.has_jvm() && !report.has_signal() &&
      report.exceptions().empty() && !crashed_frames(report).empty()) {
    return shortened(report.service(), kTitlePartBytes);
  }
  if (report.kind() == v1::Report::SNAPSHOT || report.jvm().refused_to_start()) {
    return with_numbers_masked(shortened(take_line(message), kTitlePartBytes));
  }
  if (report.kind() == v1::Report::OOM_KILLED) {
    const MemoryPart* part = find_memory_part(report.memory().grew());
    if (part != nullptr) return std::string(part->words);
  }
  // An exception's text is the program's own, whatever words it holds.
  return rules_see_message(report) ? rules.label(message) : "";
}

// `chosen` is not empty.
const Step& first_that_counts(const Steps& chosen) {
  const auto kept = std::ranges::find(chosen, Verdict::kKeep, &Step::role);
  return kept == chosen.end() ? *chosen.front() : **kept;
}

Steps choose_for(const v1::Report& report, const std::vector<Step>& judged) {
  const Steps steps = pointers_to(judged);
  const Steps cycle = report.signal().stack_overflow() ? recursion_of(steps) : Steps();
  return cycle.empty() ? choose(steps, report.source() == v1::Report::HS_ERR) : cycle;
}

}  // namespace

CrashSite::CrashSite(const v1::Report& report, const Rules& rules)
    : death(shortened(what_happened(report), kTitlePartBytes)),
      ending(label_of(report, rules)),
      judged(stack_matters(report) ? judge_stack(report, rules) : std::vector<Step>()),
      chosen(choose_for(report, judged)),
      place(
          shortened(chosen.empty() ? report.service() : place_of(first_that_counts(chosen), judged),
                    kTitlePartBytes)) {
  if (report.kind() == v1::Report::SIGNAL && sent_from_outside(report)) {
    death += " sent by another process";
  }
  if (!ending.empty()) ending.insert(0, ": ");
}

const v1::Frame* culprit_frame(const v1::Report& report) {
  const auto frames = crashed_frames(report);
  if (frames.empty()) return nullptr;
  const std::vector<Step> judged = judge_stack(report, Rules::built_in());
  const Steps chosen = choose_for(report, judged);
  return frames[chosen.empty() ? 0 : first_that_counts(chosen).position];
}

std::string fingerprint(const v1::Report& report) {
  std::string text;
  const auto add = [&](const auto&... part) { ((text += fmt::format("{}", part) += '\0'), ...); };
  add(report.service(), static_cast<int>(report.kind()), static_cast<int>(report.source()),
      what_happened(report), report.signal().name(), report.signal().stack_overflow(),
      report.signal().has_sender_pid(), sent_from_outside(report));
  // A rule may pick any part of a message, even an address.
  add(rules_see_message(report) ? report.message() : "", label_of(report, Rules::built_in()),
      with_numbers_masked(report.message()));
  if (report.kind() == v1::Report::OOM_KILLED) add(report.memory().grew());
  const std::string_view command = report.jvm().command();
  add(report.has_jvm(), command.substr(0, command.find(' ')));
  auto frames = crashed_frames(report);
  frames.resize(std::min(frames.size(), kFramesExamined));
  for (const v1::Thread* thread : stuck_threads(report)) {
    const auto stuck = frames_of(report, stack_of(report, *thread));
    frames.insert(frames.end(), stuck.begin(),
                  stuck.begin() + std::min(stuck.size(), kFramesExamined));
  }
  for (const v1::Frame* frame : frames) {
    add(frame->function(), frame->line(), static_cast<int>(frame->kind()), frame->inlined(),
        frame->interrupted(), frame->hidden(), frame->native_method(), frame->compiler().empty(),
        frame->has_module());
    // The server may yet give it other names, from a debug file.
    if (const v1::Module* module = module_of(report, *frame)) {
      add(file_name(module->path()), module->build_id(), frame->address() - module->load_bias());
    }
  }
  return text;
}

}  // namespace epitaph
