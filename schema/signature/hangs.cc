#include "schema/signature/hangs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schema/signature/frames.h"
#include "schema/signature/steps.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMostThreads = 64;
constexpr size_t kMostPlaces = 4;
constexpr size_t kPlaceBytes = 120;

}  // namespace

bool is_stuck_shutdown(const v1::Report& report) {
  return report.kind() == v1::Report::KILLED && report.stop_time_us() != 0 &&
         crashed_thread(report) != nullptr;
}

std::vector<const v1::Thread*> stuck_threads(const v1::Report& report) {
  if (report.kind() != v1::Report::HANG && !is_stuck_shutdown(report)) return {};
  if (const v1::Thread* thread = crashed_thread(report)) return {thread};
  std::vector<const v1::Thread*> threads;
  if (report.hang().kind() != v1::Hang::DEADLOCK || report.deadlocks().empty()) return threads;
  for (const int32_t tid : report.deadlocks(0).tids()) {
    const auto found = std::ranges::find(report.threads(), tid, &v1::Thread::tid);
    if (found == report.threads().end() || threads.size() == kMostThreads) break;
    threads.push_back(&*found);
  }
  return threads;
}

const v1::Frame* standing_frame(const v1::Report& report, const v1::Thread& thread,
                                const Rules& rules) {
  auto frames = frames_of(report, stack_of(report, thread));
  frames.resize(std::min(frames.size(), kFramesExamined));
  const auto is_native = [](const v1::Frame* frame) { return !is_java_frame(*frame); };
  if (!std::ranges::all_of(frames, is_native)) std::erase_if(frames, is_native);
  const auto own = std::ranges::find_if_not(
      frames, [&](const v1::Frame* frame) { return is_noise(report, *frame, rules); });
  return own != frames.end() ? *own : frames.empty() ? nullptr : frames.front();
}

std::string standing_places(const v1::Report& report, const Rules& rules) {
  std::set<std::string> places;
  for (const v1::Thread* thread : stuck_threads(report)) {
    const v1::Frame* frame = standing_frame(report, *thread, rules);
    if (frame == nullptr) continue;
    const std::string renamed = verdict_on(report, *frame, rules)->function;
    places.insert(shortened(renamed.empty() ? frame_name(report, *frame) : renamed, kPlaceBytes));
    if (places.size() > kMostPlaces) places.erase(std::prev(places.end()));
  }
  return fmt::format("{}", fmt::join(places, ", "));
}

}  // namespace epitaph
