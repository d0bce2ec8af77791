#include "server/ingest/admission.h"

#include <google/protobuf/io/coded_stream.h>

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
constexpr int64_t kMostStackEntries = 4'000'000;
constexpr int kLongestStack = 100'000;
constexpr uint32_t kNewestFormat = 1;

// What a report may still have. Two bytes on the wire can take 150 in memory.
struct Budget {
  int64_t parts = kMostParts;
  int64_t stack_entries = kMostStackEntries;

  bool is_spent() const { return parts < 0 || stack_entries < 0; }
};

// It stops at malformed input, which the parser then refuses.
void spend(google::protobuf::io::CodedInputStream& input, const google::protobuf::Descriptor& type,
           Budget& budget) {
  enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  uint64_t number = 0;
  for (uint32_t tag = 0; !budget.is_spent() && (tag = input.ReadTag());) {
    const auto* field = type.FindFieldByNumber(static_cast<int>(tag >> 3));
    const uint32_t wire_type = tag & 7;
    if (!field || field->is_repeated()) --budget.parts;
    if (wire_type == kVarint) {
      input.ReadVarint64(&number);
    } else if (wire_type == kFixed64 || wire_type == kFixed32) {
      input.Skip(wire_type == kFixed64 ? 8 : 4);
    } else if (wire_type == kDelimited) {
      const auto outer = input.ReadLengthAndPushLimit();
      if (field && field->message_type()) spend(input, *field->message_type(), budget);
      while (field && field->is_packable() && input.ReadVarint64(&number)) --budget.stack_entries;
      input.Skip(input.BytesUntilLimit());
      input.PopLimit(outer);
    }
  }
}

Result<> check_size(std::string_view bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  Budget budget;
  if (bytes.size() > 2 * kMostParts) spend(input, *v1::Report::descriptor(), budget);
  if (budget.parts < 0) {
    return failure("the report has more than {} frames, threads and other parts", kMostParts);
  }
  if (budget.is_spent()) {
    return failure("the report's stacks have more than {} entries in all", kMostStackEntries);
  }
  return {};
}

}  // namespace

Result<> parse_upload(std::string_view bytes, v1::Report& report) {
  if (auto small = check_size(bytes); !small) return small;
  if (!report.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return failure("not an epitaph.v1.Report: it is malformed, or has text that is not UTF-8");
  }
  if (report.format_version() > kNewestFormat) {
    return failure("the report has format {}, and this server reads up to {}: upgrade the server",
                   report.format_version(), kNewestFormat);
  }
  for (const v1::Stack& stack : report.stacks()) {
    if (stack.frames_size() > kLongestStack) {
      return failure("a stack may have up to {} frames", kLongestStack);
    }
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
