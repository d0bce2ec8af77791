#include "handler/capture/stack_table.h"

#include <span>
#include <string_view>

namespace epitaph {

size_t StackTable::Hash::operator()(const WalkedFrame& frame) const noexcept {
  return frame.pc.value() * 31 + reinterpret_cast<uintptr_t>(frame.jvm);
}

size_t StackTable::Hash::operator()(const Stack& stack) const {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(stack.frames.data()), std::span(stack.frames).size_bytes()});
}

void StackTable::append(const WalkedFrame& frame) {
  const auto [entry, added] = frame_numbers_.try_emplace(frame, frames_.size());
  if (added) frames_.push_back(&entry->first);
  scratch_.frames.push_back(entry->second);
}

uint32_t StackTable::add(const WalkedStack& walked) {
  scratch_.frames.clear();
  scratch_.end = walked.stop.end;
  scratch_.detail = walked.stop.detail;
  std::span<const WalkedFrame> rest = walked.frames;
  if (rest.size() > kInnerFrames + kOuterFrames) {
    for (const WalkedFrame& frame : rest.first(kInnerFrames)) append(frame);
    const size_t left_out = rest.size() - kInnerFrames - kOuterFrames;
    std::string& gap = gaps_[left_out];
    if (gap.empty()) gap = std::to_string(left_out) + " frames of a very deep stack are left out";
    WalkedFrame resumed = rest.last(kOuterFrames).front();
    resumed.gap = gap.c_str();
    append(resumed);
    rest = rest.last(kOuterFrames - 1);
  }
  for (const WalkedFrame& frame : rest) append(frame);

  const auto [entry, added] = stack_numbers_.try_emplace(scratch_, stacks_.size());
  if (added) stacks_.push_back(&entry->first);
  return entry->second;
}

}  // namespace epitaph
