#include "handler/cli/check_command.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

#include "epitaph/v1/report.pb.h"
#include "handler/cli/handler_options.h"
#include "handler/daemon/command.h"
#include "handler/daemon/listener.h"
#include "handler/daemon/run.h"
#include "handler/process/installation.h"
#include "handler/process/uploader.h"
#include "handler/spool/report_file.h"
#include "handler/spool/spool.h"
#include "schema/base/deadline.h"
#include "schema/base/files.h"
#include "schema/handoff/messages.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr const char* kService = "epitaph-check";

struct Outcome {
  int status = -1;
  std::string complaints;
};

// Runs `body` in a child, which exits with what it returns, and collects its stderr.
Outcome in_child(const std::function<int()>& body) {
  const UniqueFd errors(memfd_create("stderr", MFD_CLOEXEC));
  std::fflush(stdout);
  const pid_t pid = fork();
  if (pid == 0) {
    dup2(errors.get(), STDERR_FILENO);
    _exit(body());
  }
  Outcome outcome;
  if (pid > 0) waitpid(pid, &outcome.status, 0);
  lseek(errors.get(), 0, SEEK_SET);
  if (const auto text = read_all(errors.get(), 1 << 16)) {
    outcome.complaints = trimmed(*text).substr(text->starts_with("epitaph: ") ? 9 : 0);
  }
  return outcome;
}

// A static handler cannot be given the client, so the archive has a program that links it.
std::string program_to_crash() {
  return getauxval(AT_BASE) != 0 ? own_program() : sibling_program("../libexec/test-crash");
}

// With `settings` under a handler of its own, and without them as the sidecar's client.
Result<> crash_a_copy(const HandlerSettings* settings) {
  const Outcome outcome = in_child([&] {
    std::string words[] = {program_to_crash(), "check", "--crash"};
    char* const arguments[] = {words[0].data(), words[1].data(), words[2].data(), nullptr};
    setenv("EPITAPH_SERVICE", kService, 1);
    if (settings != nullptr) end_like(run_command(*settings, arguments));
    unsetenv(handoff::kRunVariable);
    unsetenv(handoff::kOriginVariable);
    if (preload_client()) execv(arguments[0], arguments);
    return 1;
  });
  if (!outcome.complaints.empty()) return Error{outcome.complaints};
  if (WIFSIGNALED(outcome.status) && WTERMSIG(outcome.status) == SIGSEGV) return {};
  return failure("it did not end by SIGSEGV, but with the wait status {:#x}", outcome.status);
}

Result<std::string> judge(const v1::Report& report) {
  if (report.missing_size() > 0) {
    return failure("the report lacks {}: {}", report.missing(0).what(), report.missing(0).why());
  }
  const auto whole = std::ranges::count_if(report.threads(), [&](const v1::Thread& thread) {
    return thread.has_stack() &&
           report.stacks(static_cast<int>(thread.stack())).end() == v1::Stack::COMPLETE;
  });
  if (whole != 2) return failure("{} of its 2 threads were unwound to the end", whole);
  return fmt::format("report {} has the stacks of both threads", report.id());
}

std::optional<v1::Report> find_report(const Spool& spool, int64_t since_us) {
  for (const SpoolEntry& entry : spool.list()) {
    if (entry.written_ns / 1000 < since_us - 1'000'000) continue;
    auto report = read_report_file(entry.name, spool.directory());
    if (report && report->service() == kService && report->time_us() >= since_us) return *report;
  }
  return std::nullopt;
}

class Check {
 public:
  explicit Check(HandlerSettings settings) : settings_(std::move(settings)) {}

  bool passes() {
    if (!step("client library", client_library(), "Install it with this program.")) return false;
    const std::string socket = variable("EPITAPH_SOCKET");
    if (!socket.empty()) {
      return step("sidecar", reach(socket),
                  "Start `epitaph serve --socket PATH`, and share the socket's directory.") &&
             step("test crash", crash_into_sidecar(), "The sidecar's log may say more.");
    }
    const bool passed =
        step("state directory", make_scratch(),
             "Set EPITAPH_DIR to a directory that this user may write to.") &&
        step("test crash", crash_here(),
             "If ptrace was refused, look at seccomp and kernel.yama.ptrace_scope.") &&
        step("server", upload(),
             "Look at EPITAPH_SERVER, EPITAPH_TOKEN or EPITAPH_TOKEN_FILE, and EPITAPH_TLS_CA.");
    std::error_code ignored;
    if (!scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
    return passed;
  }

 private:
  static bool step(const char* name, const Result<std::string>& result, const char* advice) {
    fmt::print("{:6}  {:16} {}\n", result ? "ok" : "FAILED", name,
               for_terminal(result ? *result : result.error().message));
    if (!result) fmt::print("{:24} {}\n", "", advice);
    return static_cast<bool>(result);
  }

  static Result<std::string> reach(const std::string& socket) {
    const auto connection = connect_to(socket);
    if (!connection) return connection.error();
    return socket;
  }

  Result<std::string> crash_into_sidecar() const {
    const int64_t start_us = std::chrono::system_clock::now().time_since_epoch() / 1us;
    if (const auto crashed = crash_a_copy(nullptr); !crashed) return crashed.error();
    const auto spool = Spool::open(settings_.directory);
    for (const Deadline deadline = Deadline::after(2s); spool && !deadline.passed();) {
      if (const auto report = find_report(*spool, start_us)) return judge(*report);
      std::this_thread::sleep_for(2ms);
    }
    return fmt::format(
        "handed over, but its report is not in {}; to see it, run `crashctl list service:{}` with "
        "the sidecar's directory or server",
        settings_.directory, kService);
  }

  // The test's report stays apart from the real ones, but on their file system.
  Result<std::string> make_scratch() {
    const auto spool = Spool::open(settings_.directory);
    if (!spool) return spool.error();
    std::string path = spool->path() + "/.check-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) return system_failure("cannot write to {}", spool->path());
    scratch_ = path;
    return fmt::format("{}, with {} reports waiting and {} rejected", settings_.directory,
                       spool->list().size(), spool->list(".report", "rejected").size());
  }

  Result<std::string> crash_here() const {
    const HandlerSettings settings = {.directory = scratch_, .release = settings_.release};
    if (const auto crashed = crash_a_copy(&settings); !crashed) return crashed.error();
    const auto spool = Spool::open(scratch_);
    const auto report = spool ? find_report(*spool, 0) : std::nullopt;
    return report ? judge(*report) : failure("it left no report");
  }

  Result<std::string> upload() const {
    if (!settings_.spool.outbound) return std::string("none is named, so crashctl reads the spool");
    const Outcome outcome = in_child([&] {
      setenv("EPITAPH_DIR", scratch_.c_str(), 1);
      return upload_spool() ? 0 : 1;
    });
    if (outcome.status != 0) return Error{outcome.complaints};
    return fmt::format("{} has stored the report, as the service {}", variable("EPITAPH_SERVER"),
                       kService);
  }

  HandlerSettings settings_;
  std::string scratch_;
};

}  // namespace

int check_command(const HandlerSettings& settings) { return Check(settings).passes() ? 0 : 1; }

}  // namespace epitaph
