#pragma once

#include <string_view>

#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// The VM's own thread, which has these registers, is announcing an OutOfMemoryError with `message`.
// Returns the tid of the thread whose allocation failed.
std::optional<int32_t> thread_out_of_memory(const StoppedJvm& vm, const Registers& registers,
                                            std::string_view message);

}  // namespace epitaph::hotspot
