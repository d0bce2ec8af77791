#pragma once

#include <cstddef>

namespace epitaph {
namespace v1 {
class Report;
}

// Well below what a server takes in one call.
inline constexpr size_t kMaxReportBytes = size_t{8} << 20;

// Makes the serialized report fit, giving up the ends of attachments, then those of blobs, then
// all threads but the first and those of the first deadlock, then those too. Each loss is marked.
void trim_report(v1::Report& report, size_t limit = kMaxReportBytes);

// Drops the stacks that come after the first `limit` bytes of stacks and frames. Their threads stay
// listed. trim_report() begins with this.
void limit_stacks(v1::Report& report, size_t limit);

}  // namespace epitaph
