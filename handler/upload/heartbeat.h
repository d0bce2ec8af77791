#pragma once

#include <chrono>
#include <string>

#include "schema/base/result.h"

namespace epitaph {

// Reads a serialized HeartbeatRequest, adds the state of the spool, and sends it once. The daemon
// leaves the spool to us, since a file system can block.
Result<> send_heartbeat(int input, const std::string& state_directory,
                        std::chrono::milliseconds timeout);

}  // namespace epitaph
