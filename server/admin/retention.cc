#include "server/admin/retention.h"

#include <algorithm>

#include "server/admin/transactions.h"

namespace epitaph {
namespace {

using Order = Reader::Order;

constexpr size_t kStep = 2000;

// Walks the reports that may expire, oldest first.
class Expiry {
 public:
  explicit Expiry(Retention retention)
      : max_bytes_(retention.max_bytes),
        too_old_us_(retention.max_age_us ? now_us() - retention.max_age_us : 0) {}

  bool is_done() const { return is_done_; }

  std::vector<int64_t> next_step(Reader& reader) {
    int64_t excess = 0;
    if (max_bytes_) excess = static_cast<int64_t>(reader.status().report_bytes - max_bytes_);
    const auto oldest =
        reader.reports(Filter::has_body() && Filter::newer_than(passed_), Order::kOldest, kStep);
    std::vector<int64_t> numbers;
    for (const ReportRecord& record : oldest) {
      if (record.time_us >= too_old_us_ && excess <= 0) break;
      passed_ = record.position();
      if (is_first_or_latest(reader, record)) continue;
      numbers.push_back(record.number);
      excess -= record.body_bytes;
    }
    // Bodies take more room than their size, or less, so the next step measures again.
    is_done_ = numbers.empty() && (oldest.empty() || passed_ != oldest.back().position());
    return numbers;
  }

 private:
  bool is_first_or_latest(Reader& reader, const ReportRecord& record) {
    const auto [entry, is_new] = kept_.try_emplace(record.group);
    for (const Order order : {Order::kOldest, Order::kNewest}) {
      if (!is_new) break;
      const auto end =
          reader.first_report(Filter::groups({record.group}) && Filter::has_body(), order);
      if (end) entry->second.push_back(end->number);
    }
    return std::ranges::count(entry->second, record.number) > 0;
  }

  uint64_t max_bytes_;
  int64_t too_old_us_;
  Position passed_{-1, 0};
  std::map<std::string, std::vector<int64_t>> kept_;
  bool is_done_ = false;
};

Status drop_debug_files(Store& store, uint64_t max_bytes, uint64_t& dropped) {
  std::vector<DebugFileRecord> files;
  Status status = reading(store, [&](Reader& reader) -> Status {
    files = reader.debug_files();
    return {};
  });
  std::ranges::sort(files, {}, &DebugFileRecord::used_us);
  uint64_t bytes = 0;
  for (const DebugFileRecord& file : files) bytes += file.bytes;
  for (size_t next = 0; status && bytes > max_bytes && next + 1 < files.size(); ++next) {
    status = freeing(store, [&](Writer& writer) -> Status {
      writer.remove_debug_file(files[next].build_id);
      return {};
    });
    bytes -= files[next].bytes;
    dropped += static_cast<bool>(status);
  }
  return status;
}

}  // namespace

Status apply_retention(Store& store, Retention retention, const std::stop_token& stop,
                       Dropped& dropped) {
  Status status;
  if (retention.max_debug_file_bytes) {
    status = drop_debug_files(store, retention.max_debug_file_bytes, dropped.debug_files);
  }
  for (Expiry expiry(retention); status && !expiry.is_done() && !stop.stop_requested();) {
    std::vector<int64_t> numbers;
    status = reading(store, [&](Reader& reader) -> Status {
      numbers = expiry.next_step(reader);
      return {};
    });
    if (status) status = free_reports(store, &Writer::expire_reports, numbers, dropped.reports);
  }
  return status;
}

Status forget_old_coverage(Store& store, const std::stop_token& stop) {
  const int64_t now = now_us();
  for (; !stop.stop_requested(); make_way()) {
    bool has_any = false;
    Status status = reading(store, [&](Reader& reader) -> Status {
      has_any = reader.has_outdated_coverage(now);
      return {};
    });
    if (!status || !has_any) return status;
    status = freeing(store, [&](Writer& writer) -> Status {
      writer.drop_outdated_coverage(now);
      return {};
    });
    if (!status) return status;
  }
  return {};
}

}  // namespace epitaph
