"""The decoders of aarch64 and ppc64le against objdump, on random instructions and on libc's."""

import random
import re
import subprocess

from support.disassembly import decode, disassemble
from support.foreign import AARCH64, PPC64LE, on_cpus

# For each CPU: a general register; mnemonics whose first operand is only read; mnemonics that a
# JVM never runs and that the decoder does not know; and mnemonics by their flow.
FACTS = {
    "aarch64": (
        r"[xw](\d+)|w?(sp)",
        r"st(?!l?x|64bv)|cmp|cmn|tst|ccm|[ct]bn?z|bl?r|ret|rmif|setf|cterm|wf",
        r"cpy|set[gpme]|.*64b|st[z2]*g|ldg|.*pac|aut|xpac|irg|bra|blra|eret|drps|sys|tstart|ttest"
        r"|addsvl|addspl|rdsvl|bc\.|udf|dcps|hvc|smc|tcancel",
        {"call": r"blr?$", "jump": r"br?$", "branch": r"b\.|[ct]bn?z", "return": "ret"}),
    "ppc64le": (
        r"r(\d+)",
        r"st|cmp[wdl]|mt|t[wd]|dcb|icb|tlb|slb[im]|copy|paste|ds[ts]|tre|msg|eco",
        r"lsw|l[wd]at|lq|.*cix|mfspr|attn|scv|.*rfi|tlb|slb|ec[io]w|mfsr|mtsr|hash|mfbhrbe|b.*tar"
        r"|tabort|icswx",
        {"call": r"(bl|bctrl|blrl)$", "jump": r"(b|bctr)$", "return": "blr$",
         "branch": r"b(eq|ne|lt|gt|le|ge|dnz|dz)[+-]?$"}),
}


@on_cpus(AARCH64, PPC64LE)
def test_written_registers_and_branches(cpu, tmp_path):
    cpu.require()
    path = tmp_path / "code"
    subprocess.run(
        [f"{cpu.triple}-objcopy", "-Obinary", "-j.text", cpu.libc_root / "lib/libc.so.6", path],
        check=True)
    path.write_bytes(path.read_bytes()[:100_000] + random.Random(1).randbytes(200_000))
    register, only_reads, unknown, flows = FACTS[cpu.name]

    def names(operands):
        prefix = "x" if cpu is AARCH64 else "r"
        words = re.findall(r"\w+", " ".join(operands))
        found = filter(None, (re.fullmatch(register, word) for word in words))
        return [f"{prefix}{one[1]}" if one[1] else "sp" for one in found]

    listed = [
        one for one in disassemble(cpu.name, path)
        if not one.mnemonic.startswith(".") and not re.match(unknown, one.mnemonic)]
    assert len(listed) > 40_000
    wrong = {}
    for one, decoded in decode(cpu.name, path, listed):
        written = decoded.written - {"lr", "ctr"}
        right = one.mnemonic in ("svc", "sc", "lmw") or written <= set(names(one.operands))
        if re.fullmatch(register, one.operands[0]) and not re.match(only_reads, one.mnemonic):
            # An atomic operation on aarch64 names its source first.
            atomic = re.match(r"swp|ld(add|clr|eor|set|[su]m)", one.mnemonic)
            right &= set(names(one.operands[1:2] if atomic else one.operands[:1])) <= written
        elif re.match(r"cmp|st(r|p|d|w)$", one.mnemonic) and "]" not in "".join(one.operands[:-1]):
            right &= not written or "!" in one.operands[-1]
        for flow, mnemonics in flows.items():
            if re.match(mnemonics, one.mnemonic):
                right &= decoded.flow == flow
                if one.operands[-1].startswith("0x"):
                    right &= decoded.target == int(one.operands[-1], 16)
        if not right:
            wrong[one.mnemonic] = (one, decoded)
    assert not wrong, "\n".join(map(str, wrong.values()))
