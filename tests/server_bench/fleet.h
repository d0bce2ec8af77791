#pragma once

#include <cstdint>
#include <random>
#include <string>

namespace epitaph {

// Makes up the reports of 90 days in a fleet: 600 bugs, a few of them common, each reached in 20
// ways; 24 services with a release a week; 3,000 hosts; 200 tenants; and in one report of ten, an
// annotation that no other has.
class Fleet {
 public:
  explicit Fleet(int64_t reports);

  // Serialized, and filled to about `bytes` with modules and the stacks of other threads.
  std::string next(size_t bytes);

 private:
  unsigned any(unsigned count) { return random_() % count; }
  // The lower, the more likely.
  unsigned skewed(unsigned count);

  int64_t reports_;
  int64_t made_ = 0;
  int64_t end_us_;
  std::mt19937_64 random_{1};
  std::mt19937_64 ids_{std::random_device()()};
};

}  // namespace epitaph
