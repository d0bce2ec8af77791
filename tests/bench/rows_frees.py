"""What it costs a healthy JVM to have its frees recorded."""

import contextlib
import statistics
import subprocess
from pathlib import Path

from bench import crashes
from support.jdks import DEBIAN_JDK
from support.paths import CLIENT, CRASHERS

JARS = Path("/usr/share/java")
CLASS_PATH = [CRASHERS / "frees.jar", *JARS.glob("lucene-core-8*.jar"),
              *(JARS / f"netty-{part}.jar"
                for part in ["buffer", "common", "transport", "resolver"])]
# The rounds of each take about 10 ms.
WORKLOADS = {
    "Lucene, a new segment and a reopen": (["refresh", "index"], 8),
    "Lucene, opening and closing 10 segments": (["open", "index"], 8),
    "Netty, unpooled buffers of 1 KB": (["netty", 1 << 10], 8000),
    "Netty, unpooled buffers of 256 KB": (["netty", 256 << 10], 200)}
WARM_UP = 150
TURNS = 50


def turn(process, rounds):
    print(rounds, file=process.stdin, flush=True)
    return int(process.stdout.readline()) / rounds / 1000


def measure_pair(bench, arguments, rounds):
    """Two JVMs take short turns, so that both meet the same machine. Each counts the CPU time of
    its working thread."""
    with contextlib.ExitStack() as stack:
        variables = stack.enter_context(crashes.sidecar(bench.directory()))[1]
        command = [DEBIAN_JDK.java, "-Xms256m", "-Xmx256m", "-XX:+UseSerialGC", "-Xbatch", "-cp",
                   ":".join(map(str, CLASS_PATH)), "Busy", *map(str, arguments)]
        processes = {
            way: stack.enter_context(subprocess.Popen(
                command, cwd=bench.directory(), env=crashes.clean_environment(**more), text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            for way, more in {"alone": {}, "ours": {**variables, "LD_PRELOAD": CLIENT}}.items()}
        for process in processes.values():
            turn(process, rounds * WARM_UP)
        turns = [{way: turn(process, rounds) for way, process in processes.items()}
                 for _ in range(TURNS)]
    return {way: statistics.median(one[way] for one in turns) for way in processes}


def run(bench):
    for label, (arguments, rounds) in WORKLOADS.items():
        times = bench.interleaved({"pair": lambda: measure_pair(bench, arguments, rounds)})["pair"]
        bench.compare(label, times["ours"], "alone", times["alone"], at_most=1.01, unit="µs")
    environment = crashes.clean_environment(LD_PRELOAD=CLIENT, EPITAPH_DIR=bench.directory())
    pauses = bench.interleaved({"first": lambda: float(subprocess.check_output(
        [CRASHERS / "frees_native", "pause"], cwd=bench.directory(), env=environment))})
    bench.figure("the slowest free: a process's first, 2 MB down a stack", pauses["first"], "ms",
                 at_most=1)
