// cpu.h has the contracts. A Context is the pc, the mask of known registers, and 33 registers.
#include "client/cpu/hook_list.h"

#define REGISTER(number) (16 + 8 * (number))

.macro begin name
  .globl \name
  .type \name, %function
  .p2align 4
\name:
  .cfi_startproc
.endm

.macro finish name
  .cfi_endproc
  .size \name, . - \name
.endm

// Each CPU has a macro `numbered`, which jumps to a label with a number in a scratch register.
.macro forwarder name
  .p2align 4
#ifdef EPITAPH_SHARED
  .globl \name
  .type \name, %function
\name:
#endif
  numbered .Lhook, 1f
#ifdef EPITAPH_SHARED
  .size \name, . - \name
#endif
  .set .Lhook, .Lhook + 1
.endm

#define FORWARDER(name) forwarder name;
.macro all_forwarders
  .set .Lhook, 0
  EPITAPH_HOOKS(FORWARDER)
1:
.endm

.macro all_signal_stubs
  .set .Lstub, 0
  .rept EPITAPH_SIGNAL_STUBS
  .p2align 4
  numbered .Lstub, 1f
  .set .Lstub, .Lstub + 1
  .endr
1:
.endm

  .text

#if defined(__x86_64__)

.macro numbered number, label
  mov $\number, %r11d
  jmp \label
.endm

.macro with_caller name, target
  begin \name
  lea \target(%rip), %r11
  jmp epitaph_with_caller
  finish \name
.endm

  begin epitaph_with_caller
  .hidden epitaph_with_caller
  sub $296, %rsp
  .cfi_adjust_cfa_offset 296
  mov 296(%rsp), %rax
  mov %rax, (%rsp)
  movq $0xf0c8, 8(%rsp)
  mov %rbx, REGISTER(3)(%rsp)
  mov %rbp, REGISTER(6)(%rsp)
  lea 304(%rsp), %rax
  mov %rax, REGISTER(7)(%rsp)
  .irp n, 12, 13, 14, 15
  mov %r\n, REGISTER(\n)(%rsp)
  .endr
  mov %rsp, %rcx
  call *%r11
  add $296, %rsp
  .cfi_adjust_cfa_offset -296
  ret
  finish epitaph_with_caller

  begin epitaph_call_on_stack
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rsi, %rsp
  call *%rdi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  finish epitaph_call_on_stack

  begin epitaph_forwarders
  all_forwarders
  .irp r, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\r
  .cfi_adjust_cfa_offset 8
  .endr
  mov %r11d, %edx
  mov 56(%rsp), %rcx
  call epitaph_before_call
  mov %rax, %r11
  .irp r, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\r
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  finish epitaph_forwarders

  begin epitaph_signal_stubs
  all_signal_stubs
  mov %rsp, %r8
  .irp r, rdi, rsi, rdx, r11, r11
  push %\r
  .cfi_adjust_cfa_offset 8
  .endr
  mov %r11d, %ecx
  call epitaph_place_signal
  mov %rdx, %r11
  .irp r, rcx, rcx, rdx, rsi, rdi
  pop %\r
  .cfi_adjust_cfa_offset -8
  .endr
  .irp r, rsi, rdx, rsp
  add %rax, %\r
  .endr
  xor %eax, %eax
  jmp *%r11
  finish epitaph_signal_stubs

#elif defined(__aarch64__)

.macro numbered number, label
  mov x9, \number
  b \label
.endm

.macro enter_frame size
  stp x29, x30, [sp, -\size]!
  .cfi_def_cfa_offset \size
  .cfi_offset 29, -\size
  .cfi_offset 30, 8 - \size
  mov x29, sp
.endm

.macro leave_frame size
  ldp x29, x30, [sp], \size
  .cfi_def_cfa sp, 0
  .cfi_restore 29
  .cfi_restore 30
.endm

.macro with_caller name, target
  begin \name
  mov x9, x29
  enter_frame 304
  add x3, sp, 16
  mov x10, 0xbff80000
  stp x30, x10, [x3]
  .irp n, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28
  str x\n, [x3, REGISTER(\n)]
  .endr
  str x9, [x3, REGISTER(29)]
  add x9, sp, 304
  str x9, [x3, REGISTER(31)]
  bl \target
  leave_frame 304
  ret
  finish \name
.endm

  begin epitaph_call_on_stack
  enter_frame 16
  .cfi_def_cfa_register 29
  mov sp, x1
  blr x0
  mov sp, x29
  leave_frame 16
  ret
  finish epitaph_call_on_stack

  begin epitaph_forwarders
  all_forwarders
  enter_frame 80
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  str x\n, [sp, REGISTER(\n)]
  .endr
  mov x2, x9
  mov x3, x30
  bl epitaph_before_call
  mov x16, x0
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  ldr x\n, [sp, REGISTER(\n)]
  .endr
  leave_frame 80
  br x16
  finish epitaph_forwarders

  begin epitaph_signal_stubs
  all_signal_stubs
  mov x4, sp
  enter_frame 48
  stp x0, x1, [sp, 16]
  stp x2, x9, [sp, 32]
  mov x3, x9
  bl epitaph_place_signal
  mov x9, x0
  mov x16, x1
  ldp x0, x1, [sp, 16]
  ldp x2, x3, [sp, 32]
  leave_frame 48
  .irp r, x1, x2, x29, sp
  add \r, \r, x9
  .endr
  br x16
  finish epitaph_signal_stubs

#elif defined(__powerpc64__)
  .abiversion 2

.macro numbered number, label
  li 11, \number
  b \label
.endm

.macro enter_frame size
  mflr 0
  std 0, 16(1)
  stdu 1, -\size(1)
  .cfi_def_cfa_offset \size
  .cfi_offset 65, 16
.endm

.macro leave_frame size
  addi 1, 1, \size
  .cfi_def_cfa 1, 0
  ld 0, 16(1)
  mtlr 0
  .cfi_restore 65
.endm

// Only after enter_frame, since it changes the link register.
.macro find_toc
  bcl 20, 31, 9f
9:
  mflr 2
  addis 2, 2, (.TOC. - 9b)@ha
  addi 2, 2, (.TOC. - 9b)@l
.endm

.macro with_caller name, target
  begin \name
  enter_frame 320
  std 2, 24(1)
  addi 6, 1, 32
  std 0, 0(6)
  li 0, -16382
  clrldi 0, 0, 32
  std 0, 8(6)
  addi 0, 1, 320
  std 0, REGISTER(1)(6)
  .irp n, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  std \n, REGISTER(\n)(6)
  .endr
  find_toc
  bl \target
  nop
  ld 2, 24(1)
  leave_frame 320
  blr
  finish \name
.endm

  begin epitaph_call_on_stack
  enter_frame 48
  std 31, 40(1)
  .cfi_offset 31, -8
  mr 31, 1
  .cfi_def_cfa_register 31
  stdu 1, -32(4)
  mr 1, 4
  mr 12, 3
  mtctr 12
  bctrl
  mr 1, 31
  .cfi_def_cfa_register 1
  ld 31, 40(1)
  .cfi_restore 31
  leave_frame 48
  blr
  finish epitaph_call_on_stack

// The caller has come through its PLT, and so restores its own TOC pointer.
  begin epitaph_forwarders
  all_forwarders
  enter_frame 112
  .irp n, 3, 4, 5, 6, 7, 8, 9, 10
  std \n, REGISTER(\n)(1)
  .endr
  mr 5, 11
  mr 6, 0
  find_toc
  bl epitaph_before_call
  nop
  mr 12, 3
  mtctr 12
  .irp n, 3, 4, 5, 6, 7, 8, 9, 10
  ld \n, REGISTER(\n)(1)
  .endr
  leave_frame 112
  bctr
  finish epitaph_forwarders

  begin epitaph_signal_stubs
  all_signal_stubs
  mr 7, 1
  mr 6, 11
  enter_frame 80
  .irp n, 3, 4, 5, 6
  std \n, REGISTER(\n)(1)
  .endr
  find_toc
  bl epitaph_place_signal
  nop
  mr 11, 3
  mr 12, 4
  mtctr 12
  .irp n, 3, 4, 5, 6
  ld \n, REGISTER(\n)(1)
  .endr
  leave_frame 80
  .irp n, 4, 5, 1
  add \n, \n, 11
  .endr
  bctr
  finish epitaph_signal_stubs

#endif

  with_caller epitaph_snapshot, epitaph_snapshot_from
  with_caller Java_epitaph_Native_snapshot, epitaph_java_snapshot_from
  with_caller epitaph_vm_write, epitaph_vm_write_from
  with_caller epitaph_vm_exit, epitaph_vm_exit_from
  with_caller epitaph_vm_exit_now, epitaph_vm_exit_now_from
  with_caller epitaph_vm_fill_in, epitaph_vm_fill_in_from
  with_caller epitaph_vm_halt, epitaph_vm_halt_from
  with_caller epitaph_exit, epitaph_exit_from
  with_caller epitaph_exit_now, epitaph_exit_now_from
  with_caller epitaph_copy_stack, epitaph_copy_stack_from
  .hidden epitaph_vm_halt, epitaph_exit, epitaph_exit_now, epitaph_copy_stack
  .hidden epitaph_vm_write, epitaph_vm_exit, epitaph_vm_exit_now, epitaph_vm_fill_in
  .hidden epitaph_call_on_stack, epitaph_forwarders, epitaph_signal_stubs

  .section .note.GNU-stack, "", %progbits
