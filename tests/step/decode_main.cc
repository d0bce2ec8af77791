// Prints what the look-ahead's decoder makes of the code in FILE, at each of the hexadecimal
// offsets on standard input: "LENGTH FLOW TARGET WRITTEN", or "-" for no instruction. WRITTEN is
// the names of registers, separated by commas.
//
// Usage: decode_check CPU FILE

#include <fmt/ranges.h>

#include <iostream>

#include "handler/arch/arch.h"
#include "handler/unwind/hotspot/decoder.h"
#include "schema/base/files.h"

namespace epitaph::hotspot {
namespace {

// Zeros follow the bytes.
class FileMemory final : public Memory {
 public:
  explicit FileMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  size_t read_some(Address address, std::span<std::byte> out) override {
    out[0] = static_cast<std::byte>(address.value() < bytes_.size() ? bytes_[address.value()] : 0);
    return 1;
  }

 private:
  std::string bytes_;
};

void print(Cpu cpu, Address pc, const Instruction& instruction) {
  constexpr const char* kFlows[] = {"next", "call", "jump", "branch", "return", "trap"};
  const auto names = arch_of(cpu).register_names;
  std::vector<const char*> written;
  for (size_t number = 0; number < names.size(); ++number) {
    const auto sets = [&](const Assignment& one) { return one.sets(number); };
    if (instruction.clobbered >> number & 1 || std::ranges::any_of(instruction.assignments, sets)) {
      written.push_back(names[number]);
    }
  }
  fmt::print("{} {} {:x} {},\n", instruction.next - pc, kFlows[static_cast<int>(instruction.flow)],
             instruction.target.is_number() ? instruction.target.constant : 0,
             fmt::join(written, ","));
}

int decode(std::string_view cpu_name, const char* path) {
  const auto cpu = cpu_named(cpu_name);
  auto bytes = read_file(path, size_t{1} << 28);
  if (!cpu || !bytes) return 2;
  FileMemory memory(*std::move(bytes));
  Decoder decoder(*cpu, memory);
  for (uint64_t offset = 0; std::cin >> std::hex >> offset;) {
    if (const Instruction* instruction = decoder.at(Address(offset))) {
      print(*cpu, Address(offset), *instruction);
    } else {
      fmt::print("-\n");
    }
  }
  return 0;
}

}  // namespace
}  // namespace epitaph::hotspot

int main(int argc, char** argv) {
  return argc == 3 ? epitaph::hotspot::decode(argv[1], argv[2]) : 2;
}
