#pragma once

#include <optional>

#include "handler/unwind/hotspot/vm_tables.h"

namespace epitaph::hotspot {

// Does what ZGC's load barrier does. A reference in the heap carries colour bits, and may still
// point at where its object was before the last collection moved it.
class ZPointers {
 public:
  ZPointers(Peek peek, const VmTables& tables);

  Address resolve(uint64_t reference) const;
  // With generations, a reference that a thread holds has no colour.
  Address resolve_on_stack(uint64_t reference) const {
    return generational_ ? Address(reference) : resolve(reference);
  }

 private:
  Address resolve_generational(uint64_t reference) const;
  void find_generations(const VmTables& tables, Address heap);
  std::optional<uint64_t> forward(Address table, uint64_t offset) const;

  Peek peek_;
  bool generational_ = false;
  uint64_t offset_mask_ = 0;
  uint64_t good_mask_ = 0;
  uint64_t bad_mask_ = 0;
  Address old_table_;  // the only one, without generations
  Address young_table_;
  uint64_t forwarding_start_ = 0;
  uint64_t forwarding_shift_ = 0;
  uint64_t forwarding_length_ = 0;
  uint64_t forwarding_size_ = 0;
};

}  // namespace epitaph::hotspot
