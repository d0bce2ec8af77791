"""Owners and cycles in a JVM, against jcmd and against what the program knows."""

import re
import signal
import subprocess

import pytest

from support.cores import allow_cores, functions, run_stack, skip_without_cores, stack
from support.java_stacks import java_frames, named, running
from support.jdks import JDKS, on_jdks
from support.locks import cycles_in, name_of, rotated, settled, traced, unmounted_in, waits_in
from support.paths import CRASHERS
from support.runs import Runs
from support.waiting import wait_for

OPTIONS = [
    "-Xmx64m", f"-Djava.library.path={CRASHERS}", "-cp", CRASHERS / "locks.jar",
    "-XX:+UnlockDiagnosticVMOptions", "-XX:+UnlockExperimentalVMOptions",
    "-XX:CompileCommand=quiet",
    # Where a monitor pins its virtual thread, each takes a carrier.
    "-Djdk.virtualThreadScheduler.parallelism=16",
]
COMPILED = "-Xcomp -XX:CompileCommand=compileonly,Gate::*"
C1 = f"{COMPILED} -XX:TieredStopAtLevel=1"
C2 = f"{COMPILED} -XX:-TieredCompilation"
BIASED = "-XX:+UseBiasedLocking -XX:BiasedLockingStartupDelay=0"
# Each way of locking once, with the collectors and the compilers spread over them.
OLD_MODES = {
    "biased": f"{BIASED} -XX:+UseG1GC",
    "legacy": f"-XX:-UseBiasedLocking -XX:+UseParallelGC {C2}",
    "monitors": "-XX:+UseHeavyMonitors -XX:+UseSerialGC -XX:-UseCompressedOops",
}
MODES = {
    8: OLD_MODES,
    11: OLD_MODES,
    17: {**OLD_MODES, "z": "-XX:+UseZGC"},
    21: {
        "monitors": "-XX:LockingMode=0 -XX:+UseSerialGC",
        "legacy": f"-XX:LockingMode=1 -XX:+UseG1GC {C2}",
        "lightweight": f"-XX:LockingMode=2 -XX:+UseZGC {C1}",
    },
    25: {
        "monitors": f"-XX:LockingMode=0 -XX:+UseSerialGC {C1}",
        "legacy": "-XX:LockingMode=1 -XX:+UseParallelGC",
        "lightweight": "-XX:+UseG1GC",
        "z": "-XX:+UseZGC",
        "table": f"-XX:+UseObjectMonitorTable -XX:+UseShenandoahGC {C1}",
        "compact": f"-XX:+UseCompactObjectHeaders -XX:+UseG1GC {C2}",
    },
}
IN_EACH_MODE = [
    pytest.param(jdk, options.split(), id=f"jdk{jdk.major}-{mode}")
    for jdk in JDKS
    for mode, options in MODES.get(jdk.major, {"default": ""}).items()
]


def expectations(lines):
    """The waits and the cycles that Stuck.java prints."""
    waits, cycles = {}, []
    for line in lines:
        kind, *fields = line.rstrip("\n").split("\t")
        if kind == "ready":
            return waits, sorted(cycles)
        if kind == "wait":
            waits[fields[0]] = tuple(fields[1:])
        elif kind == "cycle":
            cycles.append(rotated(fields))
    raise AssertionError("the JVM ended")


def unmounted_names(jdk, options=()):
    names = ["lock 1", "lock 2", "locker"] if jdk.major >= 21 else []
    if jdk.major >= 24 and "-XX:LockingMode=1" not in options:  # or else a monitor pins its owner
        names += ["task 1", "task 2", "mixed", "owner", "notified", "notified's waker",
                  "signalled", "signalled's waker"]
    return [f"virtual {name}" for name in names]


def assert_has(report, waits, cycles):
    """The VM's own threads may wait for a moment too."""
    assert waits.items() <= waits_in(report).items()
    assert cycles_in(report) == cycles


def jcmd_view(jdk, pid):
    """Returns {waiter: (address, owner or None)}, and the sets of threads that are deadlocked."""
    def dump():
        # On a busy machine it may give up on the JVM.
        result = subprocess.run(
            [jdk.tool("jcmd"), str(pid), "Thread.print", "-l"], capture_output=True, text=True)
        return result.returncode == 0 and result.stdout

    text = wait_for(dump, "jcmd", seconds=120)
    threads, *deadlocks = text.split("Found one Java-level deadlock:")
    wanted, owners = {}, {}
    for name, body in re.findall(r'^"([^\n]*?)" (.*?)(?=^"|\Z)', threads, re.M | re.S):
        waits = re.findall(r"- (?:waiting to lock|parking to wait for) +<(0x\w+)>", body)
        wanted.update({name: int(address, 16) for address in waits[:1]})
        # It also says "locked" of the monitor that Object.wait has given up.
        held = re.findall(r"- (?:locked )?<(0x\w+)>", body)
        owners.update({int(address, 16): name for address in held if "Object.wait" not in body})
    cycles = [
        set(re.findall(r'which is held by "(.*)"', deadlock.split("Java stack")[0]))
        for deadlock in deadlocks
    ]
    return {name: (lock, owners.get(lock)) for name, lock in wanted.items()}, cycles


@pytest.mark.parametrize("jdk, options", IN_EACH_MODE)
def test_owners_and_cycles(jdk, options):
    with running([jdk.java, *OPTIONS, *options, "Stuck"]) as jvm:
        waits, cycles = expectations(jvm.stdout)
        settled(jvm.pid, waits, cycles, unmounted_names(jdk, options))
        # A collection moves the locks, and rewrites the stacks of unmounted threads.
        print(file=jvm.stdin, end="x", flush=True)
        assert jvm.stdout.readline() == "collected\n"
        report = settled(jvm.pid, waits, cycles, unmounted_names(jdk, options))
        jcmd_waits, jcmd_cycles = jcmd_view(jdk, jvm.pid)

    assert_stacks_from_the_heap(unmounted_in(report))
    compared = 0
    for waiter, (_, _, owner) in waits.items():
        _, jcmd_owner = jcmd_waits.get(waiter, (None, None))
        # jcmd has a signalled thread wait for its condition, and a carrier stand for its thread.
        if jcmd_owner and not owner.startswith("virtual"):
            assert owner == jcmd_owner
            compared += 1
    assert compared >= 14

    if "-XX:+UseHeavyMonitors" in options:
        return  # with which jcmd's search for cycles loses the owners

    # jcmd takes a wait with a timeout for a deadlock, and misses the other kinds.
    ours = [set(cycle) for cycle in cycles]
    theirs = [cycle for cycle in jcmd_cycles if not any("ForkJoin" in name for name in cycle)]
    assert [cycle for cycle in theirs if cycle not in ours] == [{"timed 1", "timed 2"}]
    assert {min(cycle) for cycle in theirs} >= {"lock 1", "mixed 1", "monitor 1"}


def assert_stacks_from_the_heap(unmounted):
    for thread in unmounted.values():
        methods = [method for method, _, _ in java_frames(thread)]
        assert thread["tid"] < 0 and thread["end"] == "complete", thread
        assert "Gate.hold" in methods and methods[-1] == "jdk.internal.vm.Continuation.enter"
    if parked := unmounted.get("virtual lock 1"):
        assert parked["java_state"] == "WAITING"
    if blocked := unmounted.get("virtual task 1"):
        assert blocked["java_state"] == "BLOCKED"
        assert java_frames(blocked)[0][0] == "Gate.synchronize"


def test_a_jvm_that_cannot_be_stopped():
    with running([JDKS[-1].java, *OPTIONS, "Stuck"]) as jvm:
        waits, cycles = expectations(jvm.stdout)
        with traced(jvm.pid):
            settled(jvm.pid, waits, cycles, unmounted_names(JDKS[-1]))


def test_a_crash(tmp_path):
    jdk, runs = JDKS[-1], Runs(tmp_path)
    jvm = runs.start([jdk.java, *OPTIONS, "Stuck"], "agent")
    try:
        runs.said(jvm, "ready")
        waits, cycles = expectations(jvm.out.read_text().splitlines())
        settled(jvm.pid, waits, cycles, unmounted_names(jdk))
        jvm.send_signal(signal.SIGABRT)
        jvm.wait(120)
        report = runs.finish(jvm).report
    finally:
        runs.end_all()
    assert_has(report, waits, cycles)
    assert report["threads"][0]["crashed"]


def test_a_core_and_the_text(tmp_path):
    skip_without_cores()
    jdk = JDKS[-1]
    small = ["-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=16m", "-Xss256k", "-Xmx16m",
             "-XX:CompressedClassSpaceSize=16m"]
    with running([jdk.java, *OPTIONS, *small, "Stuck"], cwd=tmp_path,
                 preexec_fn=lambda: allow_cores(0x33)) as jvm:
        waits, cycles = expectations(jvm.stdout)
        settled(jvm.pid, waits, cycles, unmounted_names(jdk))
        jvm.send_signal(signal.SIGABRT)
        jvm.wait()
    [core] = tmp_path.glob("core*")
    report, text = stack(core), run_stack(core, text=True).stdout
    core.unlink()
    assert_has(report, waits, cycles)
    assert "Java_Gate_holdMutex" in functions(named(report, "jni 2"))

    lead = text[:text.index(" crashed")]
    assert lead.count("\nDeadlock of ") == len(cycles)
    assert re.search(
        r'Thread \d+ "jni 2" in Java_Gate_holdMutex  locks_jni.c:\d+\n'
        r'    waits for the mutex native_mutexes \(0x\w+\), held by thread \d+ "jni 1"\n', lead)
    assert re.search(
        r'Thread \d+ "class 1" in Stuck\$Left.<clinit>  Stuck.java:\d+\n'
        r'    waits for the initialization of Stuck\$Right, begun by thread \d+ "class 2"\n', lead)
    assert ", blocked" not in text


@on_jdks()
def test_contention_is_no_deadlock(jdk):
    with running([jdk.java, *OPTIONS, "-Xmn2m", "Contended"]) as jvm:
        assert jvm.stdout.readline() == "ready\n"
        snapshots = owners = 0
        while snapshots < 25 or owners < 50:
            report = stack(jvm.pid)
            snapshots += 1
            assert report["deadlocks"] == [] and snapshots < 2000
            teams = {thread["tid"]: name_of(thread).partition(" of team ")[2]
                     for thread in report["threads"]}
            for thread in report["threads"]:
                wait = thread.get("waits_for", {})
                # The JDK's own locks are shared, and a carrier is in no team between threads.
                pair = {teams[thread["tid"]], teams.get(wait.get("owner_tid"), "")}
                if "" not in pair and wait["lock"].startswith(("Contended", "native_")):
                    assert len(pair) == 1, thread
                    owners += 1
