#include "handler/worker/exit_record.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <vector>

#include "epitaph/v1/report.pb.h"
#include "handler/unwind/hotspot/java_text.h"
#include "schema/signature/frames.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kMostLines = 8;
constexpr std::string_view kVmGivesUp = "Error occurred during initialization of";
constexpr std::string_view kLauncherGivesUp = "Error: Could not create the Java Virtual Machine";
// Lines that come with the reason, and are not part of it.
constexpr std::array<std::string_view, 5> kBoilerplate = {kVmGivesUp, kLauncherGivesUp,
                                                          "Error: A fatal exception has occurred",
                                                          "Picked up ", "NOTE: Picked up "};

// Nothing when there is no whole field left.
std::optional<std::string> take_field(std::string_view& fields) {
  const size_t end = fields.find('\0');
  if (end == fields.npos) return std::nullopt;
  std::string field = valid_utf8(hotspot::standard_utf8(std::string(fields.substr(0, end))));
  fields.remove_prefix(end + 1);
  return field;
}

bool take_frame(std::string_view& fields, v1::Frame& frame) {
  const auto type = take_field(fields);
  const auto method = take_field(fields);
  const auto file = take_field(fields);
  const auto digits = take_field(fields);
  if (!type || !method || !file || !digits) return false;
  uint32_t line = 0;
  std::from_chars(digits->data(), digits->data() + digits->size(), line);
  // A throwable does not say whether a method was compiled.
  frame.set_kind(v1::Frame::INTERPRETED);
  frame.set_found_by(v1::Frame::VM_DATA);
  frame.set_function(*type + '.' + *method);
  frame.set_file(*file);
  frame.set_line(line);
  return true;
}

bool is_reason(std::string_view line) {
  const auto starts = [&](std::string_view start) { return line.starts_with(start); };
  return !line.empty() && !line.starts_with('[') && line.find("VM warning: ") == line.npos &&
         !starts("WARNING: ") && std::ranges::none_of(kBoilerplate, starts);
}

}  // namespace

void add_exceptions(std::string_view fields, v1::Report& report) {
  v1::Stack* stack = nullptr;
  while (const auto tag = take_field(fields)) {
    if (*tag == "T") {
      const auto type = take_field(fields);
      const auto message = take_field(fields);
      if (!type || !message || type->empty()) return;
      v1::Exception& exception = *report.add_exceptions();
      exception.set_type(*type);
      exception.set_message(*message);
      exception.set_stack(report.stacks_size());
      stack = report.add_stacks();
      stack->set_end(v1::Stack::COMPLETE);
      continue;
    }
    if (stack == nullptr) return;
    v1::Frame frame;
    if ((*tag != "F" && *tag != "N") || !take_frame(fields, frame)) {
      stack->set_end(v1::Stack::FRAME_LIMIT);
      if (*tag == "M") continue;
      return;
    }
    frame.set_native_method(*tag == "N");
    stack->add_frames(report.frames_size());
    *report.add_frames() = std::move(frame);
  }
}

std::string refusal_in(std::string_view printed, bool is_sure) {
  const size_t start = printed.rfind(kVmGivesUp);
  const bool vm_says_so = start != printed.npos;
  if (!is_sure && !vm_says_so && printed.find(kLauncherGivesUp) == printed.npos) return "";
  if (vm_says_so) printed.remove_prefix(start);
  std::vector<std::string_view> lines;
  while (!printed.empty()) {
    if (const std::string_view line = trimmed(take_line(printed)); is_reason(line)) {
      lines.push_back(line);
    }
  }
  // The VM's reason follows its heading. Any other is the last that was said.
  const size_t count = std::min(lines.size(), kMostLines);
  const auto kept = vm_says_so ? std::span(lines).first(count) : std::span(lines).last(count);
  return valid_utf8(fmt::format("{}", fmt::join(kept, "\n")));
}

void add_exit_reason(const SharedRegion& region, v1::Report& report) {
  add_exceptions(region.exception_text(), report);
  if (!report.exceptions().empty()) {
    report.set_exception_type(report.exceptions(0).type());
    report.set_message(report.exceptions(0).message());
    return;
  }
  const auto frames = crashed_frames(report);
  const bool in_launcher = std::ranges::any_of(frames, [&](const v1::Frame* frame) {
    const v1::Module* module = module_of(report, *frame);
    return frame->function() == "sun.launcher.LauncherHelper.abort" ||
           (frame == frames[0] && module && file_name(module->path()) == "libjli.so");
  });
  // What an application prints is its own.
  if (!in_launcher &&
      std::ranges::any_of(frames, [](auto* frame) { return is_java_frame(*frame); }))
    return;
  report.set_message(refusal_in(region.printed_text(), in_launcher));
  if (!report.message().empty()) report.mutable_jvm()->set_refused_to_start(true);
}

}  // namespace epitaph
