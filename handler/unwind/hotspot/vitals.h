#pragma once

#include "handler/target/vital_addresses.h"
#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// The safepoint's words need libjvm's symbol table, and the collectors' need -XX:+UsePerfData.
VitalAddresses locate_vitals(const Jvm& jvm);

}  // namespace epitaph::hotspot
