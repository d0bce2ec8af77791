// Transactions whose outcome is a Status. A failure of the database is kUnavailable, and comes
// before whatever the body made of its empty results.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "server/api/status.h"
#include "server/query/filter.h"
#include "server/store/store.h"

namespace epitaph {

Status reading(Store& store, const std::function<Status(Snapshot&)>& body);
Status writing(Store& store, const std::function<Status(Edit&)>& body);

// A pause between two transactions. Without it, whoever waits to write would go on waiting.
void make_way();

// Saves the roll-ups that changes to reports have dropped, each run's in a transaction of its own.
Status restore_rollups(Store& store);

std::vector<int64_t> sequences_of(const Selection& selection);

// Calls the body with `step` reports at a time, each time in a new transaction, and then restores
// the roll-ups.
Status in_steps(Store& store, std::span<const int64_t> sequences, size_t step,
                const std::function<void(Edit&, std::span<const int64_t>)>& body);

}  // namespace epitaph
