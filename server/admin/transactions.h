// Transactions whose outcome is a Status. A failure of the database is kUnavailable, and comes
// before whatever the body made of its empty results.
#pragma once

#include <functional>
#include <vector>

#include "server/api/status.h"
#include "server/store/store.h"

namespace epitaph {

Status reading(Store& store, const std::function<Status(Reader&)>& body);
Status writing(Store& store, const std::function<Status(Writer&)>& body);
// For a body that only removes, and so must work on a full disk.
Status freeing(Store& store, const std::function<Status(Writer&)>& body);

// A pause between two transactions. Without it, whoever waits to write would go on waiting.
void make_way();

// Expires or removes the reports, in as many transactions as a full disk or their number calls for.
// Adds those for which that was committed to `count`.
using Removal = size_t (Writer::*)(const std::vector<int64_t>&);
Status free_reports(Store& store, Removal removal, std::span<const int64_t> numbers,
                    uint64_t& count);

}  // namespace epitaph
