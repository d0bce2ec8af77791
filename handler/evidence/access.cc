#include "handler/evidence/access.h"

#include <algorithm>

#include "handler/evidence/instruction.h"

namespace epitaph {
namespace {

// Of an operand whose size is unknown.
constexpr uint64_t kWidestOperand = 64;
constexpr uint32_t kSmallestVector = 16;
constexpr uint64_t kLongestOverrun = 4096;

// An operand, with the values that its registers had.
struct Evaluated {
  MemoryOperand operand;
  Address base;
  Address index;
  Address address;
};

std::optional<uint64_t> value_of(const v1::Thread& thread, const std::string& name) {
  if (name.empty()) return 0;
  // HotSpot calls aarch64's x0 r0.
  const std::string in_log = name.starts_with('x') ? "r" + name.substr(1) : name;
  for (const v1::Register& each : thread.registers()) {
    if (each.name() == name || each.name() == in_log) return each.value();
  }
  return std::nullopt;
}

std::vector<Evaluated> evaluate(const Instruction& instruction, const v1::Thread& thread) {
  using Index = MemoryOperand::Index;
  std::vector<Evaluated> all;
  for (const MemoryOperand& operand : instruction.operands) {
    const auto base = value_of(thread, operand.base);
    auto index = value_of(thread, operand.index);
    if (!base || !index) continue;
    if (operand.index_width == Index::kUnsigned32) index = static_cast<uint32_t>(*index);
    if (operand.index_width == Index::kSigned32) index = static_cast<int32_t>(*index);
    all.push_back({operand, Address(*base), Address(*index),
                   Address(*base + *index * operand.scale + operand.displacement)});
  }
  return all;
}

bool is_non_canonical(Cpu cpu, Address address) {
  const int64_t top = static_cast<int64_t>(address.value()) >> 47;
  return cpu == Cpu::kX86_64 && top != 0 && top != -1;
}

// x86 has no address for a general protection fault. A log then shows zero, or on Windows all ones.
std::optional<Address> told_address(const v1::Signal& signal) {
  if (!signal.has_fault_address() || signal.code_name() == "SI_KERNEL" ||
      (signal.fault_address() == UINT64_MAX && signal.name() == "EXCEPTION_ACCESS_VIOLATION")) {
    return std::nullopt;
  }
  return Address(signal.fault_address());
}

bool is_misaligned(const Evaluated& each) {
  return each.operand.size >= kSmallestVector && each.address.value() % each.operand.size != 0;
}

const Evaluated* faulting_operand(Cpu cpu, std::span<const Evaluated> operands,
                                  std::optional<Address> told) {
  for (const Evaluated& each : operands) {
    const uint64_t size = each.operand.size != 0 ? each.operand.size : kWidestOperand;
    if (told && each.operand.use != MemoryOperand::Use::kJump && *told - each.address < size) {
      return &each;
    }
  }
  // macOS tells zero, with the code of an ordinary fault.
  if (told && *told) return nullptr;
  for (const Evaluated& each : operands) {
    if (is_non_canonical(cpu, each.address)) return &each;
  }
  const auto misaligned = std::ranges::find_if(operands, is_misaligned);
  return told || misaligned == operands.end() ? nullptr : &*misaligned;
}

void set_operand(const MemoryOperand& operand, v1::Access& access) {
  access.set_kind(operand.use == MemoryOperand::Use::kJump    ? v1::Access::EXECUTE
                  : operand.use == MemoryOperand::Use::kWrite ? v1::Access::WRITE
                                                              : v1::Access::READ);
  access.set_size(operand.size);
  access.set_base_register(operand.base);
  access.set_index_register(operand.index);
  access.set_displacement(operand.displacement);
}

// Near other mappings, many a wild address is one bit from one of them. So the bit must be the only
// one, and lie above those in which neighbours differ.
void add_flipped_bit(const AddressMap& map, v1::Access& access) {
  constexpr unsigned kLowestBit = 36;
  if (access.address() >> kLowestBit == 0 || !access.index_register().empty()) return;
  std::vector<unsigned> bits;
  for (unsigned bit = 0; bit < 64; ++bit) {
    if (map.is_readable(Address(access.address() ^ uint64_t{1} << bit))) bits.push_back(bit);
  }
  if (bits.size() != 1 || bits[0] < kLowestBit) return;
  access.set_flipped_bit(bits[0]);
  *access.mutable_flipped_pointee() =
      map.find(Address(access.address() ^ uint64_t{1} << bits[0])).value_or(v1::Pointee());
}

// What follows a mapping may have been freed instead, so the operand must start out from inside.
void add_overrun(const AddressMap& map, const Evaluated& operand, v1::Access& access) {
  const Address fault(access.address());
  for (const Address start : {operand.base, operand.index}) {
    const Mapping* own = map.mapping(start);
    if (!own || !own->readable || fault - own->range.end >= kLongestOverrun) continue;
    *access.mutable_preceding() = map.find(start).value_or(v1::Pointee());
    access.set_bytes_past_end(fault - own->range.end);
  }
}

// memcpy may start at the far end. Its destination and size are still in their registers then.
void add_copy_overrun(const AddressMap& map, const v1::Thread& thread, v1::Access& access) {
  constexpr uint64_t kLongestStep = 512;
  const Address fault(access.address());
  const Address start(value_of(thread, "rdi").value_or(0));
  const Address end = start + value_of(thread, "rdx").value_or(0);
  const Mapping* own = map.mapping(start);
  if (access.kind() != v1::Access::WRITE || access.has_preceding() || map.is_readable(fault) ||
      !own || !own->writable || fault < own->range.end || end - fault - 1 >= kLongestStep) {
    return;
  }
  *access.mutable_preceding() = map.find(start).value_or(v1::Pointee());
  access.set_bytes_past_end(fault - own->range.end);
}

// A loop's pointer has left its buffer by the time of the fault. But nothing else leads to the byte
// after malloc's heap, or writes to a module's first.
void add_stepped_overrun(const AddressMap& map, v1::Access& access) {
  const Address fault(access.address());
  const Address last(access.address() - 1);
  const Mapping* before = map.mapping(last);
  const auto place = map.find(last);
  if (!before || !before->writable || before->range.end != fault || !place) return;
  const Mapping* own = map.mapping(fault);
  const bool writes_header = access.kind() == v1::Access::WRITE && own && own->offset == 0 &&
                             access.pointee().kind() == v1::Pointee::MODULE;
  if (writes_header || (!own && place->kind() == v1::Pointee::MALLOC)) {
    *access.mutable_preceding() = *place;
  }
}

std::optional<v1::Access> access_of(const FaultingCode& code, std::span<const Evaluated> operands,
                                    const AddressMap& map, const v1::Signal& signal) {
  const std::optional<Address> told = told_address(signal);
  const Evaluated* operand = told == code.pc ? nullptr : faulting_operand(code.cpu, operands, told);
  if (!operand && !told) return std::nullopt;
  const bool is_wild =
      operand && is_non_canonical(code.cpu, operand->address) && !told.value_or(Address());
  const Address address = told && !is_wild ? *told : operand->address;

  v1::Access access;
  access.set_address(address.value());
  access.set_non_canonical(is_wild);
  if (told == code.pc) access.set_kind(v1::Access::EXECUTE);
  if (operand) set_operand(operand->operand, access);
  if (!told && !is_wild) access.set_alignment(operand->operand.size);
  const auto pointee = map.find(address);
  if (pointee) *access.mutable_pointee() = *pointee;
  if (!pointee && (is_wild || signal.code_name() == "SEGV_MAPERR")) add_flipped_bit(map, access);
  if (operand && !map.is_readable(address)) add_overrun(map, *operand, access);
  if (told && told != code.pc && !access.has_preceding()) add_stepped_overrun(map, access);
  return access;
}

}  // namespace

void add_access(const FaultingCode& code, const AddressMap& map, v1::Report& report) {
  v1::Thread& thread = *report.mutable_threads(0);
  for (v1::Register& each : *thread.mutable_registers()) {
    if (auto found = map.find(Address(each.value()))) *each.mutable_points_into() = *found;
  }
  if (report.signal().name().empty() || report.signal().has_sender_pid()) return;

  v1::Signal& signal = *report.mutable_signal();
  const auto instruction = decode_instruction(code.cpu, code.bytes, code.pc);
  if (instruction) signal.set_instruction(instruction->text);
  const std::string& name = signal.name();
  if (name != "SIGSEGV" && name != "SIGBUS" && name != "EXCEPTION_ACCESS_VIOLATION") return;
  const auto operands = instruction ? evaluate(*instruction, thread) : std::vector<Evaluated>();
  if (auto access = access_of(code, operands, map, signal)) {
    add_copy_overrun(map, thread, *access);
    *signal.mutable_access() = *access;
  }
}

}  // namespace epitaph
