#include "server/grouping/signature.h"

#include <algorithm>
#include <map>
#include <span>

#include "schema/render/names.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

constexpr size_t kSignatureFrames = 3;
constexpr size_t kMostParts = 8;
constexpr size_t kFramesExamined = 512;
constexpr size_t kTitlePartBytes = 120;

// One frame of the crashed thread.
struct Step {
  uint32_t position;
  const v1::Frame* frame;
  const v1::Module* module;
  std::shared_ptr<const Verdict> verdict;
  std::string name;  // empty for a stub or a wild address
  Verdict::Role role;

  bool is_java() const {
    return frame->kind() == v1::Frame::INTERPRETED || frame->kind() == v1::Frame::COMPILED;
  }
  bool is_vm() const { return frame->kind() == v1::Frame::VM; }
};
using Steps = std::vector<const Step*>;

Step judge(const v1::Report& report, const v1::Frame& frame, uint32_t position,
           const Rules& rules) {
  Step step{position, &frame, module_of(report, frame)};
  const std::string_view module = step.module ? file_name(step.module->path()) : "";
  step.verdict = rules.judge(frame.function(), step.is_java() ? "" : module);
  const Verdict& verdict = *step.verdict;
  if (frame.kind() == v1::Frame::STUB) {
    step.name = "";
  } else if (verdict.function == "main") {
    step.name = fmt::format("main ({})", verdict.module);
  } else if (!verdict.function.empty()) {
    step.name = verdict.function;
  } else if (step.module) {
    step.name = fmt::format("{}+{:#x}", verdict.module, frame.address() - step.module->load_bias());
  }
  step.role = step.name.empty() || frame.hidden() ? Verdict::kSkip : verdict.role;
  return step;
}

bool sent_from_outside(const v1::Report& report) {
  return report.signal().has_sender_pid() && report.signal().sender_pid() != report.process().pid();
}

// Whether the stack shows the bug. Memory runs out, and signals from outside arrive, anywhere.
bool stack_matters(const v1::Report& report) {
  const auto kind = report.kind();
  return kind == v1::Report::INTERNAL_ERROR || kind == v1::Report::SNAPSHOT ||
         (kind <= v1::Report::SIGNAL && !sent_from_outside(report));
}

std::string with_numbers_masked(std::string_view text) {
  std::string masked;
  for (size_t at = 0; at < text.size();) {
    if (text[at] < '0' || text[at] > '9') {
      masked += text[at++];
    } else {
      masked += 'N';
      at = text.find_first_not_of("0123456789abcdefx", at);
    }
  }
  return masked;
}

std::string label_of(const v1::Report& report, const Rules& rules) {
  std::string_view message = trimmed(report.message());
  if (report.kind() == v1::Report::SNAPSHOT) {
    return with_numbers_masked(shortened(take_line(message), kTitlePartBytes));
  }
  // An exception's text is the program's own, whatever words it holds.
  return report.exception_type().empty() ? rules.label(message) : "";
}

// Leaves out the frames of a signal handler that answered a fault by raising a signal itself.
std::span<const Step> below_handler(const v1::Report& report, std::span<const Step> steps) {
  if (!report.signal().has_sender_pid() && report.signal().name() != "SIGABRT") return steps;
  bool below_top = false;
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool interrupted = steps[i].frame->interrupted();
    if (interrupted && below_top) return steps.subspan(i);
    below_top |= !interrupted;
  }
  return steps;
}

// The functions that recur, in an order that does not depend on where the stack ran out.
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

// Where the signature starts: below whatever reports the error, and at the VM's entry point if the
// VM crashed inside one.
size_t start_of(const Steps& steps) {
  size_t start = 0;
  for (size_t i = 0; i < steps.size() && !steps[i]->is_java(); ++i) {
    if (steps[i]->verdict->cut) start = i + 1;
  }
  for (size_t i = start; i < steps.size(); ++i) {
    if (steps[i]->verdict->entry) start = i;
    if (steps[i]->is_java() || (!steps[i]->is_vm() && steps[i]->role != Verdict::kSkip)) break;
  }
  return start;
}

Steps choose(const Steps& steps) {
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
    const bool wanted = step->role != Verdict::kSkip && !(left_vm && step->is_vm());
    left_vm |= step->is_java() || (wanted && !step->is_vm());
    if (!wanted || !add(step)) continue;
    // A native method only repeats its JNI function.
    counted += step->role == Verdict::kKeep && !(counted && step->frame->native_method());
  }
  if (!chosen.empty()) return chosen;
  for (const Step* step : steps) {
    if (!step->name.empty() && chosen.size() < kSignatureFrames) add(step);
  }
  return chosen;
}

uint64_t hash_of(const Steps& chosen, uint64_t hash, bool as_log) {
  for (const Step* step : chosen) {
    std::string_view name = step->name;
    hash = stable_hash("\n", hash);
    // An offset means something in one build alone, whatever the file is called.
    if (!as_log && step->verdict->function.empty() && !step->module->build_id().empty()) {
      hash = stable_hash(step->module->build_id(), hash);
      name.remove_prefix(name.rfind('+'));
    }
    hash = stable_hash(name, hash);
  }
  return hash;
}

// The stacks that HotSpot might print for this one. It follows frame pointers, so it may lose any
// native frame but the first, and takes the walk up again at the first Java frame.
std::vector<Steps> as_logged(const Steps& steps) {
  constexpr size_t kDoubtful = 3;
  Steps physical;
  std::ranges::copy_if(steps, std::back_inserter(physical),
                       [](const Step* step) { return !step->frame->inlined(); });
  const size_t java = std::ranges::find_if(physical, &Step::is_java) - physical.begin();
  std::vector<size_t> doubtful;
  for (size_t i = 1; i < java && doubtful.size() < kDoubtful; ++i) {
    if (physical[i]->role != Verdict::kSkip) doubtful.push_back(i);
  }
  std::vector<Steps> logs;
  for (unsigned lost = 0; lost < 2U << doubtful.size(); ++lost) {
    Steps& log = logs.emplace_back();
    size_t passed = 0;
    for (size_t i = 0; i < physical.size(); ++i) {
      const bool is_doubtful = passed < doubtful.size() && i == doubtful[passed];
      // The last bit stands for all native frames after the doubtful ones.
      const bool at_risk = is_doubtful || (i > 0 && i < java && passed == doubtful.size());
      if (!at_risk || !(lost >> passed & 1)) log.push_back(physical[i]);
      passed += is_doubtful;
    }
  }
  return logs;
}

// The main class or jar, which is all that a log knows of a service.
std::string_view java_program(const v1::Report& report) {
  const std::string_view command = report.jvm().command();
  return file_name(command.substr(0, command.find(' ')));
}

}  // namespace

uint64_t stable_hash(std::string_view text, uint64_t hash) {
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

Signature signature_of(const v1::Report& report, const Rules& rules) {
  std::vector<Step> judged;
  if (stack_matters(report)) {
    const auto frames = crashed_frames(report);
    for (uint32_t i = 0; i < std::min(frames.size(), kFramesExamined); ++i) {
      judged.push_back(judge(report, *frames[i], i, rules));
    }
  }
  Steps steps;
  for (const Step& step : below_handler(report, judged)) steps.push_back(&step);
  Steps chosen = report.signal().stack_overflow() ? recursion_of(steps) : Steps();
  const bool recurs = !chosen.empty();
  if (!recurs) chosen = choose(steps);

  Signature signature{.from_log = report.source() == v1::Report::HS_ERR};
  std::string death = shortened(what_happened(report), kTitlePartBytes);
  if (report.kind() == v1::Report::SIGNAL && sent_from_outside(report)) {
    death += " sent by another process";
  }
  const std::string label = label_of(report, rules);
  const std::string ending = label.empty() ? "" : ": " + label;
  const uint64_t capture_seed = stable_hash(death + ending);
  const uint64_t log_seed = stable_hash("\nlog", capture_seed);
  signature.parts = {death + ending};

  std::string place;
  if (chosen.empty()) {
    place = shortened(report.service(), kTitlePartBytes);
    if (!place.empty()) signature.parts.push_back("service " + place);
    const uint64_t as_log = stable_hash(java_program(report), log_seed);
    signature.hash = signature.from_log ? as_log : stable_hash(report.service(), capture_seed);
    if (!signature.from_log && report.has_jvm()) signature.log_hashes = {as_log};
  } else {
    const auto kept = std::ranges::find(chosen, Verdict::kKeep, &Step::role);
    place = shortened((kept == chosen.end() ? chosen.front() : *kept)->name, kTitlePartBytes);
    for (const Step* step : chosen) {
      signature.parts.push_back(step->name);
      signature.frames.push_back(step->position);
    }
    signature.hash =
        hash_of(chosen, signature.from_log ? log_seed : capture_seed, signature.from_log);
    if (!signature.from_log && report.has_jvm()) {
      for (const Steps& log : recurs ? std::vector<Steps>{chosen} : as_logged(steps)) {
        const Steps logged = recurs ? log : choose(log);
        const uint64_t hash = hash_of(logged, log_seed, true);
        if (!logged.empty() && std::ranges::count(signature.log_hashes, hash) == 0) {
          signature.log_hashes.push_back(hash);
        }
      }
    }
  }
  signature.title = death + (place.empty() ? "" : " in " + place) + ending;
  return signature;
}

}  // namespace epitaph
