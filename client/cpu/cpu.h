// What differs between CPUs. stubs.S has the part that C++ cannot say. All is signal-safe.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "schema/handoff/region.h"

extern "C" {

// Calls `function` with the stack pointer just under `top`.
void epitaph_call_on_stack(void (*function)(), void* top);

// Stub N, at kForwarderBytes * N from this symbol, calls epitaph_before_call and then jumps to the
// function that it returns. That one finds its arguments and its return address untouched, which a
// variadic function and dlsym need.
void epitaph_forwarders();
void* epitaph_before_call(void* first, const char* second, uintptr_t number, uintptr_t caller);

// Each of these, like the two that take a snapshot, passes its first three arguments to a function
// whose name ends in "_from", with its caller's Context as the fourth.
void epitaph_vm_write();
void epitaph_vm_exit();
void epitaph_vm_exit_now();
}

namespace epitaph::client {

inline constexpr size_t kForwarderBytes = 16;
inline constexpr size_t kForwarders = 16;

#if defined(__x86_64__)
inline constexpr unsigned kStackPointer = 7;
inline constexpr uint32_t kJumpSlot = 7;  // ELF relocation types
inline constexpr uint32_t kGlobalData = 6;

inline handoff::Context context_of(const ucontext_t& interrupted) {
  static constexpr uint8_t kByDwarf[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15};
  const auto& saved = interrupted.uc_mcontext.gregs;
  handoff::Context context{.pc = static_cast<uint64_t>(saved[REG_RIP]), .known = 0xffff};
  for (unsigned n = 0; n < sizeof kByDwarf; ++n) context.registers[n] = saved[kByDwarf[n]];
  return context;
}
#elif defined(__aarch64__)
inline constexpr unsigned kStackPointer = 31;
inline constexpr uint32_t kJumpSlot = 1026;
inline constexpr uint32_t kGlobalData = 1025;

inline handoff::Context context_of(const ucontext_t& interrupted) {
  const auto& saved = interrupted.uc_mcontext;
  handoff::Context context{.pc = saved.pc, .known = 0xffffffff};
  for (unsigned n = 0; n < 31; ++n) context.registers[n] = saved.regs[n];
  context.registers[kStackPointer] = saved.sp;
  return context;
}
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
inline constexpr unsigned kStackPointer = 1;
inline constexpr uint32_t kJumpSlot = 21;
inline constexpr uint32_t kGlobalData = 20;

inline handoff::Context context_of(const ucontext_t& interrupted) {
  constexpr unsigned kNextInstruction = 32;
  constexpr unsigned kLink = 36;
  const auto& saved = interrupted.uc_mcontext.gp_regs;
  handoff::Context context{.pc = saved[kNextInstruction], .known = 0x1ffffffff};
  for (unsigned n = 0; n < 32; ++n) context.registers[n] = saved[n];
  context.registers[32] = saved[kLink];
  return context;
}
#else
#error "Epitaph's client supports x86-64, aarch64 and ppc64le"
#endif

}  // namespace epitaph::client
