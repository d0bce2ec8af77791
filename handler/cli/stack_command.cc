#include "handler/cli/stack_command.h"

#include <fcntl.h>

#include <charconv>
#include <cstdio>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/cli/handler_options.h"
#include "handler/core/core_file.h"
#include "handler/gdb/debugger.h"
#include "handler/live/live_process.h"
#include "handler/process/log.h"
#include "handler/process/uploader.h"
#include "handler/spool/filing.h"
#include "handler/spool/quota.h"
#include "handler/spool/trim.h"
#include "handler/worker/labels.h"
#include "schema/redact/redact.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kStopTime = 5s;
constexpr auto kUnwindTime = 20s;
constexpr auto kSymbolTime = 60s;

void complete(Capture& capture, Subject subject, v1::Report& report) {
  capture.finish();
  symbolize(report, capture.symbols(Deadline::after(kSymbolTime)));
  Redactor().redact(report);
  // Those that this command was given come first.
  if (!variable("EPITAPH_SERVICE").empty()) subject.service = variable("EPITAPH_SERVICE");
  if (!variable("EPITAPH_RELEASE").empty()) subject.release = variable("EPITAPH_RELEASE");
  add_labels(subject, {}, report);
}

Result<> capture_process(pid_t pid, const StackOptions& options, v1::Report& report) {
  if (!options.exe.empty() || !options.sysroot.empty()) {
    return failure("--exe and --sysroot are for a core file; a process has its files with it");
  }
  auto opened = LiveProcess::open({.pid = pid});
  if (!opened && opened.error().system_code == EACCES) {
    return failure("{}. Run as root, or as its user where kernel.yama.ptrace_scope is 0",
                   opened.error().message);
  }
  if (!opened) return opened.error();
  LiveProcess& process = **opened;
  report.set_kind(v1::Report::SNAPSHOT);
  report.set_source(v1::Report::LIVE);
  process.stop({}, Deadline::after(kStopTime));
  if (process.threads().empty()) return failure("process {} has ended", pid);
  Capture capture(process, std::nullopt, Deadline::after(kUnwindTime), report,
                  {.memory = options.memory, .heap = options.memory});
  report.set_pause_us(process.release());
  complete(capture, subject_of(process), report);
  return {};
}

Result<Dump> read_dump(const StackOptions& options) {
  if (options.debugger) return read_from_debugger(UniqueFd(dup(STDIN_FILENO)));
  if (options.target == "-") {
    if (isatty(STDIN_FILENO)) return failure("standard input is a terminal, not a core file");
    return read_core(UniqueFd(dup(STDIN_FILENO)), "standard input");
  }
  UniqueFd file(open(options.target.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_failure("cannot open {}", options.target);
  return read_core(std::move(file), options.target);
}

Result<> capture_dump(const StackOptions& options, v1::Report& report) {
  auto dump = read_dump(options);
  if (!dump) return dump.error();
  std::optional<Fault> fault;
  if (dump->signal)
    fault = {.tid = dump->threads.front().tid, .signal = dump->signal, .dumped = true};
  report.set_kind(fault ? v1::Report::SIGNAL : v1::Report::SNAPSHOT);
  report.set_source(options.debugger ? v1::Report::LIVE : v1::Report::CORE);
  if (dump->time_us) report.set_time_us(dump->time_us);
  const auto target = open_dump(*std::move(dump), {options.exe, options.sysroot});
  if (!target) return target.error();

  Capture capture(**target, fault, Deadline::after(kUnwindTime), report,
                  {.sysroot = options.sysroot,
                   .local = false,
                   .memory = options.memory,
                   .heap = options.memory});
  complete(capture, subject_of(**target), report);
  return {};
}

// Digits alone are a pid; a core file of such a name is ./NAME.
Result<> capture(const StackOptions& options, v1::Report& report) {
  const std::string_view target = trimmed(options.target);
  if (target.empty() || target.find_first_not_of("0123456789") != target.npos) {
    return capture_dump(options, report);
  }
  pid_t pid = 0;
  std::from_chars(target.begin(), target.end(), pid);
  return pid > 0 ? capture_process(pid, options, report)
                 : failure("there is no process {}", target);
}

Result<> save(v1::Report& report, const HandlerSettings& settings) {
  const auto spool = Spool::open(settings.directory);
  if (!spool) return spool.error();
  trim_report(report);
  if (const auto filed = file_report(*spool, settings.spool, report); !filed) return filed.error();
  log_line("saved as report " + report.id());
  // One that does not arrive waits in the spool, and the uploader says why.
  if (settings.spool.outbound) upload_spool();
  return enforce_quota(*spool, settings.spool);
}

Result<> run(const StackOptions& options) {
  std::vector<std::string> problems;
  const HandlerSettings settings = read_settings(problems);
  if (options.save && !problems.empty()) return Error{problems.front()};
  v1::Report report;
  start_report(new_report_id(), report);
  if (auto captured = capture(options, report); !captured) return captured;

  auto saved = options.save ? save(report, settings) : Result<>();
  const Sink sink = stream_sink(stdout);
  auto written = options.json ? write_json(report, {}, sink)
                              : write_text(report, {}, {true, wants_colour(stdout)}, sink);
  return saved ? written : saved;
}

}  // namespace

int stack_command(const StackOptions& options) {
  const Result<> result = run(options);
  if (!result) log_line(result.error().message);
  return result ? 0 : 1;
}

}  // namespace epitaph
