#include "handler/spool/filing.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/random.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <tuple>

#include "epitaph/v1/report.pb.h"
#include "handler/spool/quota.h"
#include "handler/spool/report_file.h"
#include "handler/spool/watch_list.h"
#include "schema/signature/crash_site.h"

namespace epitaph {
namespace {

// Finer than any group, so that a count never moves to another.
std::string loop_key(const v1::Report& report) {
  return fmt::format("{:016x}", std::hash<std::string>()(fingerprint(report) + report.release()));
}

// A locked .KEY.loop file. It only decides what is sampled, so it need not be durable.
class LoopRecord {
 public:
  LoopRecord(const Spool& spool, const std::string& key)
      : file_(openat(spool.directory(), fmt::format(".{}.loop", key).c_str(),
                     O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    TEMP_FAILURE_RETRY(flock(file_.get(), LOCK_EX));
    if (pread(file_.get(), &state_, sizeof state_, 0) != sizeof state_ ||
        state_.version != State().version) {
      state_ = {};
    }
  }

  // Returns whether the crash is past the limit.
  bool count(const std::string& id, uint32_t limit, std::chrono::seconds window) {
    const int64_t now = std::time(nullptr);
    if (std::abs(now - state_.window_start) >= window.count()) {
      state_.window_start = now;
      state_.crashes = 0;
    }
    const bool past = state_.crashes >= limit;
    if (past) {
      id.copy(state_.held_id.data(), state_.held_id.size());
    } else {
      ++state_.crashes;
    }
    std::ignore = pwrite(file_.get(), &state_, sizeof state_, 0);
    return past;
  }

  bool last_held(const std::string& id) const {
    return id == std::string_view(state_.held_id.data(), state_.held_id.size());
  }

  void unlock() { file_.reset(); }

 private:
  struct State {
    uint32_t version = 1;
    uint32_t crashes = 0;
    int64_t window_start = 0;
    std::array<char, 32> held_id = {};
  };

  UniqueFd file_;
  State state_;
};

}  // namespace

std::string new_report_id() {
  std::array<uint64_t, 2> random = {};
  std::ignore = TEMP_FAILURE_RETRY(getrandom(random.data(), sizeof random, 0));
  return fmt::format("{:016x}{:016x}", random[0], random[1]);
}

Result<Filed> file_report(const Spool& spool, const SpoolPolicy& policy, v1::Report& report) {
  const std::string key = loop_key(report);
  LoopRecord loop(spool, key);
  if (!loop.count(report.id(), is_crowded(spool) ? 1 : policy.loop_limit, policy.loop_window)) {
    loop.unlock();
    auto written =
        spool.write(report_file_name(report.id(), policy.outbound), encode_report_file(report));
    if (!written) return written.error();
    WatchList(spool).remove(report.id());
    return Filed{};
  }

  const auto lock = spool.lock_names();
  if (!lock) return lock.error();
  const std::string name = report_file_name("held-" + key, policy.outbound);
  if (const auto previous = read_report_file(name, spool.directory())) {
    report.set_suppressed(previous->suppressed() + 1);
  }
  if (auto written = spool.write(name, encode_report_file(report)); !written) {
    report.clear_suppressed();
    return written.error();
  }
  WatchList(spool).remove(report.id());
  return Filed{key};
}

Result<> amend_report(const Spool& spool, const SpoolPolicy& policy, const Filed& filed,
                      const v1::Report& report) {
  const std::string bytes = encode_report_file(report);
  const std::string name = report_file_name(report.id(), policy.outbound);
  if (filed.loop.empty()) {
    const auto lock = spool.lock_names();
    return spool.write(name, bytes);
  }

  const LoopRecord loop(spool, filed.loop);
  const auto lock = spool.lock_names();
  if (!loop.last_held(report.id())) return {};
  const std::string held = report_file_name("held-" + filed.loop, policy.outbound);
  return spool.write(spool.find(held) ? held : name, bytes);
}

}  // namespace epitaph
