"""What it costs to watch a JVM's memory, and how much later a killed one can restart."""

import contextlib
import os
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

from bench import crashes
from bench.rows_memory import family, total
from support.cgroups import memory_cgroup
from support.jdks import DEBIAN_JDK
from support.paths import CLIENT, CRASHERS, EPITAPH

MIB = 1 << 20
SECONDS = 60


def cpu_seconds(pid):
    """Its own, and that of the children that it has reaped."""
    own = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return own + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def limited(directory, limit):
    return memory_cgroup(SimpleNamespace(directory=directory, end_all=lambda: None), limit)


def measure_cost(bench, threads):
    directory = bench.directory()
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(limited(directory, 2048 * MIB))
        sidecar, variables = stack.enter_context(crashes.sidecar(directory))
        time.sleep(0.5)
        alone = total(family(sidecar.pid), "status", "RssAnon")
        command = [*cgroup.enter, "env", f"LD_PRELOAD={CLIENT}", *crashes.jvm(threads)]
        stack.enter_context(
            crashes.Workload(command, directory, crashes.clean_environment(**variables)))
        time.sleep(2)
        cgroup.limit_file.write_text(str(cgroup.held() * 100 // 95))
        time.sleep(30)  # past the looks that follow a start
        before = cpu_seconds(sidecar.pid)
        time.sleep(SECONDS)
        share = (cpu_seconds(sidecar.pid) - before) / SECONDS * 100
        grown = total(family(sidecar.pid), "status", "RssAnon") - alone
    label = f"a JVM of {threads} threads at 95% of its limit"
    bench.figure(f"{label}: CPU", share, "%", at_most=0.1)
    bench.figure(f"{label}: memory", grown / 1024, "MB", at_most=1)


def kill_to_reaped(bench, way):
    """From the kernel's count of the kill until the parent has the status."""
    directory = bench.directory()
    java = [DEBIAN_JDK.java, "-Xmx32m", "-XX:MaxDirectMemorySize=1g", "-cp", CRASHERS / "leaks.jar",
            "Leaks", "threads", "12", "0", "direct", "1000", "8"]
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(limited(directory, 200 * MIB))
        variables = {"EPITAPH_DIR": directory}
        if way == "sidecar":
            variables = stack.enter_context(crashes.sidecar(directory))[1]
        wrapper = {"alone": [], "run": [EPITAPH, "run"], "sidecar": ["env", f"LD_PRELOAD={CLIENT}"]}
        process = subprocess.Popen([*cgroup.enter, *wrapper[way], *java],
                                   env=crashes.clean_environment(**variables))
        events = cgroup.path / ("memory.oom_control" if cgroup.version1 else "memory.events")
        while "oom_kill 0" in events.read_text():
            time.sleep(0.0005)
        start = time.perf_counter()
        process.wait()
        return (time.perf_counter() - start) * 1000


def run(bench):
    times = bench.interleaved({way: lambda way=way: kill_to_reaped(bench, way)
                               for way in ["alone", "run", "sidecar"]}, rounds=5)
    for way in ["run", "sidecar"]:
        bench.figure(f"kill to reaped, {way}: later than alone by", times[way] - times["alone"],
                     "ms", at_most=100)
    for threads in [] if bench.options.quick else bench.threads(1000):
        measure_cost(bench, threads)
