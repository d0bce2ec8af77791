#pragma once

#include <stop_token>
#include <string>

#include "server/store/store.h"

namespace epitaph {

// Posts the outbox's events that are due, oldest first. One that fails is due again later, for up
// to a day. Servers that share a store do not post the same event.
void deliver_events(Store& store, const std::string& url, const std::stop_token& stop);

}  // namespace epitaph
