#pragma once

#include "epitaph/epitaph.h"

namespace epitaph::client {

// Starts the client if LD_PRELOAD names this library. It may run before libc's initializer and a
// sanitizer's, so it calls nearly nothing of theirs. before_main() does the rest.
void start_preloaded(char** environment);
void before_main();

int start(const epitaph_options* options);
int first_displaced();
void reinstall();

// Once the process is known to hold a JVM.
void serve_vm();

}  // namespace epitaph::client
