#include "handler/capture/free_search.h"

#include <gtest/gtest.h>

#include <memory>

namespace epitaph {
namespace {

using handoff::MemoryCall;
using handoff::MemoryEvent;

// What other threads can do to the log in a moment that no test of real processes can hit.
class FreeSearch : public testing::Test {
 protected:
  // Each is later than the last, and covers the fault.
  MemoryEvent& add(MemoryCall call, uint64_t end = 0x20000) {
    MemoryEvent& event = log_->events[log_->last_order];
    return event = {.order = ++log_->last_order, .start = 0x10000, .end = end, .call = call};
  }
  void fault() { log_->crash = {.address = 0x10010, .order = log_->last_order}; }
  Blame blame() const { return blame_in(*log_); }

  std::unique_ptr<handoff::FreeLog> log_ = std::make_unique<handoff::FreeLog>();
};

TEST_F(FreeSearch, WhatFollowsTheFaultDoesNotCount) {
  const MemoryEvent& culprit = add(MemoryCall::kMunmap);
  fault();
  add(MemoryCall::kMapFile, 0x30000);
  add(MemoryCall::kMunmap, 0x30000);
  EXPECT_EQ(blame().free, &culprit);
}

TEST_F(FreeSearch, AnEarlierFreeDoesNotStandInForOneThatWasReplacedAfterTheFault) {
  add(MemoryCall::kMunmap, 0x30000);
  MemoryEvent& culprit = add(MemoryCall::kMunmap);
  fault();
  culprit.replaced = culprit.order;
  for (const uint64_t order : {culprit.order + 1, MemoryEvent::kBusy}) {
    culprit.order = order;
    EXPECT_EQ(blame().free, nullptr);
    EXPECT_TRUE(blame().is_unsure);
  }
}

TEST_F(FreeSearch, AFreeIsNotBlamedOnceALaterEventMayBeLost) {
  add(MemoryCall::kFree);
  log_->horizon = ++log_->last_order;
  fault();
  EXPECT_EQ(blame().free, nullptr);
  const MemoryEvent& culprit = add(MemoryCall::kFree, 0x30000);
  fault();
  EXPECT_EQ(blame().free, &culprit);
}

TEST_F(FreeSearch, AFreeThatUnmappedNothingClearsThoseBeforeIt) {
  add(MemoryCall::kMunmap, 0x30000);
  add(MemoryCall::kDlclose).stayed = true;
  fault();
  EXPECT_EQ(blame().free, nullptr);
}

TEST_F(FreeSearch, ACorruptCallIsNoFree) {
  for (const int call : {0, 9, 255}) {
    add(static_cast<MemoryCall>(call));
    fault();
    EXPECT_EQ(blame().free, nullptr);
  }
}

TEST_F(FreeSearch, OnlyALaterUnloadingSpoilsAFrame) {
  const uint64_t order = add(MemoryCall::kDlclose).order;
  EXPECT_TRUE(was_unloaded_since(*log_, 0x10010, order - 1));
  EXPECT_FALSE(was_unloaded_since(*log_, 0x10010, order));
  EXPECT_FALSE(was_unloaded_since(*log_, 0x20000, order - 1));
}

}  // namespace
}  // namespace epitaph
