#include "handler/watch/pace.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kMiB = 1 << 20;
constexpr double kShareOfACore = 0.0004;
constexpr double kMostSaved = 0.5;
constexpr Seconds kRateWindow = 500ms;
constexpr Seconds kLongestBetweenLooks = 60s;
// More than a look takes.
constexpr uint64_t kRoomForALook = 8 * kMiB;
constexpr uint64_t kRoomForAThread = 10 << 10;

uint64_t excess(uint64_t a, uint64_t b) { return a - std::min(a, b); }
uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

}  // namespace

void Pace::take(const Pulse& pulse) {
  const auto rate_since = [&](const Pulse& then) {
    if (pulse.age <= then.age || pulse.anonymous_bytes <= then.anonymous_bytes) return 0.0;
    // The kernel may charge more than the process's own pages.
    const uint64_t room_lost = excess(then.room_bytes, pulse.room_bytes);
    const uint64_t gain = pulse.anonymous_bytes - then.anonymous_bytes;
    return static_cast<double>(std::clamp(room_lost, gain, 2 * gain)) /
           (pulse.age - then.age).count();
  };
  // What it holds at the first pulse may be months old.
  if (now_.anonymous_bytes == 0) now_ = earlier_ = middle_ = pulse;
  if (pulse.age - middle_.age >= kRateWindow) earlier_ = std::exchange(middle_, pulse);
  bytes_per_second_ = std::max(rate_since(earlier_), rate_since(now_));
  budget_ = std::min(budget_ + (pulse.age - now_.age).count() * kShareOfACore, kMostSaved);
  if (pulse.anonymous_bytes > peak_bytes_) {
    peak_bytes_ = pulse.anonymous_bytes;
    peak_age_ = pulse.age;
  }
  if (pulse.room_bytes >= pulse.limit_bytes / 4) roomy_ = pulse;
  now_ = pulse;
}

bool Pace::took_the_last(uint64_t headroom) const {
  if (now_.limit_bytes == 0) return true;
  const uint64_t own = excess(now_.anonymous_bytes, roomy_.anonymous_bytes);
  const uint64_t all =
      excess(now_.limit_bytes - now_.room_bytes, roomy_.limit_bytes - roomy_.room_bytes);
  const bool was_rising = now_.age - peak_age_ < 1s && seconds_to_limit() < 10;
  return 2 * own >= all &&
         (was_rising || own >= now_.limit_bytes / 50 || headroom > now_.room_bytes);
}

double Pace::seconds_to_limit() const {
  if (now_.limit_bytes == 0 || bytes_per_second_ == 0) return std::numeric_limits<double>::max();
  return static_cast<double>(now_.room_bytes) / bytes_per_second_;
}

bool Pace::is_near() const {
  return now_.room_bytes < now_.limit_bytes / (seconds_to_limit() < 1 ? 2 : 8);
}

bool Pace::kill_is_imminent() const {
  // Memory that comes and goes, as a collector's does, is no sign.
  const Seconds since_peak = now_.age - peak_age_;
  return is_near() && ((seconds_to_limit() < 2 && since_peak < 1s) ||
                       (now_.room_bytes < now_.limit_bytes / 100 && since_peak < 5s));
}

std::chrono::milliseconds Pace::next_pulse() const {
  const bool is_small = now_.anonymous_bytes < kSmallestBytes;
  const bool is_tight = now_.limit_bytes != 0 && now_.room_bytes < 512 * kMiB;
  const Seconds at_rest = is_small ? (is_tight ? 1s : 5s) : is_tight ? 500ms : 1s;
  const bool is_rising = now_.age - peak_age_ < 1s;
  const Seconds soon = std::min({at_rest, std::max<Seconds>(now_.age / 4, 50ms),
                                 is_rising ? Seconds(seconds_to_limit() / 6) : at_rest});
  return std::max(std::chrono::duration_cast<std::chrono::milliseconds>(soon), 10ms);
}

bool Pace::has_room_for_look() const {
  return now_.limit_bytes == 0 || !shares_cgroup_ ||
         now_.room_bytes >= kRoomForALook + now_.threads * kRoomForAThread;
}

Pace::Look Pace::due() const {
  const uint64_t bytes = now_.anonymous_bytes;
  const bool is_limited = now_.limit_bytes != 0;
  if (bytes < kSmallestBytes || !has_room_for_look()) return Look::kNone;
  if (!looked_) return Look::kParts;
  uint64_t step = std::max(bytes / 8, 4 * kMiB);
  if (is_limited) step = std::clamp(now_.room_bytes / 2, kMiB / 2, step);
  // Each of these is a step further on, so a life has few of them. They need no budget.
  const bool is_record = bytes >= most_looked_bytes_ + step;
  const bool has_changed = distance(bytes, looked_->anonymous_bytes) >= step;
  if (is_record || (has_changed && budget_ > 0)) {
    // One collection can take a JVM from half of its limit to all of it.
    const bool is_threat = is_record ? now_.room_bytes < now_.limit_bytes / 5 * 3
                                     : is_near() && bytes > looked_->anonymous_bytes;
    return is_threat ? Look::kStacks : Look::kParts;
  }
  const bool is_stale = now_.age - looked_->age >= std::min(looked_->age * 3, kLongestBetweenLooks);
  return is_stale && budget_ > kMostSaved / 2 ? Look::kParts : Look::kNone;
}

void Pace::begin_look() {
  looked_ = now_;
  most_looked_bytes_ = std::max(most_looked_bytes_, now_.anonymous_bytes);
}

}  // namespace epitaph
