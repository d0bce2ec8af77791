#include "handler/region/vm_message.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "epitaph/v1/report.pb.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr std::array<std::string_view, 3> kAfterMessage = {
    "JRE version:", "Possible reasons:", "An error report file"};
constexpr std::string_view kNativeOom = "There is insufficient memory";

// The lines between the banner and the JRE's version, without their "#".
std::string message_of(std::string_view printed) {
  std::string message;
  while (!printed.empty()) {
    std::string_view line = take_line(printed);
    if (line.starts_with('#')) line.remove_prefix(1);
    line = trimmed(line);
    if (std::ranges::any_of(kAfterMessage, [&](auto start) { return line.starts_with(start); })) {
      break;
    }
    if (line.empty() || line.starts_with("A fatal error has been") ||
        line.starts_with(kNativeOom)) {
      continue;
    }
    // The pid and tid would make each occurrence look different.
    if (!message.empty()) message += message.ends_with(')') ? ": " : " ";
    message += line.substr(0, line.find(", pid="));
  }
  return message;
}

}  // namespace

void add_vm_message(std::string_view printed, v1::Report& report) {
  // A FatalError's words are the application's.
  const bool from_vm = !printed.starts_with("FATAL ERROR in native method");
  const auto says = [&](std::string_view words) {
    return from_vm && printed.find(words) != printed.npos;
  };
  const std::string message = message_of(printed);
  report.set_message(message);
  if (says("OutOfMemory encountered") || says("due to java.lang.OutOfMemoryError")) {
    report.set_kind(v1::Report::JAVA_OOM);
  } else if (says(kNativeOom) || says("Out of Memory Error")) {
    report.set_kind(v1::Report::NATIVE_OOM);
  } else if (const size_t number = message.find(" (0x");
             message.starts_with("SIG") && number != message.npos) {
    // Another handler has given the VM a signal that the client never saw.
    report.set_kind(v1::Report::SIGNAL);
    report.mutable_signal()->set_number(std::strtol(message.c_str() + number + 2, nullptr, 16));
  } else {
    report.set_kind(v1::Report::INTERNAL_ERROR);
  }
}

}  // namespace epitaph
