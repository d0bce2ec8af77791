"""What fills a heap of 4 GiB: `epitaph stack --memory` beside a histogram and a heap dump."""

from bench.table import timed
from support.cores import stack
from support.heaps import errors, filled, histogram
from support.jdks import DEBIAN_JDK
from support.paths import EPITAPH

MEBIBYTES = 4096
SHAPES = {"small": "small objects", "arrays": "large arrays", "skewed": "a skewed mix",
          "buffers": "buffers"}


def measure(bench, label, pid):
    jcmd = DEBIAN_JDK.tool("jcmd")
    # It also collects, so that all that follows sees the same heap.
    expected = histogram(DEBIAN_JDK, pid)
    worst = max(size for _, size in errors(stack(pid, "--memory"), expected).values())
    figures = bench.interleaved({
        "ours": lambda: timed(EPITAPH, "stack", pid, "--memory"),
        "jcmd": lambda: timed(jcmd, pid, "GC.class_histogram")}, rounds=3)
    dump = bench.directory() / "heap.hprof"
    dumped = timed(jcmd, pid, "GC.heap_dump", dump)
    dump.unlink()
    bench.compare(f"{label}: epitaph stack --memory", figures["ours"], "histogram", figures["jcmd"],
                  faster=10)
    bench.compare(f"{label}: the same", figures["ours"], "heap dump", dumped, faster=30)
    bench.figure(f"{label}: worst error of the top five", worst * 100, "%", at_most=5)


def run(bench):
    options = ["-XX:+UseG1GC", "-Xms6g", "-Xmx6g"]
    for shape, label in SHAPES.items():
        with filled(DEBIAN_JDK, options, shape, MEBIBYTES) as jvm:
            measure(bench, label, jvm.pid)
