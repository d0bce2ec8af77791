#include "shadow_stack.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

namespace epitaph {
namespace {

// While a virtual thread is in this method, its carrier may have none of its frames.
constexpr int kYield = 30;

// Zero for a method with no number.
int number_of(const std::string& function) {
  const size_t name = function.rfind('.') + 1;
  const bool numbered =
      function.starts_with("stacks.Stepped") && (function[name] == 's' || function[name] == 'i');
  return numbered ? static_cast<int>(std::strtol(&function[name + 1], nullptr, 10)) : 0;
}

bool starts_with(const std::vector<int>& all, const std::vector<int>& start) {
  return start.size() <= all.size() && std::equal(start.begin(), start.end(), all.begin());
}

}  // namespace

void ShadowStack::update(uint64_t path) {
  Numbers methods;
  for (; path != 0; path >>= 6) methods.insert(methods.begin(), static_cast<int>(path & 63));
  if (methods == methods_) return;
  const bool entered = methods.size() > methods_.size();
  for (const auto& [claim, count] : entering_) {
    if (entered && claim.first == methods.back()) continue;
    scores_[claim.second].wrong += count;
    fmt::print(stderr, "{} walks in {} showed method {} too early\n", count, claim.second,
               claim.first);
  }
  entering_.clear();
  if (entered) leaving_.clear();
  if (!entered)
    leaving_.insert(leaving_.begin(), methods_.begin() + std::ssize(methods), methods_.end());
  methods_ = methods;
}

// In a `rough` walk the innermost compiled frame does not say what is inlined into it.
bool ShadowStack::matches(const Numbers& walked, bool rough, const std::string& code_kind) {
  if (!starts_with(walked, methods_)) {
    return rough && starts_with(methods_, walked) &&
           std::all_of(methods_.begin() + std::ssize(walked), methods_.end(),
                       [&](int method) { return inlinable_.contains(method); });
  }
  const Numbers extra(walked.begin() + std::ssize(methods_), walked.end());
  if (starts_with(leaving_, extra)) {
    size_t kept = extra.size();
    while (kept < leaving_.size() && inlinable_.contains(leaving_[kept])) ++kept;
    leaving_.resize(kept);
    return true;
  }
  if (extra.size() != 1) return false;
  ++entering_[{extra[0], code_kind}];
  return true;
}

bool ShadowStack::judge(const WalkedStack& stack, const std::string& code_kind) {
  Numbers walked;
  bool whole = stack.stop.end == WalkEnd::kComplete;
  bool rough = false;
  bool foreign_allowed = true;
  bool foreign_seen = false;
  size_t entries = 0;
  for (const WalkedFrame& frame : stack.frames | std::views::reverse) {
    const bool inlined = frame.jvm && frame.jvm->inlined;
    if (frame.gap || (frame.found_by == FoundBy::kGuess && !inlined)) whole = false;
    if (!frame.jvm || frame.jvm->kind == JvmFrame::Kind::kStub || frame.found_by == FoundBy::kGuess)
      continue;
    entries += frame.jvm->function == "stacks.Stepped.main" ||
               frame.jvm->function == "java.util.concurrent.ForkJoinWorkerThread.run";
    if (const int number = number_of(frame.jvm->function)) {
      walked.push_back(number);
      foreign_allowed = frame.jvm->function.ends_with("Lib");
      rough = frame.jvm->kind == JvmFrame::Kind::kCompiled && !frame.jvm->bci;
    } else {
      foreign_seen |= !foreign_allowed;
    }
  }

  Score& score = scores_[code_kind];
  ++score.checked;
  bool right = true;
  if (whole) {
    const bool unmounted = walked.empty() && methods_.back() == kYield;
    right = entries == 1 && !foreign_seen && (unmounted || matches(walked, rough, code_kind));
  } else {
    // What is shown must be there, in this order, but for one method that may be entering.
    Numbers known = methods_;
    known.insert(known.end(), leaving_.begin(), leaving_.end());
    auto next = known.begin();
    for (size_t i = 0; right && i + 1 < walked.size(); ++i) {
      next = std::find(next, known.end(), walked[i]);
      right = next++ != known.end();
    }
    score.unresolved += right;
  }
  score.wrong += !right;
  return whole && right;
}

std::string ShadowStack::describe() const {
  return fmt::format("methods {}, leaving {}", methods_, leaving_);
}

}  // namespace epitaph
