// Whether a JVM's counters prove it stuck. No system calls.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>

namespace epitaph {

// report.proto's Hang says what the fields mean.
struct HangProof {
  enum class Kind : uint8_t { kDeadlock = 1, kSafepoint, kCollecting };

  Kind kind = Kind::kDeadlock;
  std::chrono::microseconds duration{};
  std::chrono::microseconds collecting{};
  uint32_t full_collections = 0;
};

// One reading.
struct Vitals {
  std::chrono::microseconds time{};  // on a clock that does not jump
  bool awaits_safepoint = false;
  uint32_t safepoint_count = 0;
  uint64_t full_collections = 0;
  std::chrono::nanoseconds collecting{};
};

class Stalls {
 public:
  static constexpr std::chrono::seconds kInterval{2};

  void take(const Vitals& vitals);
  // For a process that was not running meanwhile.
  void forget() { readings_.clear(); }

  // By the last reading. One that is `stopping` has no more time to be watched, so less must do.
  std::optional<HangProof> proof(bool stopping) const;

 private:
  std::optional<HangProof> stuck_safepoint() const;
  std::optional<HangProof> thrashing(std::chrono::seconds shortest) const;

  std::deque<Vitals> readings_;  // oldest first
};

}  // namespace epitaph
