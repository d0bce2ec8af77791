// A report that has its stacks but no names yet, in a file in memory. The daemon keeps it until the
// report is filed, so that a worker may die while it names frames. It is not masked.
#pragma once

#include "schema/base/unique_fd.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Nothing when there is no room.
UniqueFd write_checkpoint(const v1::Report& report);
// Leaves the report empty when it fails.
bool read_checkpoint(int file, v1::Report& report);

}  // namespace epitaph
