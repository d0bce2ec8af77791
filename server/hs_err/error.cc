#include <fmt/core.h>

#include <algorithm>

#include "schema/text/text.h"
#include "server/hs_err/pattern.h"
#include "server/hs_err/sections.h"

namespace epitaph::hs_err {
namespace {

// The lines that follow one of the header's, up to a blank one or a label.
std::string paragraph_after(Log::Lines header, Log::Lines::iterator line) {
  std::string text;
  for (++line; line != header.end() && !line->empty(); ++line) {
    if (line->starts_with("Possible reasons") || line->starts_with("JRE version") ||
        line->starts_with("An error report file") || line->find(", pid=") != std::string::npos) {
      break;
    }
    text += (text.empty() ? "" : "\n") + valid_utf8(*line);
  }
  return text;
}

void read_siginfo(const Log& log, v1::Signal& signal) {
  static const Pattern code(R"(si_code[:=] ?(-?\d+)(?: \((\w+)\))?)");
  static const Pattern address(
      R"((?:si_addr[:=] ?|(?:reading|writing|violation at) address )0x([0-9a-fA-F]+))");
  static const Pattern sender(
      R"((?:si_pid[:=]|sent from pid:) ?(\d+)(?:, si_uid[:=] ?| \(uid: )(\d+))");
  const std::string_view line = log.value("siginfo:");
  int32_t number = 0;
  std::string name;
  const bool has_code = code.find(line, &number, &name);
  signal.set_code(number);
  if (name != "unknown") signal.set_code_name(name);
  uint64_t fault = 0;
  uint32_t uid = 0;
  if (sender.find(line, &number, &uid)) {
    signal.set_sender_pid(number);
    signal.set_sender_uid(uid);
  } else if ((!has_code || signal.code() > 0) && address.find(line, RE2::Hex(&fault))) {
    signal.set_fault_address(fault);
  }
}

// The fault is at the low end of the thread's stack, and so is the stack pointer.
bool overflowed(const Log& log, const v1::Signal& signal) {
  constexpr uint64_t kNear = uint64_t{128} * 1024;
  constexpr uint64_t kFarthest = 64 << 20;
  static const Pattern bounds(R"(^\[0x([0-9a-f]+),0x[0-9a-f]+\],\s+sp=0x([0-9a-f]+))");
  if (signal.name() == "EXCEPTION_STACK_OVERFLOW") return true;
  uint64_t low = 0;
  uint64_t sp = 0;
  const auto near_low = [&](uint64_t address) { return address - low + kNear < 2 * kNear; };
  if (signal.name() != "SIGSEGV" || !signal.has_fault_address() ||
      !bounds.find(log.value("Stack:"), RE2::Hex(&low), RE2::Hex(&sp)) || low <= kNear) {
    return false;
  }
  // A stack that has got past its guard pages grows on, until a probe below it meets another's.
  const bool ran_past = low - sp < kFarthest && sp - signal.fault_address() < kNear;
  return ran_past || (near_low(sp) && near_low(signal.fault_address()));
}

}  // namespace

std::optional<ErrorSite> read_error(const Log& log, v1::Report& report) {
  static const Pattern error(R"(^(\w[\w ]*?) \((.*?)\)(?: at pc=|, pid=))");
  static const Pattern pc(R"( at pc=0x([0-9a-fA-F]+))");
  static const Pattern pid(R"(, pid=(\d+))");
  static const Pattern tid(R"(, tid=(\d+)$)");
  static const Pattern integer(R"(^0x([0-9a-fA-F]+)$)");
  const Log::Lines header = log.header();
  std::string name;
  std::string detail;
  const auto line =
      std::ranges::find_if(header, [&](auto each) { return error.find(each, &name, &detail); });
  const auto starts = [](std::string_view start) {
    return [start](std::string_view each) { return each.starts_with(start); };
  };
  const auto no_memory = std::ranges::find_if(header, starts("There is insufficient memory"));
  if (line == header.end() && no_memory == header.end()) return std::nullopt;

  ErrorSite site;
  if (line != header.end()) {
    if (int32_t number = 0; pid.find(*line, &number)) report.mutable_process()->set_pid(number);
    if (uint64_t address = 0; pc.find(*line, RE2::Hex(&address))) site.pc = address;
    // Up to JDK 8 this is a pthread_t on Linux, which is no use and does not fit.
    if (!tid.find(*line, &site.tid)) site.tid = 0;
  }
  const auto frame = std::ranges::find_if(header, starts("Problematic frame:"));
  if (header.end() - frame > 1) site.frame = frame[1];

  if (no_memory != header.end() || name == "Out of Memory Error") {
    report.set_kind(v1::Report::NATIVE_OOM);
    if (no_memory != header.end()) report.set_message(paragraph_after(header, no_memory));
  } else if (name.starts_with("SIG") || name.starts_with("EXCEPTION_")) {
    report.set_kind(v1::Report::SIGNAL);
    v1::Signal& signal = *report.mutable_signal();
    signal.set_name(name);
    if (uint32_t number = 0; integer.find(detail, RE2::Hex(&number))) signal.set_number(number);
    read_siginfo(log, signal);
    signal.set_stack_overflow(overflowed(log, signal));
    return site;
  } else {
    const std::string message = paragraph_after(header, line);
    const bool java_heap = message.find("OutOfMemory encountered") != std::string::npos;
    report.set_kind(java_heap ? v1::Report::JAVA_OOM : v1::Report::INTERNAL_ERROR);
    // As a live capture words it.
    const auto place = fmt::format("{} ({})", name, valid_utf8(detail));
    report.set_message(message.empty() ? place : place + ": " + message);
  }
  site.pc.reset();
  return site;
}

}  // namespace epitaph::hs_err
