"""A JVM that is unknown, or whose data is corrupt, gives native frames and a marked gap."""

import re
import struct
import subprocess
from pathlib import Path

from support.cores import functions, stack
from support.java_stacks import freeze, is_java, java_frames, named, parked
from support.jdks import DEBIAN_JDK

LIBJVM = (DEBIAN_JDK.home / "lib/server/libjvm.so").resolve()


def overwrite(jvm, address, data):
    with open(f"/proc/{jvm.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(data)


def test_an_unknown_jdk():
    symbols = subprocess.check_output(["nm", LIBJVM], text=True)
    offset = int(re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE", symbols)[1], 16)
    with parked(DEBIAN_JDK.java) as (jvm, _):
        freeze(jvm)
        before = stack(jvm.pid)
        base = re.search(rf"^(\w+)-.*{LIBJVM}$", Path(f"/proc/{jvm.pid}/maps").read_text(), re.M)[1]
        overwrite(jvm, int(base, 16) + offset, struct.pack("i", 99))
        report = stack(jvm.pid)

    assert "JDK 99 is unknown" in str(report["missing"])
    assert not any(is_java(frame) for thread in report["threads"] for frame in thread["frames"])
    sleeping = named(report, "sleeping")
    assert sleeping["end"] == "vm_data"
    assert "JVM_Sleep" in functions(sleeping)
    assert (
        functions(sleeping)[:-1]
        == functions(named(before, "sleeping"))[: len(sleeping["frames"]) - 1]
    )


def test_a_smashed_java_frame_leaves_a_gap_and_the_rest():
    with parked(DEBIAN_JDK.java, "-Xint", "-Dhot=1") as (jvm, _):
        freeze(jvm)
        before = named(stack(jvm.pid), "jni")
        # Garble the return addresses into the interpreter on one page of the stack.
        sp = int(Path(f"/proc/{jvm.pid}/task/{before['tid']}/syscall").read_text().split()[-2], 16)
        returns = {
            int(frame["address"], 16)
            for frame in before["frames"]
            if frame.get("function") == "stacks.Parked.throughJni"
        }
        with open(f"/proc/{jvm.pid}/mem", "rb") as memory:
            memory.seek(start := sp + 8192)
            words = struct.unpack("512Q", memory.read(4096))
        for index, word in enumerate(words):
            if word in returns:
                overwrite(jvm, start + 8 * index, b"\x41" * 8)
        after = named(stack(jvm.pid), "jni")

    gaps = [frame for frame in after["frames"] if frame.get("gap")]
    assert any(gap["found_by"] == "guess" and "valid caller" in gap["gap"] for gap in gaps)
    remaining = iter(functions(before))
    assert all(function in remaining for function in functions(after))
    assert 0 < len(java_frames(before)) - len(java_frames(after)) <= 4 * len(gaps)
    assert after["end"] == "complete"
