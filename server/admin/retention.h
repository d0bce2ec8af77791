#pragma once

#include <cstdint>
#include <stop_token>

#include "server/api/status.h"
#include "server/store/store.h"

namespace epitaph {

// Zero means no limit.
struct Retention {
  int64_t max_age_us = 0;
  uint64_t max_bytes = 0;
};

// Drops the bodies of reports that are too old and then, while the database is too large, of the
// oldest. Every count stays as it is, and each group keeps its first and its latest report.
Status apply_retention(Store& store, Retention retention, const std::stop_token& stop,
                       uint64_t& expired);

}  // namespace epitaph
