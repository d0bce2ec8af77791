#pragma once

#include "epitaph/epitaph.h"

namespace epitaph::client {

// Fills `settings` from the options, then the environment. Called again, it takes only the labels
// and the timeout that the options name. Returns whether the labels have changed.
bool read_settings(const epitaph_options& options);

// Whether LD_PRELOAD names the library that this code is in.
bool preloaded();

// Returns 0 for null, and after a line on stderr for what is not a number of milliseconds.
unsigned parse_timeout(const char* text);

}  // namespace epitaph::client
