"""How much later a healthy JVM ends after SIGTERM, while its locks are checked."""

import contextlib
import time

from bench import crashes
from support.paths import CLIENT, EPITAPH

WRAPPERS = {"alone": [], "run": [EPITAPH, "run"], "sidecar": ["env", f"LD_PRELOAD={CLIENT}"]}


def sigterm_to_reaped(bench, way, threads):
    directory = bench.directory()
    with contextlib.ExitStack() as stack:
        variables = {"EPITAPH_DIR": directory}
        if way == "sidecar":
            variables = stack.enter_context(crashes.sidecar(directory))[1]
        command = [*WRAPPERS[way], *crashes.jvm(threads)]
        process = stack.enter_context(
            crashes.Workload(command, directory, crashes.clean_environment(**variables))).process
        time.sleep(0.2)
        start = time.perf_counter()
        process.terminate()
        assert process.wait() == 143 and not list(directory.glob("spool/*.report"))
        return (time.perf_counter() - start) * 1000


def run(bench):
    for threads in bench.threads(100, 1000):
        times = bench.interleaved({way: lambda way=way: sigterm_to_reaped(bench, way, threads)
                                   for way in WRAPPERS})
        bench.figure(f"N={threads}: SIGTERM to reaped, alone", times["alone"], "ms")
        for way in ["run", "sidecar"]:
            bench.figure(f"N={threads}, {way}: later than alone by", times[way] - times["alone"],
                         "ms", at_most=20)
