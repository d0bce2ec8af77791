#include "handler/capture/steady_locks.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace epitaph {
namespace {

constexpr int kReadings = 4;

// Of a thread that was not stopped, the kernel does not tell the frame pointer.
bool is_stopped(const Thread* thread) {
  return thread->registers &&
         thread->registers->get(Registers::fp_number(thread->registers->cpu()));
}

LockGraph read_now(Target& target, Unwinder& unwinder, std::span<const Thread* const> threads,
                   const LockLimits& limits) {
  std::vector<Thread> now;
  now.reserve(threads.size());
  std::vector<const Thread*> all;
  for (const Thread* thread : threads) {
    now.push_back(is_stopped(thread) ? *thread
                                     : Thread{thread->tid, target.registers_now(thread->tid)});
    all.push_back(&now.back());
  }
  return unwinder.read_locks(all, limits);
}

auto identity(const LockWait& wait) {
  return std::tuple(wait.tid, wait.kind, wait.address, wait.owner, wait.needs_owner);
}

}  // namespace

LockGraph read_steady_locks(Target& target, Unwinder& unwinder,
                            std::span<const Thread* const> threads, const LockLimits& limits) {
  if (std::ranges::all_of(threads, is_stopped)) return unwinder.read_locks(threads, limits);
  LockGraph graph = read_now(target, unwinder, threads, limits);
  for (int reading = 1; reading < kReadings && !graph.waits.empty(); ++reading) {
    if (limits.deadline.passed()) return {.shortfall = "time ran out"};
    std::set<decltype(identity({}))> earlier;
    for (const LockWait& wait : graph.waits) earlier.insert(identity(wait));
    target.memory().forget();
    unwinder.target_has_run();
    graph = read_now(target, unwinder, threads, limits);
    std::erase_if(graph.waits, [&](const auto& wait) { return !earlier.contains(identity(wait)); });
  }
  return graph;
}

}  // namespace epitaph
