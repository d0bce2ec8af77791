// A request to stop is the last chance to find that a service is stuck, since a failed liveness
// probe looks like any rollout. The handler looks while the service shuts down.
#pragma once

namespace epitaph::client {

// For any signal, before the application has it.
void hear_signal(int signal);

// Just before the process ends. Returns once the handler has seen enough, which it usually has.
void await_hang_check();

}  // namespace epitaph::client
