"""A JVM whose data is corrupt, gives native frames and a marked gap."""

import struct
from pathlib import Path

from support.cores import functions, stack
from support.java_stacks import freeze, java_frames, named, overwrite, parked
from support.jdks import DEBIAN_JDK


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
