// epitaph-upload sends the spool to the server. The handler starts it, and it takes its settings
// from the environment. It is a program of its own because gRPC is slow to load and cannot fork.
#include <unistd.h>

#include <algorithm>
#include <random>
#include <string_view>
#include <thread>

#include "epitaph/v1/report.pb.h"
#include "handler/process/log.h"
#include "handler/process/uploader.h"
#include "handler/spool/report_file.h"
#include "handler/spool/state_directory.h"
#include "handler/upload/heartbeat.h"
#include "handler/upload/sender.h"
#include "schema/base/deadline.h"
#include "schema/base/files.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds kCallTimeout = 20s;
// Leaves a single attempt the time to say why it failed.
constexpr milliseconds kAttemptCallTimeout = kUploadAttemptSeconds * 900ms;
constexpr milliseconds kFirstBackoff = 250ms;
constexpr milliseconds kLastBackoff = 30s;
// How often a crash loop's latest report and count are sent.
constexpr auto kHeldInterval = 5s;
constexpr auto kGiveUpAfter = 1h;

struct Attempt {
  Drained drained;
  milliseconds pushback{};
};

// Each attempt connects anew, so gRPC's own reconnection backoff never adds to ours.
Attempt attempt(const Spool& spool, Destination destination, milliseconds timeout) {
  auto sender = Sender::open(ChannelSettings::from_environment(), timeout);
  if (!sender) return {{.waiting = 1, .problems = {sender.error().message}}};
  const auto turn = spool.lock("sending");
  Drained drained = drain(spool, destination, [&](auto& batch) { return sender->send(batch); });
  return {std::move(drained), sender->pushback()};
}

int upload_once(const Spool& spool) {
  const Drained drained = attempt(spool, Destination::kServer, kAttemptCallTimeout).drained;
  std::ranges::for_each(drained.problems, log_line);
  return drained.problems.empty() && drained.waiting == 0 ? 0 : 1;
}

int upload_input() {
  const auto bytes = read_all(STDIN_FILENO, kMaxReportFileBytes);
  auto report = bytes ? decode_report_file(*bytes) : bytes.error();
  auto sender = Sender::open(ChannelSettings::from_environment(), kAttemptCallTimeout);
  if (!report || !sender) {
    log_line(report ? sender.error().message : report.error().message);
    return 1;
  }
  std::vector<v1::Report> batch = {std::move(*report)};
  std::vector<Receipt> receipts = sender->send(batch);
  receipts.resize(1);
  if (receipts[0].verdict == Receipt::kStored) return 0;
  log_line(receipts[0].why);
  return 1;
}

milliseconds jittered(milliseconds wait) {
  std::random_device random;
  return milliseconds(std::uniform_int_distribution(wait.count() / 2, wait.count())(random));
}

// Any number of uploaders may make a first attempt. One of them stays for the later ones.
int upload_until_empty(const Spool& spool) {
  const Deadline give_up = Deadline::after(kGiveUpAfter);
  Deadline held_due = Deadline::after(kHeldInterval);
  milliseconds backoff = kFirstBackoff;
  std::vector<std::string> logged;
  UniqueFd staying;
  while (!give_up.passed()) {
    const bool with_held = held_due.passed();
    if (with_held) held_due = Deadline::after(kHeldInterval);
    auto [drained, pushback] = attempt(
        spool, with_held ? Destination::kServer : Destination::kServerWithoutHeld, kCallTimeout);
    if (drained.problems != logged) std::ranges::for_each(drained.problems, log_line);
    logged = std::move(drained.problems);

    // Unlock before looking, or a report that came just now would be left to us as we leave.
    staying.reset();
    if (spool.list().empty()) return 0;
    if (drained.waiting == 0 && drained.stored > 0) {
      backoff = kFirstBackoff;
      continue;
    }
    auto lock = spool.lock("retrying", false);
    if (!lock) return 0;
    staying = std::move(*lock);
    std::this_thread::sleep_for(pushback + jittered(backoff));
    if (!logged.empty()) backoff = std::min(2 * backoff, kLastBackoff);
  }
  return kUploaderGaveUp;
}

int upload(std::string_view mode, bool detached) {
  if (!mode.empty()) alarm(kUploadAttemptSeconds);
  if (mode == "--stdin") return upload_input();
  const std::string directory = default_state_directory();
  if (detached) log_to_file(directory);
  if (mode == "--heartbeat") {
    const Result<> sent = send_heartbeat(STDIN_FILENO, directory, kAttemptCallTimeout);
    if (!sent) log_line(sent.error().message);
    return sent ? 0 : 1;
  }
  const auto spool = Spool::open(directory);
  if (!spool) {
    log_line(spool.error().message);
    return 1;
  }
  if (mode == "--once") return upload_once(*spool);
  return upload_until_empty(*spool);
}

}  // namespace
}  // namespace epitaph

int main(int argc, char** argv) {
  const bool detached = argc > 1 && std::string_view(argv[argc - 1]) == "--detached";
  const int words = argc - 1 - detached;
  const std::string_view mode = words == 1 ? argv[1] : "";
  if (words > 0 && mode != "--once" && mode != "--stdin" && mode != "--heartbeat") {
    fmt::print(
        stderr,
        "Sends the reports in EPITAPH_DIR to EPITAPH_SERVER, and retries until none is left.\n"
        "Usage: epitaph-upload [--once | --stdin | --heartbeat] [--detached]\n"
        "  --once       make one attempt of at most {} seconds\n"
        "  --stdin      the same, for the one report file on standard input\n"
        "  --heartbeat  the same, for a handler's heartbeat on standard input\n"
        "  --detached   log to EPITAPH_DIR/handler.log\n",
        epitaph::kUploadAttemptSeconds);
    return mode == "--help" ? 0 : 2;
  }
  // gRPC takes long to shut down, and nothing is buffered.
  _exit(epitaph::upload(mode, detached));
}
