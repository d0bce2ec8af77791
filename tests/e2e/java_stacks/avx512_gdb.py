"""Run by gdb: makes JDK 17 generate the code of any UseAVX level, whatever this CPU has.

The JVM is stopped before it runs Java code. Its stubs and its interpreter go to the file "code".
Then a routine that copies arrays is stepped through, with `pns json` at each instruction.
"""

import re
import struct

import gdb

# Offsets in JDK 17's VM_Version::CpuidInfo.
LEAF_7_EBX, LEAF_7_ECX, XCR0, VECTOR_SAVES, END = 52, 56, 256, 264, 648
AVX512_F_DQ_CD_BW_VL, BMI2, AVX2, VBMI_VAES_VPCLMULQDQ = 0xd0030000, 0x100, 0x20, 0x642
MAX_STEPS = 100


def run(*commands):
    return "".join(gdb.execute(command, to_string=True) for command in commands)


def number(expression):
    return int(gdb.parse_and_eval(f"(unsigned long) {expression}"))


def variable(symbol):
    return number(f"*(void**) &{symbol}")


def routine():
    return variable("_ZN12StubRoutines25_jbyte_disjoint_arraycopyE")


def set_registers(**values):
    for name, value in values.items():
        run(f"set ${name} = {value}", "frame 0")


def claim_avx512():
    run("tbreak *_ZN10VM_Version22get_processor_featuresEv", "continue")
    run(f"tbreak *{variable('_ZL17get_cpu_info_stub')}", "continue")
    info = number("$rdi")
    run(f"tbreak *{number('*(void**) $sp')}", "continue")
    for offset, bits in [
        (LEAF_7_EBX, AVX512_F_DQ_CD_BW_VL | BMI2 | AVX2), (LEAF_7_ECX, VBMI_VAES_VPCLMULQDQ),
        (XCR0, 0xe6),
    ]:
        run(f"set *(unsigned*) {info + offset} |= {bits}")
    # The JVM checks that a signal leaves this pattern in the vector registers.
    pattern = struct.pack("I", 0xcafebabe) * ((END - VECTOR_SAVES) // 4)
    gdb.selected_inferior().write_memory(info + VECTOR_SAVES, pattern)


def save_code():
    mappings = re.findall(r"(0x\w+) +(0x\w+) +0x\w+ +0x\w+ +rwxp", run("info proc mappings"))
    [(start, end)] = [one for one in mappings if int(one[0], 16) <= routine() < int(one[1], 16)]
    run(f"dump binary memory code {start} {end}")


def step_through_arraycopy():
    """Calls the routine from where the thread stands, and steps over what this CPU cannot run."""
    home, sp = number("$pc"), number("$sp") - 4096
    run(f"set *(long*) {sp - 8} = {home}")
    set_registers(sp=sp - 8, rdi=sp, rsi=sp + 1024, rdx=100, pc=routine())
    for _ in range(MAX_STEPS):
        if number("$pc") == home:
            return print("returned")
        [instruction] = gdb.newest_frame().architecture().disassemble(number("$pc"))
        print("at", instruction["asm"])
        gdb.execute("pns json")
        if instruction["asm"].startswith(("v", "k")):
            set_registers(pc=instruction["addr"] + instruction["length"])
        else:
            run("stepi")


run("set breakpoint pending on", "handle SIGSEGV nostop noprint pass", "tbreak JNI_CreateJavaVM",
    "run")
claim_avx512()
run("tbreak *_Z18stubRoutines_init2v", "continue")
run(f"tbreak *{number('*(void**) $sp')}", "continue")
save_code()
step_through_arraycopy()
run("kill")
