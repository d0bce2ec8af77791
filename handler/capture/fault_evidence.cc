#include "handler/capture/fault_evidence.h"

#include <csignal>

#include "handler/arch/arch.h"
#include "handler/capture/fault_site.h"
#include "handler/evidence/access.h"
#include "handler/symbols/dynamic_section.h"
#include "handler/unwind/unwinder.h"
#include "schema/text/text.h"

namespace epitaph {
namespace {

// No library's own addresses reach further.
constexpr Address kLargestLibrary(1 << 30);
// An entry of aarch64's PLT leaves the address of its slot here.
constexpr unsigned kArmSlotRegister = 16;

std::vector<Area> areas_of(Target& target, const Modules& modules, Unwinder* unwinder,
                           const Registers& crashed, int32_t crashed_tid) {
  const MemoryLayout layout =
      unwinder ? unwinder->locate_memory(Deadline::after({})) : MemoryLayout();
  std::vector<Area> areas = {{layout.java_heap, v1::Pointee::JAVA_HEAP}};
  for (const AddressRange& range : layout.code) areas.push_back({range, v1::Pointee::CODE_CACHE});
  const auto add_stack = [&](int32_t tid, Address sp) {
    const Mapping* mapping = modules.find_mapping(sp);
    // A stack of the program's own making may be a small part of its heap.
    if (mapping && mapping->writable && (mapping->path.empty() || mapping->path == "[stack]")) {
      areas.push_back({mapping->range, v1::Pointee::STACK, tid});
    }
  };
  add_stack(crashed_tid, crashed.sp());
  for (const Thread& thread : target.threads()) {
    if (thread.registers && thread.tid != crashed_tid)
      add_stack(thread.tid, thread.registers->sp());
  }
  return areas;
}

// musl loads a library that lacks a function, and leaves the function's slot as the linker wrote
// it: an address in the file, without the place at which the library was loaded.
void add_unresolved_call(Target& target, const Modules& modules, const Registers& registers,
                         v1::Signal& signal) {
  const Cpu cpu = target.cpu();
  const auto link = arch_of(cpu).link;
  const auto from =
      link ? registers.get(*link) : target.memory().read<uint64_t>(cpu, registers.sp());
  const Module* caller = modules.find(Address(from.value_or(0)));
  std::vector<v1::UnresolvedCall> calls;
  for (const Module* module : modules.all()) {
    const DynamicSection section(cpu, target.memory(), *module);
    for (const auto& import : section.imports_bound_to(registers.pc())) {
      if (cpu == Cpu::kAarch64 && registers.get(kArmSlotRegister) != import.slot.value()) continue;
      v1::UnresolvedCall& call = calls.emplace_back();
      call.set_symbol(valid_utf8(import.name));
      call.set_version(valid_utf8(import.version));
      call.set_path(valid_utf8(module->path));
      if (module != caller) continue;
      *signal.mutable_unresolved_call() = call;
      return;
    }
  }
  // After a tail call, the return address is in another module.
  if (calls.size() == 1) *signal.mutable_unresolved_call() = calls[0];
}

}  // namespace

FaultEvidence::FaultEvidence(Target& target, Modules& modules, Unwinder* unwinder,
                             const Registers& registers, const SignalInfo& signal,
                             v1::Report& report)
    : pc_(registers.pc()),
      areas_(areas_of(target, modules, unwinder, registers, report.signal().tid())) {
  if (signal.foreign_handler == Address(1)) report.mutable_signal()->set_foreign_handler("SIG_DFL");
  if (const Module* module = modules.find(signal.foreign_handler)) {
    report.mutable_signal()->set_foreign_handler(valid_utf8(module->path));
  }
  // The pc is past the instruction after a trap, and unrelated to a signal that was sent.
  if (signal.code <= 0 || signal.number == SIGTRAP || signal.number == SIGSYS) return;
  const Mapping* code = modules.find_mapping(pc_);
  if (code && code->executable) code_ = read_code(target.memory(), pc_);
  if (!code && pc_ && pc_ < kLargestLibrary) {
    add_unresolved_call(target, modules, registers, *report.mutable_signal());
  }
}

void FaultEvidence::finish(Target& target, v1::Report& report) const {
  add_access({target.cpu(), pc_, code_}, AddressMap(report, target.mappings(), areas_), report);
}

}  // namespace epitaph
