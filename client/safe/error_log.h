#pragma once

#include <stddef.h>

namespace epitaph::client {

// Gets hs_err to the handler. For each write of HotSpot's error reporter, on its thread.
void follow_error_log(int fd, const char* text, size_t size);

}  // namespace epitaph::client
