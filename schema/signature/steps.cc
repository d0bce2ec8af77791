#include "schema/signature/steps.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "schema/signature/frames.h"

namespace epitaph {
namespace {

constexpr size_t kSignatureFrames = 3;
constexpr size_t kMostParts = 8;
constexpr size_t kDoubtfulNativeFrames = 3;
constexpr size_t kDoubtfulJavaFrames = 4;

Step::Code code_of(const v1::Frame& frame) {
  if (is_java_frame(frame)) return Step::kJava;
  return frame.kind() == v1::Frame::VM ? Step::kVm : Step::kNative;
}

void name(Step& step, const v1::Frame& frame, const v1::Module* module, const Verdict& verdict) {
  if (frame.kind() == v1::Frame::STUB) return;
  const auto offset = [&] { return fmt::format("+{:#x}", frame.address() - module->load_bias()); };
  if (module && step.code == Step::kVm) step.vm_offset = verdict.module + offset();
  if (verdict.function == "main") {
    step.name = "main (" + verdict.module + ")";
  } else if (!verdict.function.empty()) {
    step.name = verdict.function;
  } else if (module) {
    step.name = verdict.module + offset();
    step.unnamed_in = verdict.module;
    if (!module->build_id().empty())
      step.build_and_offset = module->build_id().substr(0, 128) + offset();
  }
  if (!step.name.empty() && !frame.hidden()) step.role = verdict.role;
}

// The frames of a signal handler that answered a fault by raising a signal itself.
size_t handler_frames(const v1::Report& report, std::span<const v1::Frame* const> frames) {
  if (!report.signal().has_sender_pid() && report.signal().name() != "SIGABRT") return 0;
  const auto below_top = std::ranges::find(frames, false, &v1::Frame::interrupted);
  const auto fault = std::ranges::find(below_top, frames.end(), true, &v1::Frame::interrupted);
  return fault == frames.end() ? 0 : fault - frames.begin();
}

// The VM's entry point, if the VM crashed inside one.
size_t start_of(const Steps& steps) {
  size_t start = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = *steps[i];
    if (step.entry) start = i;
    if (step.code == Step::kJava || (step.code == Step::kNative && step.role != Verdict::kSkip))
      break;
  }
  return start;
}

// For each step, the bit that stands for its loss, or zero if a log is sure to have it.
std::vector<unsigned> doubts_about(const Steps& steps, bool other_inlining) {
  std::vector<unsigned> doubts;
  unsigned next = 1;
  size_t native_left = kDoubtfulNativeFrames;
  size_t java_left = other_inlining ? kDoubtfulJavaFrames : 0;
  unsigned further_native = 0;
  bool in_java = false;
  bool anchored = false;
  for (const Step* step : steps) {
    const auto same = [&](const Step* other) { return other->name == step->name; };
    const size_t first = std::ranges::find_if(steps, same) - steps.begin();
    unsigned doubt = 0;
    in_java |= step->code == Step::kJava;
    anchored &= !step->entry;
    if (doubts.empty() || step->role == Verdict::kSkip) {
      doubt = 0;
    } else if (!in_java && native_left > 0) {
      --native_left;
      doubt = std::exchange(next, next * 2);
    } else if (!in_java) {
      doubt = further_native = further_native ? further_native : std::exchange(next, next * 2);
    } else if (first < doubts.size()) {
      doubt = doubts[first];
    } else if (step->code == Step::kJava && anchored && java_left > 0) {
      --java_left;
      doubt = std::exchange(next, next * 2);
    }
    anchored |= step->role != Verdict::kSkip && doubt == 0;
    doubts.push_back(doubt);
  }
  return doubts;
}

}  // namespace

std::vector<Step> judge_stack(const v1::Report& report, const Rules& rules) {
  auto frames = crashed_frames(report);
  frames.resize(std::min(frames.size(), kFramesExamined));
  // Only a recursion needs more than the top of the stack.
  const size_t wanted = report.signal().stack_overflow() ? kFramesExamined : 2 * kMostParts;
  std::vector<Step> steps;
  size_t kept = 0;
  bool in_java = false;
  for (size_t i = handler_frames(report, frames); i < frames.size() && kept < wanted; ++i) {
    const v1::Frame& frame = *frames[i];
    const v1::Module* module = module_of(report, frame);
    Step step{.position = static_cast<uint32_t>(i),
              .code = code_of(frame),
              .inlined = frame.inlined(),
              .native_method = frame.native_method(),
              .compiled = !frame.compiler().empty()};
    const auto verdict = verdict_on(report, frame, rules);
    in_java |= step.code == Step::kJava;
    if (verdict->cut && !in_java) {
      steps.clear();
      kept = 0;
      continue;
    }
    name(step, frame, module, *verdict);
    step.entry = verdict->entry;
    const auto same = [&](const Step& other) { return other.name == step.name; };
    kept += step.role == Verdict::kKeep &&
            (wanted == kFramesExamined || std::ranges::none_of(steps, same));
    steps.push_back(std::move(step));
  }
  return steps;
}

Steps pointers_to(const std::vector<Step>& steps) {
  Steps pointers;
  pointers.reserve(steps.size());
  for (const Step& step : steps) pointers.push_back(&step);
  return pointers;
}

Steps recursion_of(const Steps& steps) {
  std::map<std::string_view, std::pair<const Step*, int>> seen;
  for (const Step* step : steps) {
    if (step->role != Verdict::kSkip) ++seen.try_emplace(step->name, step, 0).first->second.second;
  }
  Steps cycle;
  for (const auto& [name, entry] : seen) {
    if (entry.second >= 3 && cycle.size() < kMostParts) cycle.push_back(entry.first);
  }
  return cycle;
}

Steps choose(const Steps& steps, bool as_log) {
  Steps chosen;
  const auto add = [&](const Step* step) {
    const auto same = [&](const Step* other) { return other->name == step->name; };
    if (std::ranges::any_of(chosen, same)) return false;
    chosen.push_back(step);
    return true;
  };
  size_t counted = 0;
  bool left_vm = false;
  for (const Step* step : std::span(steps).subspan(start_of(steps))) {
    if (counted == kSignatureFrames || chosen.size() == kMostParts) break;
    // Further down, the VM is only passing a call on.
    const bool wanted = step->role != Verdict::kSkip && !(left_vm && step->code == Step::kVm);
    left_vm |= step->code == Step::kJava || (wanted && step->code == Step::kNative);
    if (!wanted || !add(step)) continue;
    const bool repeats_jni_function = !as_log && step->native_method && counted > 0;
    counted += step->role == Verdict::kKeep && !repeats_jni_function;
  }
  if (!chosen.empty()) return chosen;
  for (const Step* step : steps) {
    if (!step->name.empty() && chosen.size() < kSignatureFrames) add(step);
  }
  return chosen;
}

std::string place_of(const Step& step, const std::vector<Step>& steps) {
  if (step.unnamed_in.empty()) return step.name;
  const auto named = std::ranges::find_if(steps, [&](const Step& other) {
    // The name of main, or of what starts a thread, would say less than the offset.
    return other.position > step.position && other.role == Verdict::kKeep &&
           other.unnamed_in.empty() && !other.name.starts_with("main (");
  });
  return named == steps.end() ? step.name : step.unnamed_in + " under " + named->name;
}

std::vector<Steps> as_logged(const Steps& steps, bool other_inlining) {
  Steps physical;
  std::ranges::copy_if(steps, std::back_inserter(physical),
                       [&](const Step* step) { return !step->inlined; });
  const std::vector<unsigned> doubts = doubts_about(physical, other_inlining);
  unsigned all = 0;
  for (const unsigned doubt : doubts) all |= doubt;
  std::vector<Steps> logs(all + 1);
  for (unsigned lost = 0; lost <= all; ++lost) {
    for (size_t i = 0; i < physical.size(); ++i) {
      if (!(doubts[i] & lost)) logs[lost].push_back(physical[i]);
    }
  }
  return logs;
}

}  // namespace epitaph
