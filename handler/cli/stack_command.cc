#include "handler/cli/stack_command.h"

#include <charconv>
#include <cstdio>

#include "epitaph/v1/report.pb.h"
#include "handler/capture/capture.h"
#include "handler/capture/facts.h"
#include "handler/live/live_process.h"
#include "handler/spool/report_file.h"
#include "handler/spool/spool.h"
#include "schema/redact/redact.h"
#include "schema/render/names.h"
#include "schema/render/render.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

using namespace std::chrono_literals;

constexpr auto kStopTime = 5s;
constexpr auto kUnwindTime = 20s;
constexpr auto kSymbolTime = 60s;

CaptureOptions capture_options(const StackOptions& options) {
  // A report that is only printed need not fit in an upload.
  CaptureOptions capture{.debug_file_lines = true, .debug_root = options.sysroot};
  if (!options.save) capture.stack_bytes = 512 << 20;
  return capture;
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
  Redactor redactor;
  Capture capture(process, report, redactor, capture_options(options));
  process.stop({}, Deadline::after(kStopTime));
  if (process.threads().empty()) return failure("process {} has ended", pid);
  capture.describe(std::nullopt);
  capture.unwind(Deadline::after(kUnwindTime));
  report.set_pause_us(process.release());
  capture.finish(Deadline::after(kSymbolTime));
  return {};
}

Result<> capture(const StackOptions& options, v1::Report& report) {
  const std::string_view target = trimmed(options.target);
  pid_t pid = 0;
  const auto [end, error] = std::from_chars(target.begin(), target.end(), pid);
  if (error != std::errc() || end != target.end() || pid <= 0) {
    return failure("there is no process {}", target);
  }
  return capture_process(pid, options, report);
}

Result<> save(const v1::Report& report, const StackOptions& options) {
  const auto spool = Spool::open(options.directory);
  if (!spool) return spool.error();
  const std::string name = report_file_name(report.id(), false);
  if (auto written = spool->write(name, encode_report_file(report)); !written) return written;
  fmt::print(stderr, "Saved as {}\n", for_terminal(spool->path() + "/" + name));
  return {};
}

Result<> run(const StackOptions& options) {
  v1::Report report;
  start_report(report);
  if (auto captured = capture(options, report); !captured) return captured;
  report.set_service(valid_utf8(options.service));
  report.set_release(valid_utf8(options.release));

  auto saved = options.save ? save(report, options) : Result<>();
  const Sink sink = stream_sink(stdout);
  auto written = options.json ? write_json(report, {}, sink)
                              : write_text(report, {}, {true, wants_colour(stdout)}, sink);
  return saved ? written : saved;
}

}  // namespace

int stack_command(const StackOptions& options) {
  const Result<> result = run(options);
  if (!result) fmt::print(stderr, "epitaph: {}\n", for_terminal(result.error().message));
  return result ? 0 : 1;
}

}  // namespace epitaph
