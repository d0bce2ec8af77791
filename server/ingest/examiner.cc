#include "server/ingest/examiner.h"

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"

namespace epitaph {

Examined Examiner::examine(v1::Report& report) const {
  const bool gained_symbols = files_.symbolize(report);
  return {generation_,
          report.id(),
          report.service(),
          report.time_us(),
          static_cast<uint32_t>(report.suppressed() + 1),
          signature_of(report, *rules_),
          Facts(report),
          gained_symbols,
          gained_symbols ? encode_report_file(report) : ""};
}

std::shared_ptr<const Examiner> Examiners::of(Snapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  if (recent_ && recent_->generation() == snapshot.generation()) return recent_;
  auto rules = Rules::parse(snapshot.custom_rules());
  if (!rules) {
    snapshot.sql().spoil(rules.error());
    rules = Rules::parse("");
  }
  auto examiner = std::make_shared<const Examiner>(store_, snapshot, std::move(*rules));
  if (!snapshot.sql().spoiled()) recent_ = examiner;
  return examiner;
}

Result<std::shared_ptr<const Examiner>> Examiners::recent() {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Examiner> examiner = recent_;
  lock.unlock();
  if (examiner) return examiner;
  const auto read = store_.read([&](Snapshot& snapshot) { examiner = of(snapshot); });
  if (!read) return read.error();
  return examiner;
}

}  // namespace epitaph
