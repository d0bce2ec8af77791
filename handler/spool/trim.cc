#include "handler/spool/trim.h"

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/fields/missing.h"

namespace epitaph {
namespace {

// For the marks that trimming adds.
constexpr size_t kSlack = 256;
constexpr size_t kMaxStackBytes = 2 << 20;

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

void keep_first_thread(v1::Report& report) {
  if (report.threads_size() < 2) return;
  add_missing(report, "other threads", "the report was past its size limit");
  report.mutable_threads()->DeleteSubrange(1, report.threads_size() - 1);

  v1::Report old;
  old.mutable_frames()->Swap(report.mutable_frames());
  old.mutable_stacks()->Swap(report.mutable_stacks());
  v1::Thread& thread = *report.mutable_threads(0);
  if (!thread.has_stack() || thread.stack() >= static_cast<uint32_t>(old.stacks_size())) return;
  v1::Stack& stack = *report.add_stacks() = old.stacks(static_cast<int>(thread.stack()));
  thread.set_stack(0);
  for (uint32_t& index : *stack.mutable_frames()) {
    v1::Frame& frame = *report.add_frames();
    if (index < static_cast<uint32_t>(old.frames_size()))
      frame = old.frames(static_cast<int>(index));
    index = report.frames_size() - 1;
  }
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
  size_t bare = 0;
  for (v1::Thread& thread : *report.mutable_threads()) {
    if (thread.stack() < static_cast<uint32_t>(stacks)) continue;
    thread.clear_stack();
    ++bare;
  }
  add_missing(report, "stacks of " + std::to_string(bare) + " threads",
              "the others fill the report's " + std::to_string(limit) + " bytes");
}

void trim_report(v1::Report& report, size_t limit) {
  if (excess(report, std::min(limit, kMaxStackBytes)) == 0) return;
  limit_stacks(report, kMaxStackBytes);
  if (excess(report, limit) == 0) return;
  cut_ends(*report.mutable_attachments(), excess(report, limit));
  cut_ends(*report.mutable_blobs(), excess(report, limit));
  if (excess(report, limit) > 0) keep_first_thread(report);
}

}  // namespace epitaph
