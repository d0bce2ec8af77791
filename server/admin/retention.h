#pragma once

#include <cstdint>
#include <stop_token>

#include "server/api/status.h"
#include "server/store/store.h"

namespace epitaph {

// Zero means no limit.
struct Retention {
  int64_t max_age_us = 0;
  uint64_t max_bytes = 0;  // without the debug files
  uint64_t max_debug_file_bytes = 0;

  bool has_limit() const { return max_age_us || max_bytes || max_debug_file_bytes; }
};

// What was committed.
struct Dropped {
  uint64_t reports = 0;
  uint64_t debug_files = 0;
};

// Drops the bodies of reports that are too old and then, while the database is too large, of the
// oldest. Every count stays as it is, and each group keeps its first and its latest report. While
// the debug files are too large, it drops the least recently used, but never the last one.
Status apply_retention(Store& store, Retention retention, const std::stop_token& stop,
                       Dropped& dropped);

// Forgets what heartbeats said, after the times in store/fleet.h.
Status forget_old_coverage(Store& store, const std::stop_token& stop);

}  // namespace epitaph
