#include "handler/spool/watch_list.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <array>
#include <ctime>
#include <memory>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/filing.h"
#include "handler/spool/losses.h"
#include "handler/spool/report_file.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kLifeline = ".lifeline";
// A younger lifeline with no record may be one that a handler is about to lock.
constexpr auto kMakingTime = 1min;

using BootId = std::array<char, 36>;

struct Header {
  uint32_t version = 1;
  uint32_t certain = 0;
  int64_t start_tick = 0;
  BootId boot = {};
  uint32_t reserved = 0;
};

BootId boot_id() {
  BootId id = {};
  if (const auto text = read_file("/proc/sys/kernel/random/boot_id", 64)) {
    text->copy(id.data(), id.size());
  }
  return id;
}

bool is_our_host(const v1::Report& report) {
  utsname names = {};
  return uname(&names) == 0 && report.host().name() == names.nodename;
}

// NFS does not store the times of a FIFO.
bool keeps_sign_offs(const std::string& path) {
  struct statfs system = {};
  return statfs(path.c_str(), &system) == 0 && system.f_type != NFS_SUPER_MAGIC;
}

bool was_written(const UniqueFd& lifeline) {
  struct stat status = {};
  return fstat(lifeline.get(), &status) != 0 || status.st_mtime != 0;
}

Result<> count_unknown_end(const Spool& spool, const SpoolPolicy& policy,
                           const v1::Report& report) {
  const auto lock = spool.lock_names();
  if (!lock) return lock.error();
  LossReport losses(spool, policy.outbound, Loss::kUnknownEnd);
  losses.add(report);
  return losses.write();
}

}  // namespace

bool StaleEntry::ended() const {
  // The end of the file, or a sign-off. While a writer is silent, the read fails.
  char byte = 0;
  return read(lifeline.get(), &byte, 1) >= 0 || was_written(lifeline);
}

std::string WatchList::lifeline_path(const std::string& id) const {
  return fmt::format("{}/{}{}", path_, id, kLifeline);
}

std::string WatchList::record_path(const std::string& id) const {
  return fmt::format("{}/{}.record", path_, id);
}

Result<UniqueFd> WatchList::add(const std::string& id) const {
  mkdir(path_.c_str(), 0700);
  if (mkfifo(lifeline_path(id).c_str(), 0600) != 0) {
    return system_failure("cannot make a FIFO in {}", path_);
  }
  UniqueFd lifeline = open_lifeline(id);
  const std::array<timespec, 2> never = {};
  if (flock(lifeline.get(), LOCK_EX | LOCK_NB) == 0 &&
      futimens(lifeline.get(), never.data()) == 0) {
    return lifeline;
  }
  Error error = system_failure("cannot lock a FIFO in {}", path_);
  remove(id);
  return error;
}

// Open for reading too, so that a write never raises SIGPIPE.
UniqueFd WatchList::open_lifeline(const std::string& id) const {
  return UniqueFd(open(lifeline_path(id).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
}

Result<> WatchList::describe(const v1::Report& report, int64_t start_tick, bool certain) const {
  const Header header = {
      .certain = certain && keeps_sign_offs(path_), .start_tick = start_tick, .boot = boot_id()};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  report.AppendToString(&bytes);
  const std::string draft = draft_path(report.id());
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (file && write_all(file.get(), bytes) &&
      rename(draft.c_str(), record_path(report.id()).c_str()) == 0) {
    return {};
  }
  Error error = system_failure("cannot write to {}", path_);
  unlink(draft.c_str());
  return error;
}

void WatchList::remove(const std::string& id) const {
  unlink(draft_path(id).c_str());
  unlink(record_path(id).c_str());
  unlink(lifeline_path(id).c_str());
}

std::vector<StaleEntry> WatchList::claim_stale_entries() const {
  std::vector<StaleEntry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(path_.c_str()), closedir);
  while (const dirent* item = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = item->d_name;
    if (!name.ends_with(kLifeline)) continue;
    StaleEntry entry = {
        std::string(name.substr(0, name.size() - kLifeline.size())),
        UniqueFd(openat(dirfd(listing.get()), item->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC))};
    struct stat status = {};
    if (fstat(entry.lifeline.get(), &status) != 0) continue;
    const bool old = std::chrono::seconds(std::time(nullptr) - status.st_ctime) > kMakingTime;
    if ((old || access(record_path(entry.id).c_str(), F_OK) == 0) &&
        flock(entry.lifeline.get(), LOCK_EX | LOCK_NB) == 0) {
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

Result<> WatchList::recover(const StaleEntry& entry, const Spool& spool, const SpoolPolicy& policy,
                            bool (*lives)(pid_t, int64_t start_tick)) const {
  const auto bytes = read_file(record_path(entry.id), kMaxReportFileBytes);
  Header header;
  v1::Report report;
  const bool whole =
      bytes && bytes->copy(reinterpret_cast<char*>(&header), sizeof header) == sizeof header &&
      header.version == Header().version && report.ParseFromString(bytes->substr(sizeof header)) &&
      report.id() == entry.id;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const bool this_boot = header.boot == boot_id();
  // A lifeline shows no writer on any other host that shares the directory.
  if (whole && !this_boot && !is_our_host(report) &&
      now - report.time_us() * 1us < policy.max_age) {
    return {};
  }

  // A writer that is still there is in the middle of signing off.
  char byte = 0;
  const bool signed_off = read(entry.lifeline.get(), &byte, 1) != 0 || was_written(entry.lifeline);
  const bool filed =
      spool.find(report_file_name(entry.id, true)) || spool.find(report_file_name(entry.id, false));
  if (whole && !signed_off && !filed) {
    report.set_time_us(now / 1us);
    // A machine that went down may not have stored a sign-off.
    if (header.certain != 0 && this_boot && !lives(report.process().pid(), header.start_tick)) {
      if (const auto done = file_report(spool, policy, report); !done) return done.error();
    } else if (auto counted = count_unknown_end(spool, policy, report); !counted) {
      return counted;
    }
  }
  remove(entry.id);
  return {};
}

}  // namespace epitaph
