#pragma once

#include "server/cause/faulty_host.h"
#include "server/store/reader.h"

namespace epitaph {

// Empty unless the report is itself one of its host's lone faults. `group_crashes` counts all of
// its group, and spares most reports the search.
HostRecord host_record(Reader& reader, const ReportRecord& report, uint64_t group_crashes);

}  // namespace epitaph
