#include "handler/watch/stalls.h"

#include <algorithm>
#include <ranges>

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestSafepointWait = 5s;
constexpr auto kThrashingTime = 20s;
constexpr auto kThrashingTimeAtStop = 10s;
// Enough for a few full collections of a very large heap.
constexpr auto kMemory = 3min;
constexpr double kThrashingShare = 0.9;
// One or two long ones may well have made room.
constexpr uint64_t kFewestFullCollections = 3;

}  // namespace

void Stalls::take(const Vitals& vitals) {
  readings_.push_back(vitals);
  while (vitals.time - readings_.front().time > kMemory) readings_.pop_front();
}

std::optional<HangProof> Stalls::proof(bool stopping) const {
  if (readings_.empty()) return std::nullopt;
  if (const auto stuck = stuck_safepoint()) return stuck;
  return thrashing(stopping ? kThrashingTimeAtStop : kThrashingTime);
}

std::optional<HangProof> Stalls::stuck_safepoint() const {
  const Vitals& now = readings_.back();
  HangProof proof = {HangProof::Kind::kSafepoint};
  for (const Vitals& then : std::views::reverse(readings_)) {
    if (!then.awaits_safepoint || then.safepoint_count != now.safepoint_count) break;
    proof.duration = now.time - then.time;
  }
  return proof.duration >= kLongestSafepointWait ? std::optional(proof) : std::nullopt;
}

// The shortest span that is long enough decides, so that one which has recovered is not stuck.
std::optional<HangProof> Stalls::thrashing(std::chrono::seconds shortest) const {
  const Vitals& now = readings_.back();
  for (const Vitals& then : std::views::reverse(readings_)) {
    if (then.full_collections > now.full_collections) break;
    const auto duration = now.time - then.time;
    const uint64_t collections = now.full_collections - then.full_collections;
    if (duration < shortest || collections < kFewestFullCollections) continue;
    const auto collecting =
        std::chrono::duration_cast<std::chrono::microseconds>(now.collecting - then.collecting);
    if (collecting < duration * kThrashingShare) break;
    // A collection is counted when it ends, so the first may have begun earlier.
    return HangProof{HangProof::Kind::kCollecting, duration, std::min(collecting, duration),
                     static_cast<uint32_t>(collections)};
  }
  return std::nullopt;
}

}  // namespace epitaph
