#include "handler/spool/trim.h"

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/fields/missing.h"

namespace epitaph {
namespace {

// For the marks that trimming adds.
constexpr size_t kSlack = 256;
constexpr size_t kMaxStackBytes = 2 << 20;
constexpr int kMaxDeadlockedThreads = 16;

size_t excess(const v1::Report& report, size_t limit) {
  const size_t size = report.ByteSizeLong();
  return size > limit ? size - limit + kSlack : 0;
}

template <typename Items>
void cut_ends(Items& items, size_t bytes) {
  for (auto item = items.rbegin(); item != items.rend() && bytes > 0; ++item) {
    const size_t cut = std::min(bytes, item->data().size());
    if (cut == 0) continue;
    item->mutable_data()->resize(item->data().size() - cut);
    item->set_truncated(true);
    bytes -= cut;
  }
}

// The first thread and those of the first deadlock, which a capture puts next.
int leading_threads(const v1::Report& report) {
  if (report.deadlocks().empty()) return 1;
  return std::min(report.deadlocks(0).tids_size(), kMaxDeadlockedThreads) + 1;
}

// No tid is left that names a thread which is gone.
void forget_dropped_threads(v1::Report& report) {
  const auto is_kept = [&](int32_t tid) {
    return std::ranges::count(report.threads(), tid, &v1::Thread::tid) > 0;
  };
  for (v1::Thread& thread : *report.mutable_threads()) {
    if (thread.has_waits_for() && !is_kept(thread.waits_for().owner_tid()))
      thread.mutable_waits_for()->clear_owner_tid();
  }
  auto& deadlocks = *report.mutable_deadlocks();
  const auto broken = std::ranges::remove_if(deadlocks, [&](const v1::Deadlock& deadlock) {
    return !std::ranges::all_of(deadlock.tids(), is_kept);
  });
  deadlocks.erase(broken.begin(), broken.end());
}

void keep_first_threads(v1::Report& report, int count) {
  if (report.threads_size() <= count) return;
  report.mutable_threads()->DeleteSubrange(count, report.threads_size() - count);
  forget_dropped_threads(report);

  v1::Report old;
  old.mutable_frames()->Swap(report.mutable_frames());
  old.mutable_stacks()->Swap(report.mutable_stacks());
  const auto keep_stack_of = [&](auto& owner) {
    if (!owner.has_stack() || owner.stack() >= static_cast<uint32_t>(old.stacks_size())) return;
    v1::Stack& stack = *report.add_stacks() = old.stacks(static_cast<int>(owner.stack()));
    owner.set_stack(report.stacks_size() - 1);
    for (uint32_t& index : *stack.mutable_frames()) {
      v1::Frame& frame = *report.add_frames();
      if (index < static_cast<uint32_t>(old.frames_size()))
        frame = old.frames(static_cast<int>(index));
      index = report.frames_size() - 1;
    }
  };
  if (report.has_freed_by()) keep_stack_of(*report.mutable_freed_by());
  for (v1::Exception& exception : *report.mutable_exceptions()) keep_stack_of(exception);
  for (v1::Thread& thread : *report.mutable_threads()) keep_stack_of(thread);
}

}  // namespace

void limit_stacks(v1::Report& report, size_t limit) {
  size_t bytes = 0;
  int stacks = 0;
  int frames = 0;
  for (; stacks < report.stacks_size() && bytes <= limit; ++stacks) {
    bytes += report.stacks(stacks).ByteSizeLong();
    for (const int64_t index : report.stacks(stacks).frames()) {
      while (frames <= index && frames < report.frames_size()) {
        bytes += report.frames(frames++).ByteSizeLong();
      }
    }
  }
  if (stacks == report.stacks_size()) return;
  report.mutable_stacks()->DeleteSubrange(stacks, report.stacks_size() - stacks);
  report.mutable_frames()->DeleteSubrange(frames, report.frames_size() - frames);
  const auto drop_stack_of = [&](auto& owner) {
    const bool is_gone = owner.stack() >= static_cast<uint32_t>(stacks);
    if (is_gone) owner.clear_stack();
    return is_gone;
  };
  if (report.has_freed_by()) drop_stack_of(*report.mutable_freed_by());
  std::ranges::for_each(*report.mutable_exceptions(), drop_stack_of);
  size_t bare = 0;
  for (v1::Thread& thread : *report.mutable_threads()) bare += drop_stack_of(thread);
  add_missing(report, "stacks of " + std::to_string(bare) + " threads",
              "the others fill the report's " + std::to_string(limit) + " bytes");
}

void trim_report(v1::Report& report, size_t limit) {
  if (excess(report, std::min(limit, kMaxStackBytes)) == 0) return;
  limit_stacks(report, kMaxStackBytes);
  if (excess(report, limit) == 0) return;
  cut_ends(*report.mutable_attachments(), excess(report, limit));
  cut_ends(*report.mutable_blobs(), excess(report, limit));
  if (excess(report, limit) == 0 || report.threads_size() < 2) return;
  add_missing(report, "other threads", "the report was past its size limit");
  keep_first_threads(report, leading_threads(report));
  if (excess(report, limit) > 0) keep_first_threads(report, 1);
}

}  // namespace epitaph
