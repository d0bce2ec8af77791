#include "handler/unwind/locks.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <random>
#include <set>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/report_locks.h"

namespace epitaph {
namespace {

using testing::ElementsAre;

// Follows the waits from each thread, and sees whether they lead back to it.
std::set<LockCycle> cycles_the_slow_way(const std::vector<LockWait>& waits) {
  std::set<LockCycle> cycles;
  for (const LockWait& start : waits) {
    LockCycle path{start.tid};
    while (path.size() <= waits.size()) {
      const auto wait = std::ranges::find(waits, path.back(), &LockWait::tid);
      if (wait == waits.end() || !wait->owner || !wait->needs_owner) break;
      if (wait->owner == start.tid) {
        if (std::ranges::min(path) == start.tid) cycles.insert(path);
        break;
      }
      path.push_back(*wait->owner);
    }
  }
  return cycles;
}

RC_GTEST_PROP(Cycles, AreThoseThatFollowingEachThreadFinds, (uint32_t seed)) {
  std::minstd_rand random(seed);
  const auto threads = static_cast<int32_t>(random() % 12 + 1);
  const auto any_tid = [&] { return static_cast<int32_t>(random() % threads) - 3; };
  for (int round = 0; round < 20; ++round) {
    std::vector<LockWait> waits(random() % 24);
    for (LockWait& wait : waits) {
      wait = {.tid = any_tid(), .owner = any_tid(), .needs_owner = random() % 8 != 0};
      if (random() % 8 == 0) wait.owner.reset();
    }
    const std::set<LockCycle> expected = cycles_the_slow_way(waits);
    RC_ASSERT(find_cycles(waits) == std::vector(expected.begin(), expected.end()));
  }
}

TEST(Cycles, CanBeAsLongAsThereAreThreads) {
  constexpr int32_t kThreads = 100'000;
  std::vector<LockWait> waits;
  for (int32_t tid = kThreads; tid > 0; --tid)
    waits.push_back({.tid = tid, .owner = tid % kThreads + 1});
  const auto cycles = find_cycles(waits);
  ASSERT_EQ(cycles.size(), 1);
  EXPECT_EQ(cycles[0].size(), kThreads);
  EXPECT_EQ(cycles[0][0], 1);
}

TEST(ReportLocks, PutsCyclesAfterTheCrashAndListsOnlyUnmountedOwners) {
  const ReportLocks locks({{{.tid = 4, .owner = -7},
                            {.tid = -7, .owner = 4},
                            {.tid = 2, .owner = -8},
                            {.tid = -9, .owner = 4}}});
  const Thread threads[] = {{1}, {2}, {3}, {4}};
  const Thread* const all[] = {&threads[0], &threads[1], &threads[2], &threads[3]};
  std::vector<int32_t> order;
  for (const Thread* thread : locks.order(all, all[0])) order.push_back(thread->tid);
  EXPECT_THAT(order, ElementsAre(1, -7, 4, 2, 3, -8));
}

TEST(ReportLocks, NamesNoThreadThatItHasNoRoomFor) {
  LockGraph graph;
  for (int32_t tid = 1; tid <= 2000; ++tid) graph.waits.push_back({.tid = tid, .owner = -tid});
  const ReportLocks locks(std::move(graph));
  v1::Report report;
  locks.add_deadlocks(report);
  EXPECT_EQ(report.missing_size(), 1);
  v1::Thread last;
  last.set_tid(2000);
  locks.add_wait(last);
  EXPECT_TRUE(last.has_waits_for() && !last.waits_for().has_owner_tid());
}

}  // namespace
}  // namespace epitaph
