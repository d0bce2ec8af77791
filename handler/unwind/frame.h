#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "handler/target/address.h"

namespace epitaph {

// report.proto says what the values of these two mean.
enum class FoundBy : uint8_t { kContext = 1, kCfi, kFramePointer, kVmData, kInstructions, kGuess };
enum class WalkEnd : uint8_t {
  kComplete = 1,
  kNoRegisters,
  kNoUnwindInfo,
  kUnreadableMemory,
  kBadFrame,
  kVmData,
  kFrameLimit,
  kTimeLimit,
};

// What a frame in code that the JVM generated stands for. Text is the target's, and may be any
// bytes.
struct JvmFrame {
  enum class Kind : uint8_t { kInterpreted, kCompiled, kStub };

  Kind kind = Kind::kStub;
  std::string function;
  std::string signature;
  std::string file;
  uint32_t line = 0;
  std::optional<int32_t> bci;
  const char* compiler = "";
  bool inlined = false;
  bool native_method = false;
  bool hidden = false;
  bool osr = false;
  bool deoptimized = false;
};

// A frame before native symbols are known. The pointers live as long as the Unwinder, and equal
// frames have equal pointers, so that frames can be interned without looking behind them.
struct WalkedFrame {
  Address pc;
  const JvmFrame* jvm = nullptr;  // null for native code
  const char* gap = nullptr;      // why frames are missing before this one
  FoundBy found_by = FoundBy::kContext;
  bool interrupted = false;  // pc is the next instruction to run, not a return address

  bool operator==(const WalkedFrame&) const = default;
};

// Why a walk ended. The detail is a string literal, or null.
struct Stop {
  WalkEnd end = WalkEnd::kComplete;
  const char* detail = nullptr;
};

struct WalkedStack {
  std::vector<WalkedFrame> frames;  // innermost first
  Stop stop;
};

}  // namespace epitaph
