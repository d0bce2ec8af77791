#pragma once

#include <string>

#include "handler/worker/settings.h"

namespace epitaph {

// A sidecar or a host's daemon, until it is told to stop. A socket from systemd comes before
// `socket`. Returns the exit status.
int serve_socket(HandlerSettings settings, const std::string& socket);

// The handler that a client started for itself, until that client and its descendants have ended.
int serve_connection(const HandlerSettings& settings, int connection);

}  // namespace epitaph
