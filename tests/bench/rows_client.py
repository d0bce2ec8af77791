"""The client in a healthy process: its size, its calls, start-up and throughput."""

import contextlib
import json
import os
import statistics
import subprocess
import time

from bench import crashes
from support.jdks import DEBIAN_JDK
from support.paths import BUILD, CLIENT, CRASHERS, EPITAPH

PROGRAMS = BUILD / "tests/bench"
AGENT = f"-agentpath:{CLIENT}"
STARTS = 60
TURNS = 150


def output(env, *command, cwd=None):
    result = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True)
    return result.stdout, result.stderr


def figures(text):
    return {name: float(value) for name, value in map(str.split, text.splitlines())}


def measure_size(bench):
    stripped = bench.directory() / "stripped.so"
    subprocess.check_call(["strip", "-o", stripped, CLIENT])
    bench.figure("libepitaph.so, stripped", stripped.stat().st_size / 1024, "KB", at_most=128)


def measure_calls(bench, env):
    def once():
        text, _ = output(env, PROGRAMS / "client_calls", "--benchmark_format=json",
                         "--benchmark_min_time=0.05")
        return {row["name"]: row["cpu_time"] for row in json.loads(text)["benchmarks"]}

    ns = bench.interleaved({"calls": once})["calls"]
    for label, name, peer, target in [
            ("annotation by handle", "handle", "memcpy", 4),
            ("annotation by key", "key", "memcpy", None),
            ("scoped annotation, in and out", "scope", "memcpy", None),
            ("breadcrumb", "breadcrumb", "clock", 1.5),
            ("callback mark, in and out", "mark", "memcpy", None)]:
        theirs = ns[f"{peer}/threads:1"]
        bench.compare(label, ns[f"{name}/threads:1"], peer, theirs, at_most=target, unit="ns")
        bench.compare("  on two threads at once", ns[f"{name}/threads:2"], peer, theirs, unit="ns")

    ns = figures(output(env, DEBIAN_JDK.java, AGENT, "-cp",
                        f"{PROGRAMS}/client_calls.jar:{BUILD}/lib/epitaph.jar", "Calls")[0])
    for name in ["annotate", "breadcrumb", "scope"]:
        bench.compare(f"Java: {name}", ns[name], "System.nanoTime", ns["nanoTime"], unit="ns")


def added_ms(bare, with_client):
    """The median of many differences, each of two starts in a row."""
    def settled(measure):
        # The handler of the start before must not compete for the CPU.
        time.sleep(0.02)
        return measure()
    return statistics.median(settled(with_client) - settled(bare) for _ in range(STARTS))


def measure_start_up(bench, label, env, wrapper=()):
    """With a `wrapper`, that loads the client."""
    def to_main(*before, **more):
        start = time.monotonic_ns()
        text, _ = output({**env, **more}, *before, PROGRAMS / "client_nothing")
        return (int(text) - start) / 1e6

    def to_version(*java):
        start = time.monotonic_ns()
        output(env, *java, "-XX:-UsePerfData", "-version")
        return (time.monotonic_ns() - start) / 1e6

    java = DEBIAN_JDK.java
    preload = {} if wrapper else {"LD_PRELOAD": CLIENT}
    with_client = [*wrapper, java] if wrapper else [java, AGENT]
    bench.figure(f"start-up, native, {label}: added",
                 added_ms(to_main, lambda: to_main(*wrapper, **preload)), "ms")
    if wrapper:
        bench.figure("  by env, which does nothing but exec",
                     added_ms(to_main, lambda: to_main("/usr/bin/env")), "ms")
    bench.figure(f"start-up, JVM, {label}: added",
                 added_ms(lambda: to_version(java), lambda: to_version(*with_client)), "ms")


def measure_thread_starts(bench, env):
    """A thread's start is mostly wake-ups, whose cost changes from one moment to the next. So JVMs
    that are already running take short turns on one CPU, and each turn gives one ratio."""
    def jvm(*options):
        return stack.enter_context(subprocess.Popen(
            ["taskset", "-c", str(max(os.sched_getaffinity(0))), DEBIAN_JDK.java, *options, "-cp",
             PROGRAMS / "client_calls.jar", "Starts"],
            env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))

    def turn(process):
        process.stdin.write(b"\n")
        return int(process.stdout.readline()) / 1000

    with contextlib.ExitStack() as stack:
        jvms = [jvm(), jvm(AGENT), jvm()]
        turns = [[turn(process) for process in jvms] for _ in range(2 * TURNS)][TURNS:]
    bare = statistics.median(us[0] for us in turns)
    for label, column, target in [("JVM: a thread's start and end", 1, 1.05), ("  noise", 2, None)]:
        ratio = statistics.median(us[column] / us[0] for us in turns)
        bench.compare(label, bare * ratio, "no client", bare, at_most=target, unit="us")


def measure_throughput(bench, env):
    """Two subjects without the client show how large the noise is."""
    directory = bench.directory()

    def healthy(*options):
        # C1 never stops checking for null by a fault, so this is the worst case.
        return lambda: figures(output(
            env, DEBIAN_JDK.java, *options, "-XX:TieredStopAtLevel=1", "-Xss256k", "-cp",
            CRASHERS / "client.jar", "Healthy", "200000", "1000", "10000", "0",
            cwd=directory)[1])

    ns = bench.interleaved({"bare": healthy(), "agent": healthy(AGENT), "again": healthy()})
    for name, label in [("nulls", "null pointer exceptions"), ("overflows", "stack overflows"),
                        ("truncations", "faults on a mapping")]:
        bare = ns["bare"][name] / 1e6
        bench.compare(f"JVM: {label}", ns["agent"][name] / 1e6, "no client", bare, at_most=1.05)
        bench.compare("  noise", ns["again"][name] / 1e6, "no client", bare)

    def threads(**more):
        return lambda: int(output({**env, **more}, PROGRAMS / "client_nothing", "10000")[0]) / 1e7

    us = bench.interleaved({"bare": threads(), "client": threads(LD_PRELOAD=CLIENT)})
    bench.compare("native: a thread's start and end", us["client"], "no client", us["bare"],
                  unit="us")


def run(bench):
    measure_size(bench)
    directory = bench.directory()
    alone = crashes.clean_environment(EPITAPH_DIR=directory)
    measure_start_up(bench, "epitaph run", alone, [EPITAPH, "run"])
    measure_start_up(bench, "own handler", alone)
    with crashes.sidecar(directory) as (_, variables):
        env = crashes.clean_environment(**variables)
        measure_start_up(bench, "sidecar", env)
        measure_calls(bench, env)
        measure_throughput(bench, env)
        measure_thread_starts(bench, env)
