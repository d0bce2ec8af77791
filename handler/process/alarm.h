#pragma once

#include <chrono>

namespace epitaph {

// Has the kernel end this process after `time`, whatever it is stuck in. Zero takes that back.
void end_after(std::chrono::milliseconds time);

}  // namespace epitaph
