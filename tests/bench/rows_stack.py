"""`epitaph stack PID` on that JVM, alive."""

import subprocess

from bench import crashes
from bench.table import timed
from support.cores import stack
from support.jdks import DEBIAN_JDK
from support.paths import EPITAPH


def measure(bench, label, pid):
    def pause():
        report = stack(pid)
        assert all(thread["end"] == "complete" for thread in report["threads"])
        return report["pause_us"] / 1000

    figures = bench.interleaved({
        "ours": lambda: timed(EPITAPH, "stack", pid),
        "jcmd": lambda: timed(DEBIAN_JDK.tool("jcmd"), pid, "Thread.print", "-l"),
        "pause": pause,
        "floor": lambda: int(subprocess.check_output([crashes.FLOOR, "pause", str(pid)])) / 1e6})
    bench.compare(f"{label}: epitaph stack PID", figures["ours"], "jcmd", figures["jcmd"],
                  faster=8 if label == "N=1000" else None)
    bench.compare(f"{label}: its pause", figures["pause"], "floor", figures["floor"])


def run(bench):
    for threads in bench.threads(1, 100, 1000):
        with crashes.Workload(crashes.jvm(threads), bench.directory()) as workload:
            measure(bench, f"N={threads}", workload.pid)
