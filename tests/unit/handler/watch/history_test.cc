#include "handler/watch/history.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>

namespace epitaph {
namespace {

constexpr int64_t kSecond = 1'000'000;
constexpr uint64_t kMiB = 1 << 20;

struct Reading {
  int64_t second;
  uint64_t heap;
  uint64_t direct = 0;
  uint64_t files = 0;
};

v1::MemoryUse judged(std::initializer_list<Reading> readings,
                     v1::Report::Kind kind = v1::Report::OOM_KILLED) {
  v1::Report recollection;
  for (const Reading& reading : readings) {
    v1::MemoryParts parts;
    parts.set_java_heap(reading.heap * kMiB);
    parts.set_direct_buffers(reading.direct * kMiB);
    parts.set_mapped_files(reading.files * kMiB);
    add_sample(reading.second * kSecond, parts, 1, *recollection.mutable_memory());
  }
  summarize_history(0, true, *recollection.mutable_memory());
  v1::Report report;
  report.set_kind(kind);
  add_recollection(recollection, report);
  return report.memory();
}

TEST(History, AHeapThatWarmedUpIsNotBlamedForALaterLeak) {
  EXPECT_EQ(judged({{1, 10}, {30, 600, 5}, {200, 600, 150}, {400, 600, 300}}).grew(),
            "direct_buffers");
}

TEST(History, PagesOfFilesAreNeverBlamed) {
  EXPECT_EQ(judged({{100, 100, 0, 10}, {200, 200, 0, 900}}).grew(), "java_heap");
}

TEST(History, AProcessThatDidNotGrowHasNoPartToBlame) {
  EXPECT_EQ(judged({{100, 500}, {200, 510}}).grew(), "");
}

TEST(History, OneThatFilledUpAsItStartedHas) { EXPECT_EQ(judged({{1, 190}}).grew(), "java_heap"); }

TEST(History, OnlyADeathForMemoryBlamesAPart) {
  EXPECT_EQ(judged({{1, 10}, {2, 500}}, v1::Report::KILLED).grew(), "");
}

TEST(History, AReportHasTheLastMinutesOrTheWholeGrowth) {
  EXPECT_EQ(judged({{1, 100}, {80000, 100}, {86000, 100}, {86100, 300}}).history_size(), 2);
  EXPECT_EQ(judged({{1, 100}, {40000, 200}, {86000, 300}}).history_size(), 3);
}

RC_GTEST_PROP(History, KeepsItsEndsAndItsOrderWithinItsSize, ()) {
  const auto gaps = *rc::gen::container<std::vector<int>>(400, rc::gen::inRange(1, 100'000));
  v1::MemoryUse memory;
  int64_t now_us = 0;
  for (const int gap : gaps) {
    now_us += int64_t{gap} * 1000;
    add_sample(now_us, {}, 1, memory);
  }
  RC_ASSERT(memory.history_size() == kMostSamples);
  RC_ASSERT(memory.history(0).time_us() == int64_t{gaps[0]} * 1000);
  RC_ASSERT(memory.history().rbegin()->time_us() == now_us);
  RC_ASSERT(std::ranges::is_sorted(memory.history(), {}, &v1::MemorySample::time_us));
}

}  // namespace
}  // namespace epitaph
