// A hang check reads a client's locks, in a fork of the daemon. It stops no thread.
#pragma once

#include <cstdint>

#include "handler/target/vital_addresses.h"

namespace epitaph {

struct HangNews {
  // kCycle is followed by one of the others.
  enum class Locks : uint8_t { kNoCycle, kCycle, kSameCycleAgain };

  Locks locks = Locks::kNoCycle;
  bool has_vitals = false;  // they were asked for, and it is a JVM
  VitalAddresses vitals;
};

// Takes the subject from `channel`, and answers with HangNews.
[[noreturn]] void run_hang_check(int channel, bool locates_vitals);

}  // namespace epitaph
