#include "server/ingest/admission.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>

#include "epitaph/v1/report.pb.h"
#include "schema/render/render.h"
#include "server/store/records.h"

namespace epitaph {
namespace {

constexpr size_t kMostBytesInside = 48 << 20;
constexpr int64_t kEndOfYear9999Us = 253'402'300'800 * kSecondUs;
constexpr uint64_t kMostSuppressed = 4'000'000'000;
constexpr int64_t kMostParts = 500'000;

// Counts messages and strings against the budget: two bytes on the wire can take 150 in memory.
bool within_budget(google::protobuf::io::CodedInputStream& input,
                   const google::protobuf::Descriptor& type, int64_t& budget) {
  using Wire = google::protobuf::internal::WireFormatLite;
  while (const uint32_t tag = input.ReadTag()) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    const bool delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
    if ((!field || (delimited && field->is_repeated())) && --budget < 0) return false;
    if (field && field->message_type() && delimited) {
      const auto outer = input.ReadLengthAndPushLimit();
      if (!within_budget(input, *field->message_type(), budget)) return false;
      input.PopLimit(outer);
    } else if (!Wire::SkipField(&input, tag)) {
      break;
    }
  }
  return true;
}

}  // namespace

Result<> parse_upload(std::string_view bytes, v1::Report& report) {
  const auto size = static_cast<int>(bytes.size());
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               size);
  int64_t budget = kMostParts;
  if (size > 2 * kMostParts && !within_budget(input, *v1::Report::descriptor(), budget)) {
    return failure("the report has more than {} frames, threads and other parts", kMostParts);
  }
  if (!report.ParseFromArray(bytes.data(), size)) {
    return failure("not an epitaph.v1.Report: it is malformed, or has text that is not UTF-8");
  }
  if (report.id().size() != 32 || report.id().find_first_not_of("0123456789abcdef") != bytes.npos) {
    return failure("a report's id must be 32 lower-case hex digits");
  }
  if (report.time_us() < 0 || report.time_us() >= kEndOfYear9999Us) {
    return failure("the report's time is not between 1970 and 9999");
  }
  if (report.suppressed() > kMostSuppressed) {
    return failure("a report may stand for up to {} suppressed crashes", kMostSuppressed);
  }
  return check_report(report);
}

Status Gate::enter(size_t reports, size_t bytes) {
  using std::chrono::milliseconds;
  const std::lock_guard lock(mutex_);
  if (bytes_inside_ + bytes > kMostBytesInside) {
    return {Status::Code::kResourceExhausted, "the server is busy", milliseconds(500)};
  }
  if (rate_ > 0) {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> passed = now - std::exchange(refilled_, now);
    allowance_ = std::min(allowance_ + passed.count() * rate_, rate_);
    if (allowance_ <= 0) {
      return {Status::Code::kResourceExhausted,
              fmt::format("the server takes up to {} reports a second", rate_),
              milliseconds(static_cast<int64_t>((1 - allowance_) / rate_ * 1000) + 1)};
    }
    allowance_ -= static_cast<double>(reports);
  }
  bytes_inside_ += bytes;
  return {};
}

void Gate::leave(size_t bytes) {
  const std::lock_guard lock(mutex_);
  bytes_inside_ -= bytes;
}

}  // namespace epitaph
