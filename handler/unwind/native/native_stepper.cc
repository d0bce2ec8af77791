#include "handler/unwind/native/native_stepper.h"

#include <unordered_map>

#include "handler/unwind/native/bare_frames.h"
#include "handler/unwind/native/libdw_rules.h"
#include "handler/unwind/native/libunwind_rules.h"

namespace epitaph {
namespace {

class RuleStepper final : public NativeStepper {
 public:
  RuleStepper(Cpu cpu, Memory& memory, Modules& modules)
      : cpu_(cpu),
        memory_(memory),
        modules_(modules),
        libunwind_(memory),
        libdw_(cpu, modules),
        bare_(cpu, memory, modules) {}

  std::optional<Stop> step(Position& position, std::vector<WalkedFrame>& frames) override {
    frames.push_back(position.frame());
    position.gap = nullptr;
    Registers& registers = position.registers;
    // A call can be the last instruction of its function.
    const Address address = registers.pc() - !position.interrupted;
    const Rule& rule = rule_at(registers.pc(), position.interrupted);

    std::optional<Stop> stop;
    position.found_by = FoundBy::kCfi;
    switch (rule.kind) {
      case Rule::Kind::kOutermost:
        return Stop{};
      case Rule::Kind::kSignal:
        frames.back().interrupted = true;  // no call comes before a trampoline
        return leave_signal_frame(rule, position);
      case Rule::Kind::kOffsets:
        stop = rule.apply(memory_, registers);
        break;
      case Rule::Kind::kComputed:
        stop = libunwind_.step(*modules_.find(address), address, registers);
        break;
      case Rule::Kind::kEvaluated:
        if (libdw_.step(*modules_.find(address), address, memory_, registers)) break;
        [[fallthrough]];
      case Rule::Kind::kNone:
        stop = bare_.step(position);
        break;
    }
    position.interrupted = false;
    return stop ? stop : check_caller(registers);
  }

  void target_has_run() override {
    for (auto& rules : rules_) {
      std::erase_if(rules, [](const auto& entry) { return !entry.second.in_module; });
    }
    bare_.forget();
    last_code_ = {};
  }

 private:
  struct KnownRule {
    Rule rule;
    bool in_module = false;
  };

  const Rule& rule_at(Address pc, bool interrupted) {
    const auto [entry, added] = rules_[interrupted].try_emplace(pc);
    if (added) {
      const Address address = pc - !interrupted;
      const Module* module = modules_.find(address);
      entry->second = {find_rule(module, pc, address), module != nullptr};
    }
    return entry->second.rule;
  }

  Rule find_rule(const Module* module, Address pc, Address address) {
    Rule rule;
    if (module && cpu_ == Cpu::kX86_64) {
      rule = libunwind_.find(*module, address);
      if (rule.kind == Rule::Kind::kOffsets) return rule;
    }
    if (const Trampoline* trampoline = trampoline_at(cpu_, memory_, pc)) {
      return {.kind = Rule::Kind::kSignal,
              .cfa_offset = static_cast<int32_t>(trampoline->context_offset)};
    }
    if (!module || rule.kind != Rule::Kind::kNone) return rule;
    rule = libdw_.find(*module, address);
    if (rule.kind == Rule::Kind::kNone && is_entry_code(*module, pc))
      return {Rule::Kind::kOutermost};
    return rule;
  }

  // The start-up code of older C libraries, and the loader's, has no call-frame information. A
  // library's entry point means nothing.
  bool is_entry_code(const Module& module, Address pc) const {
    constexpr uint64_t kEntryBytes = 64;
    const std::string_view name = module.file_name();
    return module.entry && pc - module.entry <= kEntryBytes &&
           (name.starts_with("ld-") || name.find(".so") == name.npos);
  }

  std::optional<Stop> leave_signal_frame(const Rule& rule, Position& position) {
    const auto saved = read_context(cpu_, memory_, position.registers.sp() + rule.cfa_offset);
    if (!saved) return Stop{WalkEnd::kUnreadableMemory, "the signal frame is unreadable"};
    position = {*saved, FoundBy::kContext, true};
    return std::nullopt;
  }

  std::optional<Stop> check_caller(Registers& registers) {
    const Address pc(registers.pc().value() & code_mask_);
    registers.set_pc(pc);
    if (last_code_.contains(pc)) return std::nullopt;
    if (const Mapping* mapping = modules_.find_mapping(pc - 1); mapping && mapping->executable) {
      last_code_ = mapping->range;
      return std::nullopt;
    }
    if (bare_.is_code(pc)) return std::nullopt;
    // ppc64's start-up code ends a stack with a null in place of the link register.
    if (!pc && is_ppc64(cpu_)) return Stop{};
    return Stop{WalkEnd::kBadFrame, "the return address is not in code"};
  }

  Cpu cpu_;
  uint64_t code_mask_ = arch_of(cpu_).code_mask;
  Memory& memory_;
  Modules& modules_;
  LibunwindRules libunwind_;
  LibdwRules libdw_;
  BareFrames bare_;
  std::unordered_map<Address, KnownRule> rules_[2];  // by whether the frame was interrupted
  AddressRange last_code_;
};

}  // namespace

std::unique_ptr<NativeStepper> make_native_stepper(Cpu cpu, Memory& memory, Modules& modules) {
  return std::make_unique<RuleStepper>(cpu, memory, modules);
}

}  // namespace epitaph
