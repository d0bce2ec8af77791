// Hangs, shutdowns that did not end, and exits.
#include "server/cause/stuck.h"

#include <fmt/core.h>

#include "schema/render/endings.h"
#include "schema/render/locks.h"
#include "schema/signature/hangs.h"
#include "schema/text/text.h"

namespace epitaph::cause {
namespace {

constexpr size_t kMostThreads = 6;
constexpr size_t kLongestText = 300;

std::string name_of(const v1::Thread& thread) {
  return thread.name().empty() ? fmt::format("thread {}", thread.tid())
                               : fmt::format("\"{}\"", shortened(thread.name(), kLongestText));
}

// "\"worker\" waits for the monitor of Cart, in Cart.add (Cart.java:7)"
std::string standing(const Death& death, const v1::Thread& thread) {
  const v1::Frame* frame = standing_frame(death.report, thread);
  std::string text = name_of(thread);
  text += thread.has_waits_for() ? " waits for " + lock_text(thread.waits_for()) : " stands";
  return frame ? fmt::format("{} in {}", text, death.place(*frame)) : text + " at an unknown place";
}

std::vector<std::string> standings(const Death& death) {
  std::vector<std::string> lines;
  for (const v1::Thread* thread : stuck_threads(death.report)) {
    if (lines.size() < kMostThreads) lines.push_back(standing(death, *thread));
  }
  return lines;
}

Answer hang(const Death& death) {
  const v1::Report& report = death.report;
  std::vector<std::string> evidence = standings(death);
  evidence.insert(evidence.begin(), hang_text(report.hang()));
  switch (report.hang().kind()) {
    case v1::Hang::DEADLOCK:
      return LikelyCause{
          "deadlock", "Threads wait for each other's locks.", evidence,
          "Take these locks in the same order everywhere, or hold only one at a time."};
    case v1::Hang::SAFEPOINT:
      return LikelyCause{
          "safepoint", "One thread keeps the JVM from a safepoint, and all others wait.", evidence,
          "Look for a long counted loop or bulk operation there; "
          "-XX:+UseCountedLoopSafepoints makes compiled loops poll."};
    case v1::Hang::COLLECTING:
      if (!report.memory().classes().empty()) {
        const v1::HeapClass& largest = report.memory().classes(0);
        evidence.push_back(fmt::format("{} takes the most of the heap, {}",
                                       shortened(largest.name(), kLongestText),
                                       byte_size(largest.bytes())));
      }
      return LikelyCause{"gc_thrashing", "The JVM does little but collect garbage.", evidence,
                         "See what fills the heap, and raise -Xmx if all of it is needed. If the "
                         "heap is not full, look for calls of System.gc."};
    default:
      return std::nullopt;
  }
}

Answer slow_shutdown(const Death& death) {
  std::vector<std::string> evidence = standings(death);
  evidence.insert(evidence.begin(), "it was sent " + stop_text(death.report));
  return LikelyCause{"slow_shutdown", "It had not shut down when its time ran out.", evidence,
                     "Bound what the shutdown waits for, or give it a longer grace period."};
}

Answer java_exception(const Death& death) {
  const v1::Exception& root = *death.report.exceptions().rbegin();
  std::string_view message = root.message();
  const std::string said = shortened(take_line(message), kLongestText);
  std::vector<std::string> evidence = {said.empty() ? root.type() : root.type() + ": " + said};
  if (!death.frames.empty()) evidence.push_back("it was thrown in " + death.culprit());
  return LikelyCause{"uncaught_exception", "Nothing caught an exception on the main thread.",
                     evidence, "Mend what it reports, or catch it."};
}

}  // namespace

Answer stuck_or_exited(const Death& death) {
  const v1::Report& report = death.report;
  if (report.kind() == v1::Report::HANG) return hang(death);
  if (report.kind() == v1::Report::KILLED && report.stop_time_us() != 0)
    return slow_shutdown(death);
  if (!report.exceptions().empty()) return java_exception(death);
  if (!report.jvm().refused_to_start()) return std::nullopt;
  std::string_view message = report.message();
  return LikelyCause{"jvm_start",
                     "The JVM refused to start.",
                     {"it said: " + shortened(take_line(message), kLongestText)},
                     "Check its options, also those in JAVA_TOOL_OPTIONS and JDK_JAVA_OPTIONS, "
                     "and its class path, against this JDK."};
}

}  // namespace epitaph::cause
