#pragma once

#include "epitaph/epitaph.h"

namespace epitaph::client {

int start(const epitaph_options* options);
int first_displaced();
void reinstall();

// Once the process is known to hold a JVM.
void serve_vm();

}  // namespace epitaph::client
