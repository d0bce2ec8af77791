"""Virtual threads and foreign-function calls, against Thread.getStackTrace."""

import signal
import subprocess

from support.cores import allow_cores, stack
from support.foreign import AARCH64
from support.java_stacks import (
    JAR,
    OPTIONS,
    is_whole,
    java_frames,
    named,
    read_oracle,
    running,
)
from support.jdks import on_jdks
from support.paths import ROOT

ENTRY = "jdk.internal.vm.Continuation.enterSpecial"
MODES = {
    "g1": ["-XX:+UseG1GC"],
    "interpreted": ["-Xint", "-XX:+UseSerialGC"],
    "z": ["-XX:+UseZGC", "-XX:+IgnoreUnrecognizedVMOptions", "-XX:+ZGenerational"],
}


def compile_modern(jdk, directory):
    """Returns the last arguments of a JVM that runs it."""
    subprocess.run(
        [jdk.tool("javac"), "--enable-preview", "--release", str(jdk.major), "-cp", JAR,
         "-d", directory, ROOT / "tests/crashers/java_stacks/modern/Modern.java"],
        check=True, capture_output=True)
    return [
        "--enable-preview", "--enable-native-access=ALL-UNNAMED", "-XX:+ShowHiddenFrames",
        "-XX:MaxJavaStackTraceDepth=0", "-Djdk.virtualThreadScheduler.parallelism=4",
        "-cp", f"{JAR}:{directory}", "Modern"]


def assert_agrees(report, oracle):
    carriers = {
        thread["virtual_thread"]: thread
        for thread in report["threads"]
        if "virtual_thread" in thread
    }
    assert sorted(carriers) == ["never yielded", "two chunks", "yielded"]
    for name, carrier in carriers.items():
        frames = java_frames(carrier)
        # The JVM shows the frame between the two only when the thread has never yielded.
        own = [frame for frame in oracle[name][1] if frame[0] != ENTRY]
        assert frames[:len(own)] == own, name
        rest = [method for method, _, _ in frames[len(own):]]
        assert rest[:2] == [ENTRY, "jdk.internal.vm.Continuation.run"]
        assert rest[-1] == "java.util.concurrent.ForkJoinWorkerThread.run"
        assert is_whole(carrier)

    upcall = named(report, "upcall")
    assert java_frames(upcall) == oracle["upcall"][1]
    assert "call_pointer" in [frame.get("function") for frame in upcall["frames"]]
    assert is_whole(upcall)


@on_jdks(since=21)
def test_virtual_threads_and_upcalls(jdk, tmp_path):
    program = compile_modern(jdk, tmp_path)
    for mode in MODES.values():
        with running([jdk.java, *OPTIONS, *mode, *program]) as jvm:
            oracle = read_oracle(jvm)
            assert_agrees(stack(jvm.pid), oracle)


@on_jdks(since=25)
def test_virtual_threads_and_upcalls_on_aarch64(jdk, tmp_path):
    foreign = AARCH64.jdk(jdk.major)
    AARCH64.compile(ROOT / "tests/crashers/java_stacks/java_stacks.c",
                    tmp_path / "libjava_stacks.so", "-shared", "-fPIC")
    command = [
        "qemu-aarch64", "-cpu", "neoverse-n1", "-L", foreign.root, foreign.java, *OPTIONS,
        f"-Djava.library.path={tmp_path}", "-Xmx32m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
        "-XX:CompressedClassSpaceSize=16m", *compile_modern(jdk, tmp_path)]
    with running(command, cwd=tmp_path, preexec_fn=lambda: allow_cores(0)) as jvm:
        oracle = read_oracle(jvm)
        jvm.send_signal(signal.SIGABRT)
        jvm.wait()
    [core] = tmp_path.glob("qemu_*.core")
    report = stack(core, "--sysroot", foreign.root)
    core.unlink()
    assert_agrees(report, oracle)
