"""The look-ahead's decoders beside GNU objdump."""

import re
import subprocess
from dataclasses import dataclass

from support.paths import BUILD

OBJDUMP = {
    "x86_64": ["objdump", "-mi386:x86-64", "-Mintel", "--insn-width=16"],
    "aarch64": ["aarch64-linux-gnu-objdump", "-maarch64"],
    "ppc64le": ["powerpc64le-linux-gnu-objdump", "-mpowerpc:common64", "-EL", "-Mpower9"],
}
LINE = re.compile(r"^ *(\w+):\t([0-9a-f ]+)\t(?:\{\w+\} )?(\S+)[ \t]*(.*)", re.M)
COMMENT = re.compile(r"(//|# ).*")


@dataclass
class Listed:
    """An instruction as objdump lists it."""
    offset: int
    length: int
    mnemonic: str
    operands: list


@dataclass
class Decoded:
    length: int
    flow: str
    target: int  # 0 unless it is in the instruction
    written: set


def disassemble(cpu, path):
    text = subprocess.check_output([*OBJDUMP[cpu], "-D", "-bbinary", path], text=True)
    return [
        Listed(int(offset, 16), len(code.replace(" ", "")) // 2, mnemonic,
               [operand.strip() for operand in COMMENT.sub("", operands).split(",")])
        for offset, code, mnemonic, operands in LINE.findall(text)]


def decode(cpu, path, instructions):
    """Pairs each of the listed instructions with a Decoded, or with None."""
    lines = subprocess.check_output(
        [BUILD / "tests/decode_check", cpu, path], text=True,
        input="\n".join(f"{one.offset:x}" for one in instructions)).splitlines()

    def parse(length, flow, target, written):
        return Decoded(int(length), flow, int(target, 16), set(written.split(",")) - {""})

    return list(zip(
        instructions, [None if line == "-" else parse(*line.split()) for line in lines],
        strict=True))
