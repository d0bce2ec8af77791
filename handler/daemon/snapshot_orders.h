#pragma once

#include <sys/socket.h>

#include <span>

#include "handler/daemon/inquiries.h"

namespace epitaph {

// What `epitaph snapshot` has sent, and where to answer.
struct SnapshotCall {
  handoff::SnapshotOrder order;
  ucred sender;
  UniqueFd connection;
};

// Has a report made of each of `services` that the order means, and that belongs to its sender.
// Root and the handler's own user may ask for any.
void fill_snapshot_order(SnapshotCall call, std::span<Client* const> services,
                         const HandlerSettings& settings, Inquiries& inquiries);

}  // namespace epitaph
