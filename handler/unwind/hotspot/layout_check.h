#pragma once

#include <string>

#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// Reads things that every JVM has through the layout of `jvm`, and says which of them came out
// wrong. Empty when none did. They never change, so the JVM may be running.
std::string check_layout(const Jvm& jvm);

}  // namespace epitaph::hotspot
