#include "handler/capture/running_stacks.h"

#include <algorithm>

namespace epitaph {
namespace {

// These share what one pass has read, which is forgotten before the next.
constexpr size_t kThreadsPerBatch = 64;
constexpr int kPasses = 40;

constexpr Stop kRunning{WalkEnd::kNoRegisters, "the thread was not stopped to be read"};

struct Attempt {
  int32_t tid;
  WalkedStack stack;
  bool confirmed = false;
};

void walk_again(Target& target, Unwinder& unwinder, Deadline deadline, Attempt& attempt) {
  WalkedStack stack;
  if (const auto registers = target.registers_now(attempt.tid)) {
    unwinder.walk(attempt.tid, *registers, true, deadline, stack);
  } else {
    unwinder.walk_from_records(attempt.tid, target.cpu(), deadline, stack);
  }
  attempt.confirmed = !stack.frames.empty() && stack.frames == attempt.stack.frames;
  attempt.stack = std::move(stack);
}

}  // namespace

void walk_running_threads(Target& target, Unwinder& unwinder, std::span<const int32_t> tids,
                          Deadline deadline,
                          const std::function<void(int32_t tid, const WalkedStack&)>& add) {
  while (!tids.empty()) {
    std::vector<Attempt> batch;
    for (const int32_t tid : tids.first(std::min(tids.size(), kThreadsPerBatch))) {
      batch.push_back({tid});
    }
    tids = tids.subspan(batch.size());
    int pass = 0;
    for (; pass < kPasses && !deadline.passed(); ++pass) {
      if (std::ranges::all_of(batch, &Attempt::confirmed)) break;
      target.memory().forget();
      for (Attempt& attempt : batch) {
        if (!attempt.confirmed) walk_again(target, unwinder, deadline, attempt);
      }
    }
    const WalkedStack none{{}, pass < 2 ? Stop{WalkEnd::kTimeLimit} : kRunning};
    for (const Attempt& attempt : batch) add(attempt.tid, attempt.confirmed ? attempt.stack : none);
  }
}

}  // namespace epitaph
