#include "handler/spool/drain.h"

#include <cstdio>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/report_file.h"

namespace epitaph {
namespace {

constexpr size_t kBatchReports = 256;
constexpr size_t kBatchBytes = size_t{4} << 20;

class Pass {
 public:
  Pass(const Spool& spool, Destination destination) : spool_(spool), destination_(destination) {}

  // Returns whether the batch is full.
  bool add(SpoolEntry entry) {
    if (entry.held() && destination_ == Destination::kServerWithoutHeld) return false;
    auto report = entry.held() ? claim(entry) : read_report_file(entry.name, spool_.directory());
    if (report) {
      bytes_ += report->ByteSizeLong();
      reports_.push_back(std::move(*report));
      entries_.push_back(std::move(entry));
    } else if (const int code = report.error().system_code; code == EBADMSG || code == EFBIG) {
      const auto lock = spool_.lock_names();
      reject(entry, report.error().message);
    } else if (code != ENOENT) {
      result_.problems.push_back(report.error().message);
    }
    return reports_.size() >= kBatchReports || bytes_ >= kBatchBytes;
  }

  // Returns whether the sink wants more.
  bool deliver(const ReportSink& sink) {
    if (reports_.empty()) return true;
    std::vector<Receipt> receipts = sink(reports_);
    receipts.resize(entries_.size());
    const auto lock = spool_.lock_names();
    for (size_t i = 0; i < entries_.size(); ++i) apply_receipt(entries_[i], receipts[i]);
    reports_.clear();
    entries_.clear();
    bytes_ = 0;
    return result_.waiting == 0;
  }

  Drained finish(size_t unseen) {
    result_.waiting += unseen;
    return std::move(result_);
  }

 private:
  // Once a sink may have counted a held report, no later crash may absorb it. So it takes the name
  // of an ordinary one first.
  Result<v1::Report> claim(SpoolEntry& entry) const {
    const auto lock = spool_.lock_names();
    if (!lock) return lock.error();
    const int directory = spool_.directory();
    auto report = read_report_file(entry.name, directory);
    if (!report) return report;
    if (report->id().empty() ||
        report->id().find_first_not_of("0123456789abcdef") != std::string::npos) {
      return Error{"the report's id is not hexadecimal", EBADMSG};
    }
    const std::string name = report_file_name(report->id(), entry.outbound());
    if (renameat(directory, entry.name.c_str(), directory, name.c_str()) != 0 ||
        fsync(directory) != 0) {
      return system_failure("cannot rename {} in {}", entry.name, spool_.path());
    }
    entry = spool_.find(name).value_or(entry);
    return report;
  }

  void apply_receipt(const SpoolEntry& entry, const Receipt& receipt) {
    const bool ours = destination_ != Destination::kLocalDatabase || !entry.outbound();
    switch (receipt.verdict) {
      case Receipt::kStored:
        ++result_.stored;
        if (ours && spool_.unchanged(entry)) unlinkat(spool_.directory(), entry.name.c_str(), 0);
        break;
      case Receipt::kRejected:
        if (ours) reject(entry, receipt.why);
        break;
      case Receipt::kLater:
        if (result_.waiting++ == 0 && !receipt.why.empty()) result_.problems.push_back(receipt.why);
        break;
    }
  }

  void reject(const SpoolEntry& entry, const std::string& why) {
    if (!spool_.unchanged(entry)) return;
    spool_.quarantine(entry, why);
    result_.problems.push_back(
        fmt::format("moved {} to {}/rejected: {}", entry.name, spool_.path(), why));
  }

  const Spool& spool_;
  Destination destination_;
  std::vector<SpoolEntry> entries_;
  std::vector<v1::Report> reports_;
  size_t bytes_ = 0;
  Drained result_;
};

}  // namespace

Drained drain(const Spool& spool, Destination destination, const ReportSink& sink) {
  Pass pass(spool, destination);
  const std::vector<SpoolEntry> entries = spool.list();
  size_t unseen = entries.size();
  for (const SpoolEntry& entry : entries) {
    --unseen;
    if (pass.add(entry) && !pass.deliver(sink)) return pass.finish(unseen);
  }
  pass.deliver(sink);
  return pass.finish(0);
}

}  // namespace epitaph
