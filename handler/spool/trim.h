#pragma once

#include <cstddef>

namespace epitaph {
namespace v1 {
class Report;
}

// Well below what a server takes in one call.
inline constexpr size_t kMaxReportBytes = size_t{8} << 20;

// Makes the serialized report fit, giving up the ends of attachments, then those of blobs, then
// all threads but the first. Each loss is marked.
void trim_report(v1::Report& report, size_t limit = kMaxReportBytes);

}  // namespace epitaph
