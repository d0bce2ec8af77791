#include "handler/unwind/hotspot/layout.h"

#include <fmt/core.h>

#include "handler/unwind/hotspot/instruction.h"

namespace epitaph::hotspot {
namespace {

int major_version(const VmTables& tables, Peek peek) {
  const auto major = peek.at<int32_t>(Address(tables["Abstract_VM_Version::_vm_major_version"]));
  // Until JDK 9 HotSpot had version numbers of its own, and JDK 8's is 25.
  const bool own_numbers = tables["Abstract_VM_Version::_vm_security_version"] == kAbsent;
  return own_numbers && major != 0 ? major - 17 : major;
}

CpuLayout cpu_layout(const VmTables& tables, Cpu cpu, int major) {
  // Virtual threads gave a `frame` one more word.
  const uint64_t saved_fp = major >= 19 ? 40 : 32;
  switch (cpu) {
    case Cpu::kX86_64:
      return {.back_chain = false,
              .method_slot = -24,
              .sender_sp_slot = -8,
              .bcp_slots = {-64, -56},
              .call_wrapper_slot = -48,
              .locals_slot = -56,
              .thread_register = 15,
              .bcp_register = 13,
              .sender_sp_register = 13,
              .exception_pc_register = 1,
              .saved_fp = saved_fp,
              .saved_sp = saved_fp + kWord,
              .entry_saves = {{3, 1, -56, 0}, {12, 4, -64, -8}}};
    case Cpu::kAarch64:
      return {.back_chain = false,
              .method_slot = -24,
              .sender_sp_slot = -8,
              .bcp_slots = {-72, -56},
              .call_wrapper_slot = -64,
              .locals_slot = -64,
              .thread_register = 28,
              .bcp_register = 22,
              .sender_sp_register = static_cast<uint8_t>(major >= 20 ? 19 : 13),
              .exception_pc_register = 3,
              .saved_fp = saved_fp,
              .saved_sp = saved_fp + kWord,
              .entry_saves = {{19, 10, -72, -8}}};
    case Cpu::kPpc64le:
    case Cpu::kPpc64:
      break;
  }
  const auto locals = static_cast<int64_t>(-tables["frame::entry_frame_locals_size"]);
  return {.back_chain = true,
          .method_slot = -104,
          .sender_sp_slot = -32,
          .bcp_slots = {-64, -64},
          .call_wrapper_slot = locals,
          .locals_slot = -88,
          .thread_register = 16,
          .bcp_register = 14,
          .sender_sp_register = kNoRegister,
          .exception_pc_register = 4,
          .saved_fp = saved_fp + kWord,
          .saved_sp = 0,
          .entry_saves = {{14, 18, locals + 32, 8}}};
}

}  // namespace

Layout::Layout(const VmTables& tables, Peek peek, Cpu target_cpu)
    : tables_(tables),
      major(major_version(tables, peek)),
      cpu(cpu_layout(tables, target_cpu, major)) {
  if (target_cpu == Cpu::kPpc64) {
    fault = "big-endian JVMs are not supported";
  } else if (major == 0) {
    fault = "libjvm's tables are missing or not yet filled in";
  }
}

uint64_t Layout::need(std::string_view names) {
  const uint64_t value = tables_[names];
  if (value == kAbsent && fault.empty()) fault = fmt::format("this JVM does not export {}", names);
  return value;
}

Layout::Part Layout::part(std::string_view pointer, std::string_view offset,
                          decltype(Part::form) form) {
  if (tables_[pointer] != kAbsent) return {tables_[pointer], Part::kPointer};
  return {need(offset), form};
}

}  // namespace epitaph::hotspot
