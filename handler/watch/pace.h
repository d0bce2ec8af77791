// When to look at a process's memory, and how closely. No system calls.
//
// A PULSE is a few figures that cost microseconds. A LOOK divides the memory into parts, and costs
// milliseconds. So pulses quicken as the limit comes nearer, and a look follows only a change,
// within a budget. A process that sits near its limit is looked at no more than any other.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace epitaph {

struct Pulse {
  std::chrono::duration<double> age{};  // of the watch
  uint64_t anonymous_bytes = 0;
  uint64_t limit_bytes = 0;  // 0 for none
  uint64_t room_bytes = 0;   // what is left of it, counting page cache as free
  uint64_t threads = 0;
};

class Pace {
 public:
  enum class Look : uint8_t { kNone, kParts, kStacks };

  // A smaller process is never looked at.
  static constexpr uint64_t kSmallestBytes = 4 << 20;

  // `shares_cgroup` says that a look takes from the process's own room.
  explicit Pace(bool shares_cgroup) : shares_cgroup_(shares_cgroup) {}

  void take(const Pulse& pulse);

  // These go by the last pulse.
  std::chrono::milliseconds next_pulse() const;
  Look due() const;
  bool has_room_for_look() const;
  // At this rate the limit is seconds away, or it has been reached and memory still grows.
  bool kill_is_imminent() const;
  // Whether it was seen to grow into the last quarter of the limit, and more than the rest of its
  // cgroup did. One that has `headroom` in its heap may take that much unseen, in one collection.
  bool took_the_last(uint64_t headroom) const;

  void begin_look();
  void pay_for_look(std::chrono::duration<double> cpu_time) { budget_ -= cpu_time.count(); }

 private:
  double seconds_to_limit() const;
  bool is_near() const;

  bool shares_cgroup_;
  Pulse now_;
  Pulse earlier_;  // up to a second before
  Pulse middle_;   // the next to be that
  Pulse roomy_;    // the last with a quarter of the limit free
  double bytes_per_second_ = 0;
  uint64_t peak_bytes_ = 0;
  std::chrono::duration<double> peak_age_{};
  std::optional<Pulse> looked_;
  uint64_t most_looked_bytes_ = 0;
  double budget_ = 0.5;  // in seconds of CPU time
};

}  // namespace epitaph
