#pragma once

#include <vector>

#include "server/ingest/processor.h"

namespace epitaph {

// About a tenth of a second of the writer's time.
inline constexpr size_t kRevisionStep = 512;

struct Revised {
  uint64_t examined = 0;
  uint64_t symbolized = 0;
  uint64_t moved = 0;
};

// Processes stored reports again, under today's rules and debug files. Expired reports cannot be
// processed: they follow the last stored reports to leave their group.
Revised revise(Writer& writer, Processors& processors, const std::vector<int64_t>& numbers);

}  // namespace epitaph
