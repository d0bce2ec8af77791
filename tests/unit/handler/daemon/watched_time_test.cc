#include "handler/daemon/watched_time.h"

#include <gtest/gtest.h>

#include <random>

#include "epitaph/v1/ingest.pb.h"

namespace epitaph {
namespace {

using std::chrono::seconds;

// The oracle adds up the running processes each second. The listener, like the server, keeps the
// last figure of each number. Some heartbeats are lost, and some acknowledgements.
TEST(WatchedTime, EverySecondIsToldOnce) {
  std::mt19937 random(1);
  WatchedTime::Time now;
  WatchedTime watched(now);
  std::map<std::string, int64_t> running;
  std::map<std::string, int64_t> expected_ms;
  std::map<uint32_t, v1::HeartbeatRequest::Watch> heard;
  const auto beat = [&](bool arrives) {
    v1::HeartbeatRequest heartbeat;
    watched.describe(now, nullptr, heartbeat);
    if (!arrives) return false;
    for (const auto& watch : heartbeat.watches()) {
      EXPECT_EQ(watch.processes(), running[watch.service()]);
      heard[watch.number()] = watch;
    }
    return random() % 4 != 0;
  };
  bool will_acknowledge = false;
  for (int step = 0; step < 20'000; ++step) {
    now += seconds(1);
    for (const auto& [service, count] : running) expected_ms[service] += 1000 * count;
    const Labels labels = {std::to_string(random() % 5)};
    if (running[labels.service] > 0 && random() % 3 != 0) {
      EXPECT_EQ(watched.end(labels, now), --running[labels.service] == 0);
    } else {
      EXPECT_EQ(watched.begin(labels, now) == WatchedTime::Begun::kFirst,
                ++running[labels.service] == 1);
    }
    if (std::exchange(will_acknowledge, false)) watched.acknowledge();
    if (step % 7 == 0) will_acknowledge = beat(random() % 4 != 0);
  }
  beat(true);
  std::map<std::string, int64_t> told_ms;
  for (const auto& [number, watch] : heard) told_ms[watch.service()] += watch.process_ms();
  EXPECT_EQ(told_ms, expected_ms);
  EXPECT_GT(heard.size(), running.size());
}

TEST(WatchedTime, AHeartbeatStaysWithinTheServersLimit) {
  const WatchedTime::Time now;
  WatchedTime watched(now);
  for (int n = 0; n < 2000; ++n) {
    const Labels labels = {std::to_string(n)};
    if (watched.begin(labels, now) != WatchedTime::Begun::kUncounted) watched.end(labels, now);
  }
  const Labels own;
  v1::HeartbeatRequest heartbeat;
  watched.describe(now, &own, heartbeat);
  EXPECT_EQ(heartbeat.watches_size(), 1000);
  watched.acknowledge();
  EXPECT_EQ(watched.begin({"another"}, now), WatchedTime::Begun::kFirst);
}

}  // namespace
}  // namespace epitaph
