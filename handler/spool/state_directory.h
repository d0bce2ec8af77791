#pragma once

#include <string>

#include "schema/base/result.h"

namespace epitaph {

// EPITAPH_DIR if set. Otherwise $XDG_STATE_HOME/epitaph, or ~/.local/state/epitaph, or, for a user
// with no home of their own to write in, epitaph-UID in /var/tmp, /tmp or /dev/shm.
std::string default_state_directory();

// Makes the directory and its parents, private to this user, where they are missing. Refuses one
// that another user has planted in a directory that everyone may write to.
Result<> make_state_directory(const std::string& path);

}  // namespace epitaph
