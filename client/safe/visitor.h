#pragma once

namespace epitaph::client {

// Whether this process was put into a container that was running already, as the command of a probe
// or of `kubectl exec` is. It has the container's LD_PRELOAD, but is not its service.
bool is_visitor();

}  // namespace epitaph::client
