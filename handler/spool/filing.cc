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

namespace epitaph {
namespace {

// The depth at which a stack overflows differs from one crash to the next.
constexpr int kOverflowFrames = 48;

// Addresses, pids and times differ from one crash to the next. Small numbers tell bugs apart.
std::string without_long_numbers(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  std::string kept;
  for (size_t at = 0; (at = text.find_first_of(kDigits)) != text.npos;) {
    const size_t end = std::min(text.find_first_not_of("0123456789abcdefx", at), text.size());
    kept += text.substr(0, end - at < 3 ? end : at);
    text.remove_prefix(end);
  }
  return kept += text;
}

// It holds all that grouping can look at, so that a count never moves to another group.
std::string loop_key(const v1::Report& report) {
  const v1::Signal& signal = report.signal();
  const bool from_outside =
      signal.has_sender_pid() && signal.sender_pid() != report.process().pid();
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {}", report.service(), report.release(),
                  static_cast<int>(report.kind()), signal.number(), signal.stack_overflow(),
                  from_outside, report.exception_type(), without_long_numbers(report.message()));
  if (report.threads_size() > 0 && report.threads(0).has_stack()) {
    const auto& indexes = report.stacks(static_cast<int>(report.threads(0).stack())).frames();
    const int count = signal.stack_overflow() ? kOverflowFrames : indexes.size();
    for (int i = 0; i < std::min(indexes.size(), count); ++i) {
      const v1::Frame& frame = report.frames(static_cast<int>(indexes[i]));
      text += fmt::format(" {}:{}", frame.function(), frame.line());
      if (frame.has_module()) {
        const v1::Module& module = report.modules(static_cast<int>(frame.module()));
        text += fmt::format("{}+{}", module.build_id(), frame.address() - module.load_bias());
      }
    }
  }
  return fmt::format("{:016x}", std::hash<std::string>()(text));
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
