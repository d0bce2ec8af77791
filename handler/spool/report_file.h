// The format of a *.report file: the seven bytes "EPITAPH", one byte of format version, then one
// zstd frame, with its content size and checksum, that holds a serialized epitaph.v1.Report.
#pragma once

#include <fcntl.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "schema/base/result.h"

namespace epitaph {
namespace v1 {
class Report;
}

// Of a file, and of the report in it once unpacked.
inline constexpr size_t kMaxReportFileBytes = size_t{64} << 20;

// Whether `bytes` start as a report file of any version does.
bool is_report_file(std::string_view bytes);

std::string encode_report_file(const v1::Report& report);
// The same, for one that is serialized already.
std::string encode_serialized_report(std::string_view plain);

// The error's code is ENOTSUP for a file of a later version, and EBADMSG for a damaged one.
Result<v1::Report> decode_report_file(std::string_view bytes);

// A relative path starts at `directory`.
Result<v1::Report> read_report_file(const std::string& path, int directory = AT_FDCWD);

}  // namespace epitaph
