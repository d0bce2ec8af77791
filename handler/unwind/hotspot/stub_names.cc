#include "handler/unwind/hotspot/stub_names.h"

#include "handler/symbols/modules.h"

namespace epitaph::hotspot {

std::optional<std::string> stub_routine_name(const Jvm& jvm, const Blob& blob, Address pc) {
  constexpr int kMaxRoutines = 4096;
  if (!blob.name.starts_with("StubRoutines")) return std::nullopt;
  const Peek peek = jvm.peek;
  Address routine = peek.pointer(
      jvm.modules.find_symbol(jvm.libjvm, "_ZN12StubCodeDesc5_listE").value_or(Address()));
  for (int i = 0; routine && i < kMaxRoutines; ++i, routine = peek.pointer(routine)) {
    const Address range = routine + jvm.layout.stub_range;
    if (AddressRange{peek.pointer(range), peek.pointer(range + kWord)}.contains(pc)) {
      return "StubRoutines::" + peek.text(routine + 2 * kWord);
    }
  }
  return std::nullopt;
}

}  // namespace epitaph::hotspot
