#pragma once

#include "handler/spool/policy.h"
#include "handler/spool/spool.h"

namespace epitaph {

// Removes the oldest reports until the spool is within the policy, and whatever writers that died
// left behind. Removed reports are counted, by service, in one report of the service "epitaph".
Result<> enforce_quota(const Spool& spool, const SpoolPolicy& policy);

// Whether enforce_quota() last found the spool more than half full. Repeats of a crash are then
// only counted, which leaves the room to crashes that are new.
bool is_crowded(const Spool& spool);

}  // namespace epitaph
