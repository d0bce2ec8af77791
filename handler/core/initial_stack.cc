#include "handler/core/initial_stack.h"

#include <elf.h>

#include <climits>

namespace epitaph {
namespace {

constexpr size_t kMaxAuxvWords = 1024;
constexpr uint64_t kMaxPointers = 1 << 18;
constexpr size_t kMaxStringBytes = 128 << 10;
constexpr size_t kMaxListBytes = 8 << 20;

}  // namespace

// Upwards, the stack holds argc, argv, a null, the environment, a null, auxv and AT_RANDOM's bytes.
void read_initial_stack(Memory& memory, Dump& dump) {
  const auto word = [&](Address address) { return memory.read<uint64_t>(dump.cpu, address); };
  if (auto path = memory.read_string(Address(dump.auxiliary(AT_EXECFN)), PATH_MAX)) {
    dump.facts.executable = *std::move(path);
  }
  if (dump.auxv.empty()) return;
  const auto starts_auxv = [&](Address address) {
    return word(address) == dump.auxv.front().first && word(address - 8) == 0 &&
           word(address + 8) == dump.auxv.front().second;
  };
  Address auxv(dump.auxiliary(AT_RANDOM) & ~uint64_t{7});
  for (size_t count = 0; !starts_auxv(auxv); auxv = auxv - 8) {
    if (++count > kMaxAuxvWords) return;
  }

  Address at = auxv - 8;
  uint64_t count = 0;
  while (count == 0 || count > kMaxPointers) {
    at = at - 8;
    const auto value = word(at);
    if (!value || auxv - at > kMaxPointers * 8) return;
    count = *value;
  }
  const auto strings = [&](Address first) {
    std::string list;
    for (Address entry = first; entry < auxv && list.size() < kMaxListBytes; entry += 8) {
      const auto text = memory.read_string(Address(word(entry).value_or(0)), kMaxStringBytes);
      if (!text) break;
      list += *text + '\0';
    }
    return list;
  };
  dump.facts.arguments = strings(at + 8);
  dump.facts.environment = strings(at + (count + 2) * 8);
}

}  // namespace epitaph
