#pragma once

#include <algorithm>
#include <chrono>

namespace epitaph {

// A point on the monotonic clock by which something must be over.
class Deadline {
 public:
  using Clock = std::chrono::steady_clock;

  static Deadline after(Clock::duration wait) { return Deadline(Clock::now() + wait); }

  bool passed() const { return Clock::now() >= when_; }
  Clock::time_point when() const { return when_; }
  Clock::duration left() const { return std::max(when_ - Clock::now(), Clock::duration::zero()); }
  // Rounded up, for poll().
  int left_ms() const {
    return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left()).count());
  }

 private:
  explicit Deadline(Clock::time_point when) : when_(when) {}

  Clock::time_point when_;
};

}  // namespace epitaph
