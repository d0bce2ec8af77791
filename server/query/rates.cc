#include "server/query/rates.h"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>

namespace epitaph {
namespace {

namespace policies = boost::math::policies;

constexpr double kTail = 0.025;
// A count in the billions gets the nearest value that was found, and no exception.
using Policy = policies::policy<policies::evaluation_error<policies::ignore_error>,
                                policies::overflow_error<policies::ignore_error>,
                                policies::promote_double<false>>;

}  // namespace

Rate rate_of(Exposure exposure) {
  const auto crashes = static_cast<double>(exposure.crashes);
  const double thousands = exposure.hours / 1000;
  return {crashes / thousands,
          crashes > 0 ? boost::math::gamma_p_inv(crashes, kTail, Policy()) / thousands : 0,
          boost::math::gamma_p_inv(crashes + 1, 1 - kTail, Policy()) / thousands};
}

// At equal rates, each crash would fall to the first with the chance of its share of the hours.
bool crashes_more(Exposure one, Exposure other) {
  if (one.crashes == 0 || one.hours <= 0 || other.hours <= 0) return false;
  return boost::math::ibeta(static_cast<double>(one.crashes),
                            static_cast<double>(other.crashes) + 1,
                            one.hours / (one.hours + other.hours), Policy()) < kTail;
}

}  // namespace epitaph
