// Faults below a function whose frame only DWARF expressions describe. It aligns its stack, keeps
// the old stack pointer in the new frame, and has no frame pointer.

__attribute__((noinline)) void fault(void) { *(volatile int*)0 = 1; }

void realigned(void);
__asm__(
    ".text\n.globl realigned\n.type realigned, %function\nrealigned:\n.cfi_startproc\n"
#if defined(__aarch64__)
    "mov x9, sp\nsub x10, sp, 512\nand sp, x10, -256\nstp x9, x30, [sp, 16]\n"
    "str x29, [sp]\nmov x29, 0\n"
    ".cfi_escape 0x0f, 3, 0x8f, 16, 0x06\n"  // the CFA is [sp + 16]
    ".cfi_escape 0x10, 30, 2, 0x8f, 24\n"    // x30 is at sp + 24
    ".cfi_escape 0x10, 29, 2, 0x8f, 0\n"     // x29 is at sp
    "bl fault\n"
#else
    "mflr 0\nmr 9, 1\naddi 1, 1, -512\nclrrdi 1, 1, 8\nstd 9, 48(1)\nstd 0, 56(1)\n"
    "li 0, 0\nstd 0, 0(1)\n"
    ".cfi_escape 0x0f, 3, 0x71, 48, 0x06\n"  // the CFA is [r1 + 48]
    ".cfi_escape 0x10, 65, 2, 0x71, 56\n"    // the link register is at r1 + 56
    "bl fault\n"
#endif
    "nop\n.cfi_endproc\n.size realigned, . - realigned\n");

int main(void) {
  realigned();
  return 1;
}
