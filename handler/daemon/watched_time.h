// What a handler watches, and for how long it has: the content of its heartbeats. No system calls.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "handler/worker/labels.h"

namespace epitaph {
namespace v1 {
class HeartbeatRequest;
}

class WatchedTime {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit WatchedTime(Time now) : idle_since_(now) {}

  // Whether the process is the first of its labels that runs. A heartbeat has room for only so
  // many.
  enum class Begun : uint8_t { kFirst, kAnother, kUncounted };
  Begun begin(const Labels& labels, Time now);
  // For one that is counted. Returns whether it was the last.
  bool end(const Labels& labels, Time now);

  // Adds the watches. With `idle_labels`, one stands for the handler if no process is running.
  void describe(Time now, const Labels* idle_labels, v1::HeartbeatRequest& heartbeat);
  // The server has the last description, so the watches that had ended by then can go.
  void acknowledge();

 private:
  struct Watch {
    uint32_t number = 0;
    Time since;
    Time counted_until;
    std::chrono::microseconds time{};
    uint32_t processes = 0;
    bool was_described_as_ended = false;

    void count(Time now);
  };

  std::map<Labels, Watch> watches_;
  uint32_t next_number_ = 1;
  size_t processes_ = 0;
  Time idle_since_;
  uint32_t idle_number_ = 0;
};

}  // namespace epitaph
