"""The `pns` command, in real gdb."""

import json
import re
import struct

from support.cores import MIXED, dump_core, functions, stack
from support.jdks import DEBIAN_JDK
from support.oracles import gdb, wait_for_states
from support.paths import BUILD, CRASHERS

SOURCE = f"source {BUILD}/share/epitaph/pns.py"
JVM = [DEBIAN_JDK.java, *MIXED, CRASHERS / "libstacks_mixed.so"]
JAVA = ["Mixed.crash", "Mixed.inlined", "Mixed.compiled", "Mixed.interpreted", "Mixed.main"]


def reports(output):
    found = [json.loads(line) for line in output.splitlines() if line.startswith('{"')]
    assert found, output
    return found


def test_at_a_breakpoint_in_jni_code():
    output = gdb(
        SOURCE, "handle SIGSEGV nostop noprint pass", "set breakpoint pending on",
        "break mixed_fault", "run", "up", "pns", "pns json", "pns all json", "frame",
        target=["--args", *JVM])
    one, everything = reports(output)
    (thread,) = one["threads"]
    assert functions(thread)[:7] == ["mixed_fault", "Java_Mixed_crash", *JAVA]
    assert thread["end"] == "complete" and thread in everything["threads"]
    assert any("Mixed$Sleeper.run" in functions(each) for each in everything["threads"])
    assert re.search(r"^ *J .*Mixed\.compiled", output, re.M), output
    assert re.search(r"^#1 .*Java_Mixed_crash", output.split('{"')[-1], re.M), "the frame moved"


def test_on_a_jvm_core(tmp_path):
    core = dump_core(JVM, tmp_path)
    (report,) = reports(gdb(SOURCE, "pns all json", target=[DEBIAN_JDK.java, core]))
    direct = stack(core)
    core.unlink()
    crashed, *others = map(functions, report["threads"])
    assert "abort" in crashed
    assert [crashed[crashed.index("mixed_fault"):], *others] == [*map(functions, direct["threads"])]


def test_a_core_with_registers_that_gdb_cannot_read(tmp_path):
    """The note of extended state is made to claim AVX-512, whatever room it has."""
    program = CRASHERS / "stacks_victim"
    core = dump_core([program, "write_to_null"], tmp_path)
    data = bytearray(core.read_bytes())
    for note in re.finditer(struct.pack("I", 0x202) + b"LINUX\0\0\0", bytes(data)):
        features = note.end() + 464
        data[features] |= 0xe7
        data[features + 1] |= 0x02
    core.write_bytes(data)
    (report,) = reports(gdb(SOURCE, "pns json", target=[program, core]))
    assert functions(report["threads"][0]) == functions(stack(core)["threads"][0])


def test_attached_to_a_native_process(start):
    process = start("fault_and_park")
    wait_for_states(process.pid, "S")
    direct = stack(process.pid)
    output = gdb(SOURCE, "pns all json", target=["-p", str(process.pid)])
    assert [one["frames"] for one in reports(output)[0]["threads"]] == [
        one["frames"] for one in direct["threads"]]


def test_without_a_process_or_with_a_wrong_word():
    output = gdb(SOURCE, "pns", "pns everything")
    assert "there is no process" in output and "Usage: pns [all]" in output
