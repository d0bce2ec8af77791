#pragma once

#include <string>

namespace epitaph {

// `epitaph snapshot`. `target` is a service, a pid or empty. Returns the exit status.
int snapshot_command(const std::string& target);

}  // namespace epitaph
