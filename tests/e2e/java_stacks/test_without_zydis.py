"""A host where the library that decodes x86-64 code cannot be loaded."""

import os
import re
import signal
import subprocess

import pytest

from support.cores import stack
from support.java_stacks import freeze, is_java, is_whole, java_frames, named, parked
from support.jdks import DEBIAN_JDK
from support.paths import EPITAPH
from support.waiting import wait_for


@pytest.fixture(scope="module")
def frozen():
    """The JVM's pid, and its report with the library."""
    with parked(DEBIAN_JDK.java, "-Dspin=true") as (jvm, _):
        def stops_outside_a_safepoint():
            jvm.send_signal(signal.SIGCONT)
            freeze(jvm)
            return is_java(named(stack(jvm.pid), "spinning")["frames"][0])

        wait_for(stops_outside_a_safepoint, "the thread to spin")
        yield jvm.pid, stack(jvm.pid)


@pytest.mark.parametrize("stand_in", ["empty file", "other library"])
def test_callers_of_generated_code_are_guesses_and_the_report_says_why(frozen, stand_in, tmp_path):
    pid, exact = frozen
    soname = re.search(rb"libZydis\.so[.\d]+", EPITAPH.read_bytes())[0].decode()
    (tmp_path / soname).touch()
    if stand_in == "other library":
        subprocess.run(["cc", "-shared", "-xc", os.devnull, "-o", tmp_path / soname], check=True)
    report = stack(pid, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})

    assert "Zydis" not in str(exact.get("missing"))
    assert f"{soname} cannot be loaded" in str(report["missing"])
    assert is_whole(named(exact, "spinning"))
    assert not is_whole(named(report, "spinning"))
    assert java_frames(named(report, "spinning"))[0][0] == "stacks.Parked.keptSpin"
    # The frames of a thread that stands at a call are described by the JVM.
    for name in ["sleeping", "osr", "deoptimized", "native wrapper", "jni", "reflection"]:
        assert named(report, name) == named(exact, name)
