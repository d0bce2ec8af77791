// What differs between CPUs. stubs.S has the part that C++ cannot say. All is signal-safe.
#pragma once

#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#include "client/cpu/hook_list.h"
#include "schema/handoff/region.h"

extern "C" {

// Calls `function` with the stack pointer just under `top`.
void epitaph_call_on_stack(void (*function)(), void* top);

// One stub for each of EPITAPH_HOOKS, which the shared library exports under that name. Stub N
// calls epitaph_before_call and then jumps to the function that it returns. That one finds its
// arguments and its return address untouched, which a variadic function, vfork and dlsym need.
void epitaph_forwarders();
void* epitaph_before_call(void* first, const char* second, uintptr_t number, uintptr_t caller);

// Signal handlers. Stub N calls epitaph_place_signal, adds `shift` to its stack pointer and to its
// two pointer arguments, and jumps to `handler` with N as a fourth argument.
struct Placement {
  intptr_t shift;
  void* handler;
};
void epitaph_signal_stubs();
Placement epitaph_place_signal(int signal, siginfo_t* info, ucontext_t* context, unsigned number,
                               uintptr_t stack_pointer);

// Each of these, like the two that take a snapshot, passes its first three arguments to a function
// whose name ends in "_from", with its caller's Context as the fourth.
void epitaph_vm_write();
void epitaph_vm_exit();
void epitaph_vm_exit_now();
void epitaph_vm_fill_in();
void epitaph_vm_halt();
void epitaph_exit();
void epitaph_exit_now();
}

namespace epitaph::client {

// Of the two rows of stubs.
inline void* stub_at(void (*row)(), unsigned number) {
  return reinterpret_cast<char*>(row) + size_t{number} * EPITAPH_STUB_BYTES;
}

#if defined(__x86_64__)
inline constexpr unsigned kStackPointer = 7;
inline constexpr uint32_t kJumpSlot = 7;  // ELF relocation types
inline constexpr uint32_t kGlobalData = 6;
inline constexpr long kMemfdCreate = 319;  // these two for old C libraries
inline constexpr long kSeccomp = 317;
inline constexpr size_t kLargestPage = 4 << 10;

inline long trap(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 asm("r10") = d, r8 asm("r8") = e, r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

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
inline constexpr long kMemfdCreate = 279;
inline constexpr long kSeccomp = 277;
inline constexpr size_t kLargestPage = 64 << 10;

inline long trap(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 asm("x8") = number, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
  register long x3 asm("x3") = d, x4 asm("x4") = e, x5 asm("x5") = f;
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return x0;
}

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
inline constexpr long kMemfdCreate = 360;
inline constexpr long kSeccomp = 358;
inline constexpr size_t kLargestPage = 64 << 10;

inline long trap(long number, long a, long b, long c, long d, long e, long f) {
  register long r0 asm("r0") = number, r3 asm("r3") = a, r4 asm("r4") = b, r5 asm("r5") = c;
  register long r6 asm("r6") = d, r7 asm("r7") = e, r8 asm("r8") = f;
  asm volatile("sc\n bns+ 1f\n neg %1, %1\n1:"
               : "+r"(r0), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7), "+r"(r8)
               :
               : "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
  return r3;
}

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
