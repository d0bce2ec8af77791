#pragma once

#include <optional>
#include <vector>

#include "handler/target/memory.h"

namespace epitaph::hotspot {

// The target's memory as it will be once a thread has run a few more instructions: words that it
// will have written, over what is there now. Nothing is written to the target.
class FutureMemory {
 public:
  explicit FutureMemory(Memory& memory) : memory_(memory) {}

  std::optional<uint64_t> load(Address address) const {
    for (size_t i = writes_.size(); i-- > 0;) {
      if (writes_[i].address == address) return writes_[i].value;
    }
    return memory_.read<uint64_t>(address);
  }

  // Null when unknown.
  Address pointer(Address address) const { return Address(load(address).value_or(0)); }

  // No value means one that cannot be foreseen.
  void store(Address address, std::optional<uint64_t> value) {
    writes_.push_back({address, value});
  }

  size_t write_count() const { return writes_.size(); }
  void keep_first(size_t count) { writes_.resize(count); }

 private:
  struct Write {
    Address address;
    std::optional<uint64_t> value;
  };

  Memory& memory_;
  std::vector<Write> writes_;
};

}  // namespace epitaph::hotspot
