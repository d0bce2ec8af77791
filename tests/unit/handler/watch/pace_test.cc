#include "handler/watch/pace.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr double kMiB = 1 << 20;

struct Life {
  int pulses = 0;
  int looks = 0;
  double imminent_seconds = 0;
  double last_stacks = -1;  // when
  double room_at_last_look = 0;
  bool ends_imminent = false;
};

// Follows a process whose size in MiB is a function of time, until it fills the limit.
Life live(double seconds, double limit, const std::function<double(double)>& size,
          bool shares_cgroup = false) {
  Pace pace(shares_cgroup);
  Life life;
  for (double now = 0.03; now < seconds && size(now) < limit; ++life.pulses) {
    const auto bytes = [](double mebibytes) { return static_cast<uint64_t>(mebibytes * kMiB); };
    pace.take({Seconds(now), bytes(size(now)), bytes(limit), bytes(limit - size(now))});
    if (const Pace::Look look = pace.due(); look != Pace::Look::kNone) {
      if (look == Pace::Look::kStacks) life.last_stacks = now;
      life.room_at_last_look = limit - size(now);
      ++life.looks;
      pace.begin_look();
      pace.pay_for_look(20ms);
    }
    const double pause = Seconds(pace.next_pulse()).count();
    life.ends_imminent = pace.kill_is_imminent();
    life.imminent_seconds += life.ends_imminent ? pause : 0;
    now += pause;
  }
  return life;
}

TEST(Pace, AProcessThatSitsAtItsLimitCostsLittle) {
  const Life life = live(3600, 1000, [](double) { return 950; });
  EXPECT_LT(life.looks * 0.02, 3600 * 0.0006);
  EXPECT_LT(life.pulses, 3600 * 2 + 100);
  EXPECT_EQ(life.imminent_seconds, 0);
  EXPECT_EQ(life.last_stacks, -1);
}

TEST(Pace, NorDoesOneWhoseMemoryComesAndGoes) {
  const Life life = live(3600, 1000, [](double now) { return 930 + 40 * std::fmod(now, 2) / 2; });
  EXPECT_LT(life.looks * 0.02, 3600 * 0.0006);
  EXPECT_LT(life.imminent_seconds, 30);
}

TEST(Pace, ALeakOfAnySpeedHasStacksFromItsEnd) {
  for (const double seconds : {2.0, 30.0, 3600.0, 86400.0}) {
    const Life life =
        live(seconds * 2, 1000, [&](double now) { return 100 + 900 * now / seconds; });
    EXPECT_GT(life.last_stacks, seconds * 0.97) << seconds;
    EXPECT_TRUE(life.ends_imminent) << seconds;
  }
}

TEST(Pace, ALookNeverTakesTheLastOfASharedCgroup) {
  const Life life = live(100, 200, [](double now) { return 20 + 4 * now; }, true);
  EXPECT_GE(life.room_at_last_look, 8);
  EXPECT_GT(life.last_stacks, 40);
}

TEST(Pace, BlamesAProcessOnlyForItsOwnGrowth) {
  const auto blames = [](std::initializer_list<std::pair<uint64_t, uint64_t>> own_and_others,
                         uint64_t headroom = 0) {
    Pace pace(false);
    Seconds age = 0s;
    for (const auto& [own, others] : own_and_others) {
      pace.take({age += 2s, own << 20, 200 << 20, (200 - own - others) << 20});
    }
    return pace.took_the_last(headroom << 20);
  };
  EXPECT_TRUE(blames({{10, 5}, {125, 5}, {190, 5}}));
  EXPECT_TRUE(blames({{10, 120}, {75, 120}}));
  EXPECT_TRUE(blames({{190, 5}, {190, 5}}));
  EXPECT_TRUE(blames({{10, 5}, {125, 5}}));
  EXPECT_FALSE(blames({{10, 5}, {125, 5}, {125, 70}}));
  EXPECT_FALSE(blames({{10, 5}, {125, 5}, {135, 60}}));
  EXPECT_FALSE(blames({{10, 5}, {125, 5}, {125, 5}}));
  EXPECT_TRUE(blames({{10, 5}, {125, 5}, {125, 5}}, 900));
  EXPECT_FALSE(blames({{10, 5}, {125, 5}, {125, 70}}, 900));
}

TEST(Pace, ASmallProcessIsNeverLookedAt) {
  EXPECT_EQ(live(600, 100, [](double) { return 2; }).looks, 0);
}

}  // namespace
}  // namespace epitaph
