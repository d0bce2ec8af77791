// What the kernel pushes for a signal handler, and how to move that to another stack.
#pragma once

#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

namespace epitaph::client {

// A frame may move by a multiple of this, which the saved vector registers need.
inline constexpr uintptr_t kFrameAlignment = 64;

template <typename T>
void shift_pointer(T*& pointer, intptr_t shift) {
  if (pointer != nullptr) pointer = reinterpret_cast<T*>(reinterpret_cast<char*>(pointer) + shift);
}

// For each CPU:
//  - kRedZone, the bytes under the stack pointer that interrupted code may be using;
//  - is_kernels_offset(), from a handler's stack pointer to its ucontext_t;
//  - stack_pointer_of(), the interrupted one;
//  - adjust_moved(), for the pointers that a frame holds into itself.
#if defined(__x86_64__)
inline constexpr uintptr_t kRedZone = 128;

inline bool is_kernels_offset(uintptr_t offset) { return offset == 8; }

inline uintptr_t stack_pointer_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

inline void adjust_moved(ucontext_t& context, intptr_t shift) {
  shift_pointer(context.uc_mcontext.fpregs, shift);
}
#elif defined(__aarch64__)
inline constexpr uintptr_t kRedZone = 0;

inline bool is_kernels_offset(uintptr_t offset) { return offset == sizeof(siginfo_t); }

inline uintptr_t stack_pointer_of(const ucontext_t& context) { return context.uc_mcontext.sp; }

inline void adjust_moved(ucontext_t& context, intptr_t shift) {
  constexpr uint32_t kExtraContext = 0x45585401;
  struct Record {
    uint32_t magic;
    uint32_t size;
    char* extra;
  };
  auto* record = reinterpret_cast<Record*>(context.uc_mcontext.__reserved);
  while (record->magic != 0 && record->magic != kExtraContext) shift_pointer(record, record->size);
  if (record->magic == kExtraContext) shift_pointer(record->extra, shift);
}
#else
inline constexpr uintptr_t kRedZone = 512;

// The second is qemu-user's.
inline bool is_kernels_offset(uintptr_t offset) { return offset == 128 || offset == 144; }

inline uintptr_t stack_pointer_of(const ucontext_t& context) {
  return context.uc_mcontext.gp_regs[1];
}

inline void adjust_moved(ucontext_t& context, intptr_t shift) {
  shift_pointer(context.uc_mcontext.regs, shift);
  shift_pointer(context.uc_mcontext.v_regs, shift);
}
#endif

}  // namespace epitaph::client
