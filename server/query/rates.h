// How sure a rate of crashes is, if each crash comes by itself and at random.
#pragma once

#include <cstdint>

namespace epitaph {

struct Exposure {
  uint64_t crashes = 0;
  double hours = 0;
};

// Crashes for each thousand hours, with the exact 95% interval of a Poisson count.
struct Rate {
  double value = 0;
  double low = 0;
  double high = 0;
};
// The hours are above zero.
Rate rate_of(Exposure exposure);

// Whether chance would give the first so large a share of the crashes less than one time in forty.
bool crashes_more(Exposure one, Exposure other);

}  // namespace epitaph
