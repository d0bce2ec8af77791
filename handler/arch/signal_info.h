#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "handler/target/address.h"
#include "handler/target/cpu.h"

namespace epitaph {

// What a siginfo_t says. Its layout and numbers are the same on all of our CPUs.
struct SignalInfo {
  static constexpr size_t kSize = 128;
  // For a core that records only the number.
  static constexpr int32_t kUnknownCode = INT32_MIN;

  int32_t number = 0;
  int32_t code = 0;
  Address address;         // if has_address()
  int32_t sender_pid = 0;  // these two if was_sent()
  uint32_t sender_uid = 0;
  Address foreign_handler;  // as handoff::Fault has it

  // From the bytes of a siginfo_t.
  static SignalInfo decode(Cpu cpu, std::span<const std::byte> bytes);

  bool was_sent() const;
  bool has_address() const;
};

// "SIGSEGV"
std::string signal_name(int32_t number);

// "SEGV_MAPERR", or empty for a code that has no name.
const char* signal_code_name(int32_t number, int32_t code);

}  // namespace epitaph
