// The handlers of fatal signals. actions.h puts them in place.
//
// A handler that was there before ours sees each signal first, since it may recover, as HotSpot's
// and a garbage collector's do. The crash is reported when that one gives up: when it resets the
// action, aborts or exits. One that takes the place of ours is watched in the same way, so that the
// report has the fault and not what that handler raises.
#pragma once

#include <signal.h>

namespace epitaph::client {

using Handler = void(int, siginfo_t*, void*);

Handler* handler_of_layer(int layer);
// Stands in front of Layers::later, with that handler's own mask and flags.
Handler watch_later;
Handler on_fatal_during_callbacks;

}  // namespace epitaph::client
