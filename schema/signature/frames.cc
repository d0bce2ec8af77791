#include "schema/signature/frames.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace epitaph {

std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::string_view without_parameters(std::string_view function) {
  function = function.substr(0, function.find(" [clone "));
  const size_t close = function.rfind(')');
  if (close == std::string_view::npos) return function;
  const std::string_view qualifiers = function.substr(close + 1);
  if (!qualifiers.empty() && !qualifiers.starts_with(' ')) return function;
  int depth = 0;
  for (size_t i = close; i > 0; --i) {
    depth += (function[i] == ')') - (function[i] == '(');
    if (depth > 0) continue;
    const std::string_view name = function.substr(0, i);
    return name.ends_with("operator") ? function : name;
  }
  return function;
}

const v1::Thread* crashed_thread(const v1::Report& report) {
  const auto found = std::ranges::find_if(report.threads(), &v1::Thread::crashed);
  return found == report.threads().end() ? nullptr : &*found;
}

const v1::Stack* stack_of(const v1::Report& report, const v1::Thread& thread) {
  const bool valid = thread.has_stack() && std::cmp_less(thread.stack(), report.stacks_size());
  return valid ? &report.stacks(thread.stack()) : nullptr;
}

const v1::Stack* stack_of(const v1::Report& report, const v1::Exception& exception) {
  const bool valid =
      exception.has_stack() && std::cmp_less(exception.stack(), report.stacks_size());
  return valid ? &report.stacks(exception.stack()) : nullptr;
}

const v1::Module* module_of(const v1::Report& report, const v1::Frame& frame) {
  const bool valid = frame.has_module() && std::cmp_less(frame.module(), report.modules_size());
  return valid ? &report.modules(frame.module()) : nullptr;
}

std::string frame_name(const v1::Report& report, const v1::Frame& frame) {
  if (!frame.function().empty()) return std::string(without_parameters(frame.function()));
  const v1::Module* module = module_of(report, frame);
  if (!module) return fmt::format("{:#x}", frame.address());
  return fmt::format("{}+{:#x}", file_name(module->path()), frame.address() - module->load_bias());
}

bool is_java_frame(const v1::Frame& frame) {
  return frame.kind() == v1::Frame::INTERPRETED || frame.kind() == v1::Frame::COMPILED;
}

std::vector<const v1::Frame*> frames_of(const v1::Report& report, const v1::Stack* stack) {
  std::vector<const v1::Frame*> frames;
  for (const uint32_t index : (stack ? *stack : v1::Stack::default_instance()).frames()) {
    if (std::cmp_less(index, report.frames_size())) frames.push_back(&report.frames(index));
  }
  return frames;
}

std::vector<const v1::Frame*> crashed_frames(const v1::Report& report) {
  for (const v1::Exception& exception : std::views::reverse(report.exceptions())) {
    auto frames = frames_of(report, stack_of(report, exception));
    if (!frames.empty()) return frames;
  }
  const v1::Thread* thread = crashed_thread(report);
  return frames_of(report, thread ? stack_of(report, *thread) : nullptr);
}

std::shared_ptr<const Verdict> verdict_on(const v1::Report& report, const v1::Frame& frame,
                                          const Rules& rules) {
  const v1::Module* module = is_java_frame(frame) ? nullptr : module_of(report, frame);
  return rules.judge(frame.function(), module ? file_name(module->path()) : "");
}

bool is_noise(const v1::Report& report, const v1::Frame& frame, const Rules& rules) {
  if (frame.kind() == v1::Frame::STUB || frame.hidden()) return true;
  const auto verdict = verdict_on(report, frame, rules);
  return verdict->role == Verdict::kSkip || verdict->cut;
}

}  // namespace epitaph
