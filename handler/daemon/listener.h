#pragma once

#include <string>

#include "schema/base/result.h"
#include "schema/base/unique_fd.h"

namespace epitaph {

// Listens for clients. A name that starts with '@' is abstract. A path takes the place of a socket
// that a dead handler left, and is open to all users: its directory decides who may connect.
Result<UniqueFd> listen_on(const std::string& name);

// The socket that systemd passed, or none.
Result<UniqueFd> activated_listener();

// The one that a client passed when it started us, or none.
UniqueFd inherited_listener();

Result<UniqueFd> connect_to(const std::string& name);

}  // namespace epitaph
