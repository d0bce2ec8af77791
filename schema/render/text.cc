#include "schema/text/text.h"

#include <fmt/format.h>

#include <utility>

#include "schema/render/access.h"
#include "schema/render/endings.h"
#include "schema/render/freed_by.h"
#include "schema/render/memory.h"
#include "schema/render/names.h"
#include "schema/render/page.h"
#include "schema/render/render.h"
#include "schema/render/thread_printer.h"

namespace epitaph {
namespace {

using Style = Page::Style;

// The parts that are not empty.
std::string joined(std::initializer_list<std::string> parts, std::string_view separator = ", ") {
  std::string out;
  for (const std::string& part : parts) {
    if (!out.empty() && !part.empty()) out += separator;
    out += part;
  }
  return out;
}

// Empty when the value is.
std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} {}", label, value);
}

std::string sized(std::string_view label, uint64_t bytes) {
  return bytes ? labelled(label, byte_size(bytes)) : "";
}

std::string signal_text(const v1::Signal& signal, int32_t pid) {
  std::string text = signal.name();
  if (!signal.code_name().empty()) text += fmt::format(" ({})", signal.code_name());
  if (signal.has_fault_address()) text += fmt::format(" at address {:#x}", signal.fault_address());
  if (signal.has_fault_mapping()) {
    const v1::Mapping& mapping = signal.fault_mapping();
    text +=
        fmt::format(", in {} ({})", mapping.path().empty() ? "anonymous memory" : mapping.path(),
                    mapping.permissions());
  }
  if (!signal.has_sender_pid()) return text;
  if (signal.sender_pid() == pid) return text + ", raised by the process itself";
  text += fmt::format(", sent by pid {}", signal.sender_pid());
  if (signal.has_sender_uid()) text += fmt::format(" (uid {})", signal.sender_uid());
  return text;
}

std::string time_text(const v1::Report& report) {
  if (report.time_us() == 0) return "";
  const std::string time = rfc3339(report.time_us());
  std::string text = fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 8));
  const int64_t start = report.process().start_time_us();
  if (start > 0 && start <= report.time_us()) {
    text +=
        fmt::format(", {} after start", duration_text(seconds_between(start, report.time_us())));
  }
  return text;
}

void print_fact(Page& page, std::string_view name, const std::string& value) {
  if (value.empty()) return;
  page.line(page.styled(Style::kFaint, fmt::format("  {:<13}", name)) + page.plain(value));
}

void print_facts(Page& page, const v1::Report& report, const Triage& triage) {
  const auto fact = [&](std::string_view name, const std::string& value) {
    print_fact(page, name, value);
  };
  const v1::Process& process = report.process();
  const v1::Host& host = report.host();
  const v1::Jvm& jvm = report.jvm();
  const v1::MemoryUse& memory = report.memory();

  fact("Hang", hang_text(report.hang()));
  if (!report.has_hang()) fact("Signal", signal_text(report.signal(), process.pid()));
  fact("Instruction", report.signal().instruction());
  fact("Access", access_text(report.signal()));
  for (const v1::Signal& later : report.later_signals()) {
    fact("Then", fmt::format("{} on thread {}", signal_text(later, process.pid()), later.tid()));
  }
  if (report.exceptions().empty()) fact("Exception", report.exception_type());
  // An exception is printed whole, below.
  std::string_view message = report.exceptions().empty() ? trimmed(report.message()) : "";
  for (const char* name = "Message"; !message.empty(); name = "")
    fact(name, std::string(take_line(message)));
  fact("Service", joined({report.service(), labelled("release", report.release())}));
  fact("Time", time_text(report));
  fact("Told to stop", stop_text(report));
  fact("Ended", hang_end_text(report));
  fact("Process",
       joined({process.pid() ? fmt::format("pid {}", process.pid()) : "", process.executable(),
               process.has_exit_code() ? fmt::format("exit status {}", process.exit_code()) : ""}));
  fact("Host", joined({host.name(), host.os(), host.arch()}));
  const v1::Pod& pod = host.pod();
  fact("Pod", joined({pod.name(), pod.namespace_().empty() ? "" : "namespace " + pod.namespace_(),
                      pod.node().empty() ? "" : "node " + pod.node()}));
  fact("JVM", joined({joined({jvm.name(), jvm.version()}, " "), jvm.collector(),
                      sized("heap limit", jvm.max_heap_bytes())}));
  fact("Memory", joined({sized("resident", memory.resident_bytes()),
                         sized("cgroup usage", memory.cgroup_usage_bytes()),
                         sized("peak", memory.cgroup_peak_bytes()),
                         sized("limit", memory.cgroup_limit_bytes()),
                         sized("host", memory.host_total_bytes())}));
  fact("Heap dump", jvm.heap_dump());
  fact("Recording", jvm.flight_recording());
  if (report.stacks_time_us() != 0) {
    fact("Stacks",
         fmt::format("taken {} before the death",
                     duration_text(seconds_between(report.stacks_time_us(), report.time_us()))));
  }
  if (report.suppressed() != 0) {
    fact("Crash loop",
         fmt::format("{} more like this were counted but not kept", report.suppressed()));
  }
  fact("Report", joined({report.id(), labelled("group", triage.group),
                         report.source() == v1::Report::HS_ERR ? "imported from hs_err" : "",
                         report.source() == v1::Report::CORE ? "read from a core file" : ""}));
  fact("Grouped by", fmt::format("{}", fmt::join(triage.signature, " < ")));
}

void print_cause(Page& page, const LikelyCause& cause, const std::string& lead) {
  page.heading("Likely cause: " + cause.summary);
  for (const std::string& evidence : cause.evidence) {
    if (evidence != lead) page.line("  - " + page.plain(evidence));
  }
  if (!cause.next_step.empty()) page.line("  Next step: " + page.plain(cause.next_step));
}

void print_registers(Page& page, const v1::Thread& thread) {
  constexpr int kColumns = 4;
  if (thread.registers().empty()) return;
  page.heading("Registers");
  std::string line;
  for (int count = 0; const v1::Register& each : thread.registers()) {
    line += page.styled(Style::kFaint, fmt::format(" {:>6} ", each.name()));
    line += fmt::format("{:016x}", each.value());
    ++count;
    if (count % kColumns == 0 || count == thread.registers_size())
      page.line(std::exchange(line, ""));
  }
  print_pointees(page, thread);
}

void print_hex_dump(Page& page, std::string_view bytes) {
  constexpr size_t kRow = 16;
  for (size_t offset = 0; offset < bytes.size(); offset += kRow) {
    std::string digits;
    std::string letters;
    for (const unsigned char byte : bytes.substr(offset, kRow)) {
      digits += fmt::format("{}{:02x} ", letters.size() == kRow / 2 ? " " : "", byte);
      letters += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    }
    page.line(fmt::format("  {:08x}  {:<49} |{}|", offset, digits, letters));
  }
}

std::string truncation(const Page& page, bool truncated) {
  return truncated ? page.styled(Style::kWarning, " (truncated)") : "";
}

void print_blob(Page& page, const v1::Blob& blob) {
  page.line();
  page.line(page.styled(Style::kBold, fmt::format("Blob \"{}\"", blob.name())) +
            page.styled(Style::kFaint, "  " + byte_size(blob.data().size())) +
            truncation(page, blob.truncated()) +
            page.styled(Style::kWarning, labelled("  its callback failed:", blob.failure())));
  if (is_text(blob.data())) {
    page.block(blob.data(), "  ");
  } else {
    print_hex_dump(page, blob.data());
  }
}

void print_annotations(Page& page, const v1::Report& report) {
  bool first = true;
  const auto print = [&](const v1::Annotation& annotation, const std::string& scope) {
    if (std::exchange(first, false)) page.heading("Annotations");
    page.line("  " + page.plain(annotation.key() + " = " + annotation.value()) +
              truncation(page, annotation.truncated()) + page.styled(Style::kFaint, scope));
  };
  for (const v1::Annotation& annotation : report.annotations()) print(annotation, "");
  for (const v1::Thread& thread : report.threads()) {
    for (const v1::Annotation& annotation : thread.annotations()) {
      print(annotation, fmt::format("  [thread {}]", thread.tid()));
    }
  }
}

void print_breadcrumbs(Page& page, const v1::Report& report) {
  if (report.breadcrumbs().empty()) return;
  page.heading("Breadcrumbs");
  for (const v1::Breadcrumb& breadcrumb : report.breadcrumbs()) {
    const double before = seconds_between(report.time_us(), breadcrumb.time_us());
    const auto thread = breadcrumb.tid() ? fmt::format("  [thread {}]", breadcrumb.tid()) : "";
    page.line(page.styled(Style::kFaint, fmt::format("  {:>+10.3f} s  ", before)) +
              page.plain(breadcrumb.text()) + truncation(page, breadcrumb.truncated()) +
              page.styled(Style::kFaint, thread));
  }
}

void print_for_vendor(Page& page, const v1::Report& report) {
  const v1::Host& host = report.host();
  if (!host.kernel().empty() || !host.cpu().empty()) page.heading("System");
  print_fact(page, "Kernel", host.kernel());
  print_fact(page, "CPU", host.cpu());
  if (!report.jvm().options().empty()) page.heading("JVM options");
  for (const std::string& option : report.jvm().options()) page.line("  " + page.plain(option));
  if (!report.modules().empty()) page.heading("Modules, with their build ids");
  for (const v1::Module& module : report.modules()) {
    page.line(page.plain(fmt::format("  {:012x}  {:<40}  {}{}", module.start(),
                                     module.build_id().empty() ? "-" : module.build_id(),
                                     module.path(), module.deleted() ? " (deleted)" : "")));
  }
}

void print_closing(Page& page, const v1::Report& report) {
  if (!report.attachments().empty()) page.heading("Attachments (--attachment NAME prints one)");
  for (const v1::Attachment& attachment : report.attachments()) {
    page.line("  " + page.plain(attachment.name()) + "  " + byte_size(attachment.data().size()) +
              truncation(page, attachment.truncated()));
  }
  if (!report.missing().empty()) page.heading("Missing");
  for (const v1::Missing& missing : report.missing()) {
    page.line("  " + page.plain(joined({missing.what(), missing.why()}, ": ")));
  }
}

}  // namespace

Result<> write_text(const v1::Report& report, const Triage& triage, TextOptions options,
                    const Sink& sink) {
  if (auto checked = check_report(report); !checked) return checked;
  BufferedSink output(sink);
  Page page(output, options.colour);
  ThreadPrinter threads(report, page, !options.all_threads);
  const v1::Thread* crashed = crashed_thread(report);

  page.line(page.styled(report.kind() == v1::Report::SNAPSHOT ? Style::kBold : Style::kAlarm,
                        triage.title.empty() ? report_title(report) : triage.title));
  const std::string lead = freed_by_text(report);
  if (!lead.empty()) page.line(page.styled(Style::kBold, lead));
  print_facts(page, report, triage);
  threads.print_exceptions();
  threads.print_deadlocks();
  if (triage.cause) print_cause(page, *triage.cause, lead);
  // Memory comes first where it may be to blame.
  const bool was_stopping = report.kind() == v1::Report::KILLED && report.stop_time_us() != 0;
  if (!was_stopping) print_memory(page, report);
  if (crashed) threads.print_crashed(*crashed);
  if (was_stopping) print_memory(page, report);
  threads.print_freed_by();
  for (const v1::Blob& blob : report.blobs()) print_blob(page, blob);
  print_annotations(page, report);
  print_breadcrumbs(page, report);
  if (crashed && report.kind() != v1::Report::SNAPSHOT &&
      (report.kind() < v1::Report::EXIT || (report.has_signal() && !report.has_hang())))
    print_registers(page, *crashed);
  threads.print_others(crashed, options.all_threads || (!crashed && report.stacks_time_us() == 0 &&
                                                        !report.has_hang()));
  if (options.for_vendor) print_for_vendor(page, report);
  print_closing(page, report);
  return output.finish();
}

}  // namespace epitaph
