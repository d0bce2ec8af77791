"""The handler's memory: idle, for each client, and while it captures."""

import contextlib
import os
import re
import time
from pathlib import Path

from bench import crashes
from support.paths import CLIENT, EPITAPH

FURTHER_CLIENTS = 50


def family(pid):
    """A process and its children."""
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def total(pids, file, field):
    return sum(int(number) for pid in pids for number in re.findall(
        rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M))


def measure_idle(bench):
    directory = bench.directory()
    with contextlib.ExitStack() as stack:
        sidecar, variables = stack.enter_context(crashes.sidecar(directory))
        env = crashes.clean_environment(LD_PRELOAD=CLIENT, **variables)

        def pss_with(clients):
            for _ in range(clients):
                stack.enter_context(crashes.Workload(crashes.native(0), directory, env))
            time.sleep(1)
            return total(family(sidecar.pid), "smaps_rollup", "Pss")

        one = pss_with(1)
        before = total(family(sidecar.pid), "status", r"\w+_ctxt_switches")
        time.sleep(3)
        wakes = total(family(sidecar.pid), "status", r"\w+_ctxt_switches") - before
        more = pss_with(FURTHER_CLIENTS)
    bench.figure("idle, with its worker and one client: PSS", one / 1024, "MB", at_most=8)
    bench.figure("idle: wake-ups in 3 s", wakes, "times")
    bench.figure("each further client", (more - one) / FURTHER_CLIENTS, "KB", at_most=100)


def measure_capture(bench, threads):
    directory = bench.directory()
    env = crashes.clean_environment(EPITAPH_DIR=directory)
    with crashes.Workload([EPITAPH, "run", *crashes.native(threads)], directory, env) as workload:
        handler = [pid for pid in family(workload.process.pid) if pid != workload.pid]
        peaks = dict.fromkeys(handler, 0)
        os.write(workload.process.stdin.fileno(), b"\n")
        while workload.process.poll() is None:
            for pid in handler:
                with contextlib.suppress(OSError):
                    peaks[pid] = max(peaks[pid], total([pid], "status", "VmHWM"))
    bench.figure(f"capturing {threads} threads: peak RSS of both", sum(peaks.values()) / 1024, "MB",
                 at_most=100)


def run(bench):
    measure_idle(bench)
    for threads in bench.threads(1000, 5000):
        measure_capture(bench, threads)
