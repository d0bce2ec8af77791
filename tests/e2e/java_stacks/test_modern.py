"""Virtual threads and foreign-function calls, against Thread.getStackTrace."""

import subprocess

from support.cores import stack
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


@on_jdks(since=21)
def test_virtual_threads_and_upcalls(jdk, tmp_path):
    subprocess.run(
        [
            jdk.tool("javac"),
            "--enable-preview",
            "--release",
            str(jdk.major),
            "-cp",
            JAR,
            "-d",
            tmp_path,
            ROOT / "tests/crashers/java_stacks/modern/Modern.java",
        ],
        check=True,
        capture_output=True,
    )
    for mode in MODES.values():
        with running(
            [
                jdk.java,
                *OPTIONS,
                *mode,
                "--enable-preview",
                "--enable-native-access=ALL-UNNAMED",
                "-XX:+ShowHiddenFrames",
                "-XX:MaxJavaStackTraceDepth=0",
                "-Djdk.virtualThreadScheduler.parallelism=4",
                "-cp",
                f"{JAR}:{tmp_path}",
                "Modern",
            ]
        ) as jvm:
            oracle = read_oracle(jvm)
            report = stack(jvm.pid)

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
