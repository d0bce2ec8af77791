// The samples of one process's memory. No system calls.
#pragma once

#include "epitaph/v1/report.pb.h"

namespace epitaph {

inline constexpr int kMostSamples = 120;

// Adds the latest. A full history loses the sample that it can best spare: it keeps the
// whole life, in less detail the longer ago.
void add_sample(int64_t time_us, const v1::MemoryParts& parts, uint32_t threads,
                v1::MemoryUse& memory);

// Cuts the history to the last minutes, or to the last growth. If the process `may_be_blamed`,
// `grew` names the part that took the last of its memory.
void summarize_history(int64_t birth_us, bool may_be_blamed, v1::MemoryUse& memory);

// Adds what was seen of a process while it lived to the report of its end, which has its kind and
// its process. What the report knows itself stays. Only a death for native memory, or at the limit,
// keeps `grew`.
void add_recollection(const v1::Report& recollection, v1::Report& report);

}  // namespace epitaph
