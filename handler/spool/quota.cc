#include "handler/spool/quota.h"

#include <fcntl.h>

#include <algorithm>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/losses.h"
#include "handler/spool/report_file.h"

namespace epitaph {
namespace {

constexpr const char* kCrowdedMark = ".crowded";
constexpr uint64_t kLossReportBytes = 4096;

int64_t ns_before_now(std::chrono::nanoseconds age) {
  return (std::chrono::system_clock::now().time_since_epoch() - age).count();
}

void remove_older(const Spool& spool, std::string_view suffix, std::chrono::nanoseconds age) {
  for (const SpoolEntry& entry : spool.list(suffix)) {
    if (entry.written_ns < ns_before_now(age)) unlinkat(spool.directory(), entry.name.c_str(), 0);
  }
}

}  // namespace

Result<> enforce_quota(const Spool& spool, const SpoolPolicy& policy) {
  remove_older(spool, ".partial", std::chrono::hours(1));
  remove_older(spool, ".loop", 2 * policy.loop_window);

  const auto lock = spool.lock_names();
  if (!lock) return lock.error();
  // Rejected files go first.
  std::vector<SpoolEntry> entries = spool.list(".report", "rejected");
  for (SpoolEntry& entry : entries) entry.name.insert(0, "rejected/");
  std::ranges::move(spool.list(), std::back_inserter(entries));
  std::erase_if(entries, [](const auto& entry) { return entry.name.starts_with("held-losses"); });

  uint64_t bytes = kLossReportBytes;
  for (const SpoolEntry& entry : entries) bytes += entry.disk_bytes;
  std::erase_if(entries, [&, oldest = ns_before_now(policy.max_age)](const SpoolEntry& entry) {
    const bool stays = bytes <= policy.max_bytes && entry.written_ns >= oldest;
    if (!stays) bytes -= entry.disk_bytes;
    return stays;
  });

  if (bytes > policy.max_bytes / 2) {
    const UniqueFd mark(openat(spool.directory(), kCrowdedMark, O_CREAT | O_CLOEXEC, 0600));
  } else {
    unlinkat(spool.directory(), kCrowdedMark, 0);
  }
  if (entries.empty()) return {};

  LossReport losses(spool, policy.outbound, Loss::kRemoved);
  for (const SpoolEntry& entry : entries) {
    if (const auto lost = read_report_file(entry.name, spool.directory())) losses.add(*lost);
  }
  if (auto written = losses.write(); !written) return written;
  for (const SpoolEntry& entry : entries) {
    unlinkat(spool.directory(), entry.name.c_str(), 0);
    unlinkat(spool.directory(), (entry.name + ".why").c_str(), 0);
  }
  return {};
}

bool is_crowded(const Spool& spool) {
  return faccessat(spool.directory(), kCrowdedMark, F_OK, 0) == 0;
}

}  // namespace epitaph
