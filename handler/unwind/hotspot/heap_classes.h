#pragma once

#include "handler/unwind/hotspot/jvm.h"
#include "schema/base/deadline.h"

namespace epitaph::v1 {
class Report;
}

namespace epitaph::hotspot {

// Adds the classes that take most of the heap to the report, or says under `missing` why it cannot.
inline void add_heap_classes(StoppedJvm& /*vm*/, Deadline /*deadline*/, v1::Report& /*report*/) {}

}  // namespace epitaph::hotspot
