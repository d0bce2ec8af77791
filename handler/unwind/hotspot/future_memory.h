#pragma once

#include <optional>
#include <vector>

#include "handler/target/memory.h"

namespace epitaph::hotspot {

// The target's memory as it will be once a thread has run a few more instructions: words that it
// will have written, over what is there now. Nothing is written to the target.
class FutureMemory {
 public:
  // Names the writes of one possible future. Zero is none.
  using Writes = size_t;

  explicit FutureMemory(Memory& memory) : memory_(memory) {}

  std::optional<uint64_t> load(Address address) const {
    for (Writes at = last_; at != 0; at = log_[at - 1].earlier) {
      if (log_[at - 1].address == address) return log_[at - 1].value;
    }
    return memory_.read<uint64_t>(address);
  }

  // Null when unknown.
  Address pointer(Address address) const { return Address(load(address).value_or(0)); }

  // No value means one that cannot be foreseen.
  void store(Address address, std::optional<uint64_t> value) {
    log_.push_back({address, value, last_});
    last_ = log_.size();
  }

  Writes writes() const { return last_; }
  void go_back_to(Writes writes) { last_ = writes; }

  void clear() {
    log_.clear();
    last_ = 0;
  }

 private:
  struct Write {
    Address address;
    std::optional<uint64_t> value;
    Writes earlier;
  };

  Memory& memory_;
  std::vector<Write> log_;
  Writes last_ = 0;
};

}  // namespace epitaph::hotspot
