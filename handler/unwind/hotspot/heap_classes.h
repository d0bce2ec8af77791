#pragma once

#include "handler/unwind/hotspot/jvm.h"
#include "schema/base/deadline.h"

namespace epitaph::v1 {
class Report;
}

namespace epitaph::hotspot {

// Adds the classes that take most of the heap to the report, or says under `missing` why it cannot.
// The JVM may be anywhere, in a collection too, and may even be running. The work is bounded
// whatever the heap's size, and a near deadline makes the sample smaller.
void add_heap_classes(StoppedJvm& vm, Deadline deadline, v1::Report& report);

}  // namespace epitaph::hotspot
