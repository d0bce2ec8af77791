"""`epitaph stack` on parked threads, against Thread.getStackTrace."""

import re
import shutil
import signal
import subprocess

import pytest

from support.cores import stack
from support.java_stacks import JAR, freeze, is_whole, java_frames, named, parked, running
from support.jdks import DEBIAN_JDK, JDKS, on_jdks
from support.waiting import wait_for

# A name, the first JDK that has it, and its options.
MODES = [
    ("g1", 8, "-XX:+UseG1GC"),
    ("parallel-wide-oops", 8, "-XX:+UseParallelGC -XX:-UseCompressedOops -Xshare:off"),
    ("serial-c1", 8, "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"),
    ("interpreted", 8, "-Xint -Dhot=10"),
    ("compiled", 8, "-Xcomp -XX:TieredStopAtLevel=1 -Dhot=10"),
    ("z", 11, "-XX:+UseZGC"),
    ("shenandoah", 17, "-XX:+UseShenandoahGC -XX:ShenandoahGCHeuristics=compact"),
    ("z-generational", 21, "-XX:+UseZGC -XX:+IgnoreUnrecognizedVMOptions -XX:+ZGenerational"),
    ("compact-headers", 25, "-XX:+UseG1GC -XX:+UseCompactObjectHeaders"),
]


def comparable(frames):
    """Before JDK 15 Java adds a number to the name of a lambda's class, which the VM lacks."""
    return [
        (re.sub(r"/(0x)?[0-9a-f]+\.", ".", method), file, line) for method, file, line in frames
    ]


def assert_agrees(report, oracle, hidden):
    assert len(oracle) == 12
    for name, (state, frames) in oracle.items():
        thread = named(report, name)
        assert comparable(java_frames(thread, hidden)) == comparable(frames), name
        assert thread["java_state"] == state
    assert [thread["name"] for thread in report["threads"] if not is_whole(thread)] == []


@pytest.mark.parametrize(
    "jdk, options",
    [
        pytest.param(jdk, options.split(), id=f"jdk{jdk.major}-{name}")
        for jdk in JDKS
        for name, since, options in MODES
        if jdk.major >= since
    ],
)
def test_frames_lines_names_and_states_are_the_jvms_own(jdk, options):
    with parked(jdk.java, "-XX:+ShowHiddenFrames", *options) as (jvm, oracle):
        assert_agrees(stack(jvm.pid), oracle, hidden=True)
        jvm.communicate()
        assert jvm.returncode == 0


@on_jdks()
def test_each_kind_of_frame_is_told_apart(jdk):
    with parked(jdk.java, "-Dspin=true") as (jvm, _):
        report = stack(jvm.pid)
    assert re.match(rf"(1\.)?{jdk.major}\.", report["jvm_version"])

    def frame(thread, method):
        return next(
            frame
            for frame in named(report, thread)["frames"]
            if frame.get("function", "").endswith(method)
        )

    assert frame("sleeping", "Worker.run")["kind"] == "interpreted"
    assert frame("compiled", "keptOuter")["compiler"] == "c2"
    assert frame("compiled", "keptOuter")["signature"] == "(Z)V"
    assert frame("compiled", "Parked.middle")["inlined"]
    assert frame("deoptimized", "keptInvalidated")["deoptimized"]
    assert frame("osr", "keptLoop")["osr"]
    hidden = [
        frame["function"]
        for frame in named(report, "method handle")["frames"]
        if frame.get("hidden")
    ]
    assert len(hidden) >= 2 and all("Lambda" in name or "Holder" in name for name in hidden)

    # Java and C alternate, twenty times over.
    turns = [
        frame["function"]
        for frame in named(report, "jni")["frames"]
        if frame.get("function") in ("call_run", "Java_stacks_Jni_call", "stacks.Jni.call")
    ]
    assert turns == ["call_run", "Java_stacks_Jni_call", "stacks.Jni.call"] * 20

    # The outermost Java frame is there, and the launcher's frames beyond it.
    main = named(report, "main")
    assert java_frames(main)[-1][0] == "stacks.Parked.main"
    assert "libjli.so" in [frame.get("module") for frame in main["frames"][-5:]]

    # A native wrapper's compiled caller has no frame pointer.
    assert frame("native wrapper", "Jni.pauseIf")["kind"] == "compiled"
    assert frame("native wrapper", "keptNativeCaller")["kind"] in ("compiled", "interpreted")
    assert [method for method, _, _ in java_frames(named(report, "native wrapper"))[:2]] == [
        "stacks.Jni.pauseIf",
        "stacks.Parked.keptNativeCaller",
    ]

    # The frames of calls that have returned are still in the stack's memory.
    spinning = named(report, "spinning")
    assert is_whole(spinning)
    methods = [method for method, _, _ in java_frames(spinning, hidden=False)]
    assert methods[0] == "stacks.Parked.keptSpin" and methods[2:] == ["stacks.Parked$Worker.run"]


@on_jdks(since=11)
def test_the_vms_own_threads_have_their_full_names(jdk):
    """JDK 8 gives the kernel no names, and Epitaph only completes the kernel's."""
    collector = "-XX:+UseShenandoahGC" if jdk.major >= 17 else "-XX:+UseG1GC"
    with parked(jdk.java, collector, "-XX:ParallelGCThreads=2") as (jvm, _):
        dump = subprocess.check_output([jdk.tool("jcmd"), str(jvm.pid), "Thread.print"], text=True)
        names = {thread["tid"]: thread["name"] for thread in stack(jvm.pid)["threads"]}
    listed = re.findall(r'^"(.*)" os_prio.* nid=(\w+)', dump, re.M)
    own = {int(tid, 0): name for name, tid in listed}
    assert "VM Periodic Task Thread" in own.values()
    assert {tid: names[tid] for tid in own} == own


def test_libjvm_needs_no_symbols(tmp_path):
    home = shutil.copytree(
        DEBIAN_JDK.home,
        tmp_path / "jdk",
        symlinks=False,
        ignore_dangling_symlinks=True,
        ignore=shutil.ignore_patterns("jmods", "src.zip", "docs", "man", "*.jsa"),
    )
    subprocess.run(["strip", home / "lib/server/libjvm.so"], check=True)
    with parked(home / "bin/java", "-XX:+ShowHiddenFrames") as (jvm, oracle):
        assert_agrees(stack(jvm.pid), oracle, hidden=True)


def test_a_jvm_that_cannot_answer_jcmd():
    with parked(DEBIAN_JDK.java, "-XX:+ShowHiddenFrames") as (jvm, oracle):
        freeze(jvm)
        assert_agrees(stack(jvm.pid), oracle, hidden=True)
        jvm.send_signal(signal.SIGCONT)
        assert jvm.communicate("x")[0] == "alive\n"


@on_jdks()
def test_a_compiler_thread_names_its_method(jdk, tmp_path):
    """-Xcomp keeps the compilers busy. The JVM logs each method as a compiler takes it up."""
    log = tmp_path / "compiled"
    command = f'exec "{jdk.java}" -Xcomp -XX:+PrintCompilation -cp "{JAR}" stacks.Parked >"{log}"'
    with running(["sh", "-c", command], stderr=subprocess.DEVNULL) as jvm:
        wait_for(lambda: log.exists() and log.stat().st_size, "the first compilation")
        [thread, *_] = wait_for(
            lambda: [thread for thread in stack(jvm.pid)["threads"] if "compiling" in thread],
            "a busy compiler",
        )
        assert "CompilerThread" in thread["name"]
        holder, _, method = thread["compiling"].rpartition(".")
        logged = re.compile(rf"{re.escape(holder)}(/\d+)?::{re.escape(method)} ")
        wait_for(lambda: logged.search(log.read_text()), "the log to name it")
