#pragma once

namespace epitaph::client {

// dlclose, through `real`. Each library that it unloads goes into the log of frees.
int close_library(int (*real)(void*), void* handle);

}  // namespace epitaph::client
