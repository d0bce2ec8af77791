#pragma once

#include <span>

#include "server/ingest/examiner.h"

namespace epitaph {

// About a tenth of a second of the writer's time.
inline constexpr size_t kRevisionStep = 512;

struct Revised {
  uint64_t examined = 0;
  uint64_t symbolized = 0;
  uint64_t moved = 0;
};

// Examines stored reports again, under today's rules and debug files. Expired reports cannot be
// examined: they follow the last stored report to leave their group.
void revise(Edit& edit, const Examiner& examiner, std::span<const int64_t> sequences,
            Revised& revised);

}  // namespace epitaph
