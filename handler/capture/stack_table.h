#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "handler/unwind/frame.h"

namespace epitaph {

// The distinct frames and stacks of one target, numbered in the order in which they came.
class StackTable {
 public:
  // A deeper stack loses its middle.
  static constexpr size_t kInnerFrames = 1024;
  static constexpr size_t kOuterFrames = 256;

  struct Stack {
    std::vector<uint32_t> frames;
    WalkEnd end;
    const char* detail;

    bool operator==(const Stack&) const = default;
  };

  // Returns the stack's number.
  uint32_t add(const WalkedStack& walked);

  const std::vector<const WalkedFrame*>& frames() const { return frames_; }
  const std::vector<const Stack*>& stacks() const { return stacks_; }

 private:
  struct Hash {
    size_t operator()(const WalkedFrame& frame) const noexcept;
    size_t operator()(const Stack& stack) const;
  };

  void append(const WalkedFrame& frame);

  std::unordered_map<WalkedFrame, uint32_t, Hash> frame_numbers_;
  std::unordered_map<Stack, uint32_t, Hash> stack_numbers_;
  std::vector<const WalkedFrame*> frames_;
  std::vector<const Stack*> stacks_;
  std::unordered_map<size_t, std::string> gaps_;  // by the number of frames left out
  Stack scratch_{};
};

}  // namespace epitaph
