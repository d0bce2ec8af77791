#pragma once

#include <string>
#include <vector>

#include "handler/unwind/hotspot/jvm.h"

namespace epitaph::hotspot {

// What the thread may be called if it is one of the VM's own, such as a collector's. The right
// name, if any, is the first that starts with the kernel's name for the thread. `sp` is in its
// stack.
std::vector<std::string> vm_thread_names(const Jvm& jvm, int32_t tid, Address sp);

}  // namespace epitaph::hotspot
