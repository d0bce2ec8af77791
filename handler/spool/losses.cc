#include "handler/spool/losses.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "handler/spool/filing.h"
#include "handler/spool/report_file.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxServices = 64;

}  // namespace

LossReport::LossReport(const Spool& spool, bool outbound, Loss loss)
    : spool_(spool),
      loss_(loss),
      name_(
          report_file_name(loss == Loss::kRemoved ? "held-losses" : "held-losses-ends", outbound)) {
  if (auto earlier = read_report_file(name_, spool.directory())) {
    report_ = std::move(*earlier);
    count_ = report_.suppressed() + 1;
  }
}

void LossReport::add(const v1::Report& lost) {
  const uint64_t crashes = lost.suppressed() + 1;
  count_ += crashes;
  auto& counts = *report_.mutable_annotations();
  const std::string key = "lost." + lost.service();
  auto count = std::ranges::find(counts, key, &v1::Annotation::key);
  if (count == counts.end() && counts.size() >= kMaxServices) return;
  v1::Annotation& annotation = count != counts.end() ? *count : *counts.Add();
  annotation.set_key(key);
  annotation.set_value(
      std::to_string(std::strtoull(annotation.value().c_str(), nullptr, 10) + crashes));
  if (!report_.has_host()) *report_.mutable_host() = lost.host();
}

Result<> LossReport::write() {
  if (count_ == 0) return {};
  report_.set_format_version(1);
  report_.set_id(new_report_id());
  report_.set_time_us(std::chrono::system_clock::now().time_since_epoch() / 1us);
  report_.set_kind(v1::Report::VANISHED);
  report_.set_source(v1::Report::LIVE);
  report_.set_service("epitaph");
  report_.set_message(
      loss_ == Loss::kRemoved
          ? "reports were removed from a spool that was past its size or age limit"
          : "processes ended while no handler was watching, and may have exited or died");
  report_.set_suppressed(count_ - 1);
  return spool_.write(name_, encode_report_file(report_));
}

}  // namespace epitaph
