#include "handler/watch/stalls.h"

#include <gtest/gtest.h>

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using Kind = HangProof::Kind;

struct Jvm {
  // Each reading follows `collections` full ones, which take this share of the time.
  void collect(std::chrono::seconds time, double share, uint64_t collections = 1) {
    for (; time > 0s; time -= Stalls::kInterval) {
      now.time += Stalls::kInterval;
      now.collecting += duration_cast<std::chrono::nanoseconds>(Stalls::kInterval * share);
      now.full_collections += collections;
      now.safepoint_count += collections;
      stalls.take(now);
    }
  }

  Vitals now;
  Stalls stalls;
};

TEST(Stalls, OneSafepointMustBeAwaitedForSeconds) {
  Jvm jvm{.now = {.awaits_safepoint = true}};
  jvm.collect(6s, 0, 0);
  EXPECT_FALSE(jvm.stalls.proof(false));
  jvm.collect(2s, 0, 0);
  EXPECT_EQ(jvm.stalls.proof(false).value().kind, Kind::kSafepoint);
  EXPECT_EQ(jvm.stalls.proof(false).value().duration, 6s);
  jvm.stalls.forget();
  jvm.collect(2s, 0, 0);
  EXPECT_FALSE(jvm.stalls.proof(false));
}

TEST(Stalls, ManySafepointsAreNotOne) {
  Jvm jvm{.now = {.awaits_safepoint = true}};
  jvm.collect(60s, 0.1);
  EXPECT_FALSE(jvm.stalls.proof(true));
}

TEST(Stalls, CollectingNearlyAllTheTimeIsAHangUntilItRecovers) {
  Jvm jvm;
  jvm.collect(60s, 0.8);
  EXPECT_FALSE(jvm.stalls.proof(true));
  jvm.collect(8s, 0.98);
  EXPECT_FALSE(jvm.stalls.proof(false));
  EXPECT_TRUE(jvm.stalls.proof(true));
  jvm.collect(12s, 0.98);
  const HangProof proof = jvm.stalls.proof(false).value();
  EXPECT_EQ(proof.kind, Kind::kCollecting);
  EXPECT_EQ(proof.duration, 20s);
  EXPECT_EQ(proof.full_collections, 10);
  jvm.collect(4s, 0, 0);
  EXPECT_FALSE(jvm.stalls.proof(false));
}

TEST(Stalls, OneLongCollectionIsNoHang) {
  Jvm jvm;
  jvm.collect(40s, 0, 0);
  jvm.collect(2s, 20);
  EXPECT_FALSE(jvm.stalls.proof(true));
}

}  // namespace
}  // namespace epitaph
