// What the store holds of handlers' heartbeats, as plain values.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/records.h"

namespace epitaph {

// How long each is kept: a watch from its last heartbeat, and the sums of process time.
inline constexpr int64_t kSilentWatchKeptUs = kDayUs;
inline constexpr int64_t kEndedWatchKeptUs = kHourUs;
inline constexpr int64_t kHoursKeptUs = 8 * kDayUs;
inline constexpr int64_t kDaysKeptUs = 400 * kDayUs;

// In the order of a listing. A watch is silent by the clock, so that state is never stored.
enum class WatchState { kSilent, kIdle, kBacklogged, kWatching, kEnded };
inline constexpr auto kWatchStateNames =
    std::to_array<std::string_view>({"silent", "idle", "backlogged", "watching", "ended"});

inline std::string_view name_of(WatchState state) {
  return kWatchStateNames.at(static_cast<size_t>(state));
}

// Where a watch stands in a listing.
struct WatchPlace {
  int64_t state = 0;
  std::string service;
  std::string release;
  std::string host;
  std::string handler;
  int64_t number = 0;
};

// The processes of one release of a service, in one pod, under one handler.
struct WatchRecord {
  std::string handler;
  int64_t number = 0;
  std::string service;
  std::string release;
  std::string host;
  std::string pod;
  std::string pod_namespace;
  std::string node;
  std::string version;
  int64_t since_us = 0;
  WatchState state = WatchState::kWatching;
  int64_t heard_us = 0;
  int64_t processes = 0;
  int64_t process_ms = 0;  // over all its life
  int64_t spool_reports = 0;
  int64_t spool_bytes = 0;
  int64_t spool_oldest_us = 0;
  int64_t spool_rejected = 0;

  WatchPlace place() const {
    return {static_cast<int64_t>(state), service, release, host, handler, number};
  }
};

struct Heartbeat {
  std::string handler;
  int64_t sequence = 0;
  int64_t interval_us = 0;
  std::vector<WatchRecord> watches;
};

struct ReleaseName {
  std::string service;
  std::string release;

  auto operator<=>(const ReleaseName&) const = default;
};

struct Coverage {
  std::array<uint64_t, static_cast<size_t>(WatchState::kEnded)> watches{};  // by state
  uint64_t processes = 0;  // of those that are not silent
  int64_t heard_us = 0;

  uint64_t operator[](WatchState state) const { return watches.at(static_cast<size_t>(state)); }
  void add(const Coverage& other) {
    for (size_t state = 0; state < watches.size(); ++state) watches[state] += other.watches[state];
    processes += other.processes;
    heard_us = std::max(heard_us, other.heard_us);
  }
};

struct ProcessTime {
  double hours = 0;
  int64_t first_us = INT64_MAX;  // the earliest and the latest that a heartbeat has accounted for
  int64_t last_us = 0;
};

}  // namespace epitaph
