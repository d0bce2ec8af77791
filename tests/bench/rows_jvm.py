"""A JVM with N threads under 16 interpreted and 16 compiled frames faults in JNI code."""

from bench import crashes
from bench.table import timed
from support.jdks import DEBIAN_JDK
from support.paths import EPITAPH

LARGE_HEAP_MB = 4096


def through_core(command, directory):
    core, reaped = crashes.dump(command, directory)
    jhsdb = timed(DEBIAN_JDK.tool("jhsdb"), "jstack", "--exe", DEBIAN_JDK.java, "--core", core)
    figures = {"report": reaped + jhsdb, "jhsdb": jhsdb, "ours": timed(EPITAPH, "stack", core)}
    core.unlink()
    return figures


def measure(bench, label, command, threads, reaped_target, rounds=None, with_core=False):
    directory = bench.directory()
    subjects = {"hs_err": lambda: crashes.unhandled(command, directory),
                **crashes.handlers(bench, command, threads)}
    if with_core:
        subjects["core"] = lambda: through_core(command, directory)
    figures = bench.interleaved(subjects, rounds)
    for loading in bench.options.loading:
        bench.compare(f"{label}, {loading}: fault to reaped", figures[loading]["reaped"],
                      "hs_err alone", figures["hs_err"], at_most=reaped_target)
    if "run" in figures:
        bench.figure(f"{label}: until `epitaph run` returns", figures["run"]["returned"], "ms")
    if not with_core:
        return
    core = figures["core"]
    for loading in bench.options.loading:
        bench.compare(f"{label}, {loading}: fault to report", figures[loading]["report"],
                      "core, jhsdb", core["report"])
    bench.compare(f"{label}: epitaph stack CORE", core["ours"], "jhsdb jstack", core["jhsdb"])


def run(bench):
    with_core = crashes.cores_allowed()
    for threads in bench.threads(1, 100, 1000):
        measure(bench, f"N={threads}", crashes.jvm(threads), threads,
                1.0 if threads <= 1000 else None, with_core=with_core)
    if 100 in bench.threads(100):
        measure(bench, "N=100, 4 GiB heap", crashes.jvm(100, LARGE_HEAP_MB), 100, 0.55, rounds=3)
