// A cause that no single report shows.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "schema/render/render.h"

namespace epitaph {

// What the database has on one release of one service, around the time of a report.
struct HostRecord {
  std::string host;
  // Groups of faults that have happened on this host alone, and hardly recur.
  size_t lone_groups = 0;
  size_t other_hosts = 0;     // that have reports
  size_t most_elsewhere = 0;  // the most such groups that one of those has
};

inline constexpr int kHostRecordDays = 7;  // before and after

// Whether failing hardware can make a death look like this. `cause` is a name, or empty.
bool may_be_hardware(std::string_view kind, std::string_view signal, std::string_view cause);

// `own` is the cause that the report shows by itself, and comes back if the record says nothing.
std::optional<LikelyCause> with_faulty_host(const HostRecord& record,
                                            std::optional<LikelyCause> own);

}  // namespace epitaph
