#include "handler/unwind/native/libunwind_rules.h"

namespace epitaph {
namespace {
constexpr Stop kCannotCompute{WalkEnd::kNoUnwindInfo,
                              "the frame's DWARF expression cannot be evaluated"};
}  // namespace
}  // namespace epitaph

#ifdef __x86_64__

#include <dwarf.h>
#include <libunwind.h>

// Exported, and what libunwind's own ptrace and core accessors call, but in no public header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace epitaph {
namespace {

constexpr Cpu kCpu = Cpu::kX86_64;
constexpr unsigned kGeneralRegisters = 16;

// libunwind keeps its rules to itself, so we learn one by stepping a frame of made-up values.
// Each is an address that no target has, and says where it came from: a register plus an offset,
// or the word that is stored there.
struct Symbolic {
  static constexpr uint64_t kMark = uint64_t{0x5a5a} << 48;
  static constexpr uint64_t kLoaded = uint64_t{1} << 47;
  static constexpr uint64_t kZero = uint64_t{1} << 31;

  static uint64_t of_register(unsigned number) { return kMark | uint64_t{number} << 40 | kZero; }

  bool valid() const { return (value & ~(kLoaded | uint64_t{15} << 40 | 0xffffffff)) == kMark; }
  bool loaded() const { return value & kLoaded; }
  uint8_t base() const { return value >> 40 & 15; }
  int64_t offset() const { return static_cast<int64_t>((value & 0xffffffff) - kZero); }

  uint64_t value;
};

// What the accessors serve during one step.
struct Step {
  Memory& memory;
  const Module& module;
  Address address;
  const Registers* registers;  // null for made-up ones
  bool covered = false;        // by call-frame information
  bool unreadable = false;
};

int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t* info, int want_rules,
                   void* argument) {
  struct Header {
    uint8_t version, frame_encoding, count_encoding, table_encoding;
    int32_t frame;
    uint32_t count;
  };
  Step& step = *static_cast<Step*>(argument);
  const Address at = step.module.eh_frame_hdr;
  const auto header = at ? step.memory.read<Header>(at) : std::nullopt;
  if (!header || header->version != 1 || (header->frame_encoding & 7) != DW_EH_PE_udata4 ||
      header->count_encoding != DW_EH_PE_udata4 ||
      header->table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    return -UNW_EINVAL;
  }
  unw_dyn_info_t table{.start_ip = step.module.range.start.value(),
                       .end_ip = step.module.range.end.value(),
                       .format = UNW_INFO_FORMAT_REMOTE_TABLE};
  table.u.rti.segbase = at.value();
  table.u.rti.table_data = at.value() + sizeof(Header);
  table.u.rti.table_len = header->count;  // in words, and an entry is one
  step.covered =
      step.module.range.contains(Address(pc)) &&
      UNW_OBJ(dwarf_search_unwind_table)(space, pc, &table, info, want_rules, &step) == 0;
  // UNW_ENOINFO would make libunwind guess, and not say so.
  return step.covered ? 0 : -UNW_EINVAL;
}

int access_mem(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write, void* argument) {
  Step& step = *static_cast<Step*>(argument);
  if (write) return -UNW_EINVAL;
  if (const Symbolic made_up{address}; !step.registers && made_up.valid()) {
    *value = address | Symbolic::kLoaded;
    return made_up.loaded() ? -UNW_EINVAL : 0;
  }
  const auto word = step.memory.read<uint64_t>(Address(address));
  step.unreadable |= !word;
  *value = word.value_or(0);
  return word ? 0 : -UNW_EINVAL;
}

int access_reg(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int write,
               void* argument) {
  const Step& step = *static_cast<Step*>(argument);
  const auto known = number == UNW_X86_64_RIP ? step.address.value()
                     : step.registers         ? step.registers->get(number)
                                              : Symbolic::of_register(number);
  *value = known.value_or(0);
  return known && !write ? 0 : -UNW_EBADREG;
}

unw_accessors_t accessors{
    .find_proc_info = find_proc_info,
    .put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {},
    .get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; },
    .access_mem = access_mem,
    .access_reg = access_reg,
    .access_fpreg = [](unw_addr_space_t, unw_regnum_t, unw_fpreg_t*, int,
                       void*) { return -UNW_EBADREG; }};

std::optional<uint64_t> register_of(unw_cursor_t& cursor, unsigned number) {
  unw_word_t value = 0;
  if (unw_get_reg(&cursor, static_cast<unw_regnum_t>(number), &value) != 0) return std::nullopt;
  return value;
}

// Reads the rule off a cursor that has stepped from made-up values.
Rule learn(unw_cursor_t& cursor) {
  const Symbolic cfa{register_of(cursor, UNW_X86_64_RSP).value_or(0)};
  if (!cfa.valid() || cfa.loaded()) return {Rule::Kind::kComputed};
  Rule rule{Rule::Kind::kOffsets, cfa.base(), static_cast<int32_t>(cfa.offset())};
  for (unsigned number = 0; number <= UNW_X86_64_RIP; ++number) {
    const bool is_pc = number == UNW_X86_64_RIP;
    if (number == UNW_X86_64_RSP || !(is_pc || arch_of(kCpu).callee_saved >> number & 1)) continue;
    const Symbolic found{register_of(cursor, number).value_or(0)};
    const uint8_t name = is_pc ? Rule::Saved::kPc : number;
    if (found.value == 0 && !is_pc) continue;
    if (found.value == Symbolic::of_register(number)) {
      rule.unchanged |= uint64_t{1} << number;
    } else if (found.valid() && found.loaded() && found.base() == cfa.base()) {
      rule.saved.push_back(
          {name, Rule::Saved::kStack, static_cast<int32_t>(found.offset() - cfa.offset())});
    } else if (found.value == Symbolic::of_register(found.base())) {
      rule.saved.push_back({name, found.base(), 0});
    } else {
      return {Rule::Kind::kComputed};
    }
  }
  return rule;
}

}  // namespace

struct LibunwindRules::State {
  Memory& memory;
  std::unique_ptr<unw_addr_space, decltype(&unw_destroy_addr_space)> space{
      unw_create_addr_space(&accessors, 0), unw_destroy_addr_space};

  // Negative on failure.
  int take(Step& step, unw_cursor_t& cursor) const {
    return space && unw_init_remote(&cursor, space.get(), &step) == 0 ? unw_step(&cursor) : -1;
  }
};

LibunwindRules::LibunwindRules(Memory& memory) : state_(new State{memory}) {}

Rule LibunwindRules::find(const Module& module, Address address) {
  Step step{state_->memory, module, address, nullptr};
  unw_cursor_t cursor;
  const int result = state_->take(step, cursor);
  if (!step.covered) return {};
  if (result < 0) return {Rule::Kind::kComputed};
  if (register_of(cursor, UNW_X86_64_RIP) == 0) return {Rule::Kind::kOutermost};
  return learn(cursor);
}

std::optional<Stop> LibunwindRules::step(const Module& module, Address address,
                                         Registers& registers) {
  Step step{state_->memory, module, address, &registers};
  unw_cursor_t cursor;
  if (state_->take(step, cursor) < 0) {
    return step.unreadable ? Stop{WalkEnd::kUnreadableMemory, "the frame is in unreadable memory"}
                           : kCannotCompute;
  }
  Registers caller(kCpu, Address(register_of(cursor, UNW_X86_64_RIP).value_or(0)), Address());
  for (unsigned number = 0; number < kGeneralRegisters; ++number) {
    if (!(arch_of(kCpu).callee_saved >> number & 1)) continue;
    if (const auto value = register_of(cursor, number)) caller.set(number, *value);
  }
  registers = caller;
  return std::nullopt;
}

#else

namespace epitaph {

struct LibunwindRules::State {};

LibunwindRules::LibunwindRules(Memory&) {}

Rule LibunwindRules::find(const Module&, Address) { return {}; }

std::optional<Stop> LibunwindRules::step(const Module&, Address, Registers&) {
  return kCannotCompute;
}

#endif

LibunwindRules::~LibunwindRules() = default;

}  // namespace epitaph
