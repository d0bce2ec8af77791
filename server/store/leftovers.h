// What must be put right once reports have been removed, or have left their groups. Both functions
// take a snapshot whose columns are up to date.
#pragma once

#include <map>
#include <set>

#include "server/store/snapshot.h"

namespace epitaph {

// The earliest and the latest of some times.
struct Ends {
  int64_t first_us = INT64_MAX;
  int64_t last_us = INT64_MIN;

  void include(int64_t time_us) {
    first_us = std::min(first_us, time_us);
    last_us = std::max(last_us, time_us);
  }
};

// Takes, for each group, the ends of the times that it lost. Removes it if it is empty, and
// otherwise corrects when it was first and last seen.
void mend_groups(Snapshot& snapshot, const std::map<uint32_t, Ends>& losses);

// Removes those of the field's terms that no report has.
void drop_unused_terms(Snapshot& snapshot, Field field, const std::set<uint32_t>& codes);

}  // namespace epitaph
