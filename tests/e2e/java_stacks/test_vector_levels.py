"""The x86-64 decoder on vector code that this CPU need not have, against objdump."""

import itertools
import json
import re
from pathlib import Path

import pytest

from support.disassembly import decode, disassemble
from support.jdks import DEBIAN_JDK
from support.oracles import gdb
from support.paths import BUILD

SLOT = 16
# Opcodes that go on in the field of a register.
GROUPS = [0x71, 0x72, 0x73, 0xae, 0xc6, 0xc7, 0xf3]
# Extensions that HotSpot does not use, and of which Zydis 4.0 lacks some or all:
# CMPCCXADD, AVX-NE-CONVERT, AVX-VNNI-INT8 and AMX.
NEWER = re.compile(r"cmp\w+xadd|vbcstne|vcvtne[eo]|vpdpb(ss|su|uu)d|tdp|.*tile")
WRITES_NO_OPERAND = re.compile(r"cmp$|test|push|bt$|call|jmp|mul$|i?div|nop|out|xchg")


def general_register(operand):
    """The 64-bit register that an operand is a part of, if any."""
    if match := re.fullmatch(r"(r\d+)[dwb]?", operand):
        return match[1]
    if match := re.fullmatch(r"[er]?([abcd])[xlh]|[er]?([sd]i|[sb]p)l?", operand):
        return f"r{match[1]}x" if match[1] else f"r{match[2]}"
    return None


def assert_agrees(listed, decoded):
    assert decoded and decoded.length == listed.length, listed
    destination = general_register(listed.operands[0])
    if destination and not WRITES_NO_OPERAND.match(listed.mnemonic) and listed.operands[1:]:
        assert destination in decoded.written, listed
    if listed.mnemonic[0] in "vk":
        # The string comparisons leave an index in rcx.
        implied = {"rcx"} if re.match("vpcmp.stri", listed.mnemonic) else set()
        assert decoded.written == {destination, *implied} - {None}, listed
        assert decoded.flow == "next", listed
    if listed.mnemonic.startswith("j"):
        assert decoded.flow == ("jump" if listed.mnemonic == "jmp" else "branch"), listed
        if listed.operands[0].startswith("0x"):
            assert decoded.target == int(listed.operands[0], 16), listed


def vector_encodings():
    """Every VEX and EVEX opcode at each width, on registers and on memory, masked and not."""
    for table, opcode, wide, prefix in itertools.product([1, 2, 3, 5, 6], range(256), [0, 1],
                                                         range(4)):
        middle = wide << 7 | 0x78 | prefix
        heads = [[0xc4, 0xe0 | table, middle | length << 2] for length in (0, 1) if table <= 3]
        heads += [[0x62, 0xf0 | table, middle | 4, last] for last in (0x08, 0x2a, 0x4a)]
        for head, register in itertools.product(heads, range(8) if opcode in GROUPS else [1]):
            # [rsp + disp8], which EVEX scales, and a register. Then a constant and one long nop.
            for operands in ([0x44 | register << 3, 0x24, 1], [0xc3 | register << 3]):
                yield bytes([*head, opcode, *operands]).ljust(SLOT - 1, b"\x66") + b"\x90"


def test_every_vector_instruction(tmp_path):
    """objdump also lists some forms that are invalid, so one form of each mnemonic has to do."""
    path = tmp_path / "code"
    path.write_bytes(b"".join(vector_encodings()))
    listed = [
        one for one in disassemble("x86_64", path)
        if one.offset % SLOT == 0 and "bad" not in f"{one.mnemonic}{one.operands}"
        and not NEWER.match(one.mnemonic)]
    known = set()
    for one, decoded in decode("x86_64", path, listed):
        if decoded:
            assert_agrees(one, decoded)
            known.add(one.mnemonic)
    assert {"kmovq", "kortestq", "vpternlogq", "vpcompressb", "vpscatterdd"} - known == set()
    assert {one.mnemonic for one in listed} - known == set()


@pytest.mark.parametrize("level", range(4))
def test_the_code_that_hotspot_generates(level, tmp_path):
    script = Path(__file__).with_name("avx512_gdb.py")
    output = gdb(
        f"cd {tmp_path}", f"source {BUILD}/share/epitaph/pns.py", f"source {script}",
        target=["--args", DEBIAN_JDK.java, f"-XX:UseAVX={level}", "-XX:+UseSerialGC", "-version"])
    assert "\nreturned\n" in output, output[-2000:]
    assert ("at kmov" in output) == (level == 3)
    walks = [json.loads(line)["threads"][0] for line in re.findall(r'^\{".*', output, re.M)]
    assert len(walks) > 10
    for walk in walks:
        routine, caller, *_ = walk["frames"]
        assert "arraycopy" in routine["function"]
        assert (caller["function"], caller["found_by"]) == ("init_globals()", "instructions")

    # Data lies between the routines, so only what a branch leads to is surely code.
    path = tmp_path / "code"
    listed = disassemble("x86_64", path)
    starts = {one.offset for one in listed}
    targets = {
        int(one.operands[0], 16) for one in listed
        if one.mnemonic in ("je", "jne", "jl", "jb", "jae") and one.length == 6} & starts
    code, reached = [], False
    for one in listed:
        reached = (reached or one.offset in targets) and "bad" not in one.mnemonic
        if reached:
            code.append(one)
        reached &= one.mnemonic not in ("jmp", "ret", "hlt", "int3")
    assert len(code) > 10_000
    for one, decoded in decode("x86_64", path, code):
        assert_agrees(one, decoded)
    assert any("zmm" in "".join(one.operands) for one in code) == (level == 3)
