#pragma once

#include <functional>

#include "handler/unwind/hotspot/jvm.h"
#include "schema/base/deadline.h"

namespace epitaph::hotspot {

// Visits each loaded class that is no array, and returns false if time ran out first, or the
// list is broken.
bool for_each_class(const StoppedJvm& vm, Deadline deadline,
                    const std::function<void(Address klass)>& visit);

}  // namespace epitaph::hotspot
