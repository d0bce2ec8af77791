"""What `epitaph stack --memory` says fills a heap, against the JVM's own histogram."""

import itertools
import random
import re
import resource
import signal
import struct
from pathlib import Path

import pytest

from support.cores import run_stack, stack
from support.heaps import classes_of, errors, filled, histogram, jcmd
from support.java_stacks import freeze, overwrite
from support.jdks import DEBIAN_JDK, JDKS, on_jdks

COLLECTORS = ["G1", "Parallel", "Serial"]
LINE = "heap.Filled$Cart$Line"
# The largest that a mixed heap keeps, and that nothing else there adds to.
KEPT = [LINE, "double[]", "long[]", "heap.Filled$Cart", "heap.Filled$Cart[]"]
LAYOUTS = [
    (8, "-XX:-UseCompressedOops"),
    (8, "-XX:-UseCompressedClassPointers -Xshare:off"),
    (8, "-XX:ObjectAlignmentInBytes=32"),
    (25, "-XX:+UseCompactObjectHeaders"),
    (25, "-XX:+UseCompactObjectHeaders -XX:-UseCompressedOops -XX:ObjectAlignmentInBytes=16"),
]


def options(collector, mebibytes=96):
    return [f"-XX:+Use{collector}GC", f"-Xms{mebibytes}m", f"-Xmx{mebibytes}m"]


def gaps(report):
    missing = report.get("missing", [])
    return {each["what"]: each["why"] for each in missing if "heap" in each["what"]}


def is_estimated(report):
    return any(each.get("estimated") for each in report["memory"].get("classes", []))


def assert_exact(report, expected, names=KEPT):
    assert not gaps(report) and not is_estimated(report)
    found = classes_of(report)
    assert {name: found.get(name) for name in names} == {name: expected[name] for name in names}
    sizes = [each["bytes"] for each in report["memory"]["classes"]]
    assert len(sizes) == 20 and sizes == sorted(sizes, reverse=True)
    assert not any("Filler" in name for name in found)


def assert_close(report, expected):
    assert not gaps(report)
    assert all(size < 0.05 for _, size in errors(report, expected).values()), errors(
        report, expected)


def abort_for_core(jvm, directory):
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("the hard limit on core files is not unlimited")
    if not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"):
        pytest.skip("kernel.core_pattern sends cores out of the working directory")
    resource.prlimit(jvm.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    jvm.send_signal(signal.SIGABRT)
    jvm.wait(timeout=240)
    return next(directory.glob("core*"))


@on_jdks()
@pytest.mark.parametrize("collector", COLLECTORS)
def test_a_small_heap_is_counted_exactly_alive_and_in_a_core(jdk, collector, tmp_path):
    small = ["-XX:ReservedCodeCacheSize=16m", "-XX:CompressedClassSpaceSize=16m"]
    with filled(jdk, options(collector, 48) + small, "mixed", 16, cwd=tmp_path) as jvm:
        expected = histogram(jdk, jvm.pid)
        alive = stack(jvm.pid, "--memory")
        assert_exact(alive, expected)
        core = abort_for_core(jvm, tmp_path)
    try:
        assert_exact(stack(core, "--memory"), expected)
    finally:
        core.unlink()
    assert max(errors(alive, expected, count=20)["java.lang.Class"]) < 0.01
    assert alive["memory"]["heap_used_bytes"] == pytest.approx(
        sum(size for _, size in expected.values()), rel=0.1)


@pytest.mark.parametrize("jdk, collector", [
    pytest.param(jdk, collector, id=f"jdk{jdk.major}-{collector}")
    for jdk, collector in zip(JDKS, itertools.cycle(COLLECTORS))])
def test_a_large_heap_is_sampled(jdk, collector):
    compact = ["-XX:+UseCompactObjectHeaders"] if jdk.major >= 25 else []
    with filled(jdk, options(collector, 640) + compact, "mixed", 200) as jvm:
        expected = histogram(jdk, jvm.pid)
        report = stack(jvm.pid, "--memory")
    assert is_estimated(report)
    assert not gaps(report)
    # The arrays of a few KiB have a standard error of up to 2%, and this must never fail by chance.
    for name, (instances, size) in errors(report, expected).items():
        assert size < 0.12 if name.endswith("[]") else max(instances, size) < 0.05, name


@pytest.mark.parametrize("collector", ["G1", "Parallel"])
def test_large_arrays_need_no_sample(collector):
    with filled(DEBIAN_JDK, options(collector, 640), "arrays", 300) as jvm:
        expected = histogram(DEBIAN_JDK, jvm.pid)
        report = stack(jvm.pid, "--memory")
    assert_exact(report, expected, ["long[]", "double[]", "short[]", "heap.Filled$Cart[]"])


@pytest.mark.parametrize("jdk, flags", [
    pytest.param(jdk, flags, id=f"jdk{jdk.major}{flags}")
    for since, flags in LAYOUTS for jdk in JDKS
    if jdk.major >= since and jdk in (JDKS[0], JDKS[-1])])
def test_other_layouts_of_objects(jdk, flags):
    with filled(jdk, options("G1") + flags.split(), "mixed", 8) as jvm:
        expected = histogram(jdk, jvm.pid)
        assert_exact(stack(jvm.pid, "--memory"), expected)


@on_jdks()
def test_what_lies_in_unused_allocation_buffers_is_not_counted(jdk):
    flags = options("Serial", 192) + ["-XX:TLABSize=1m", "-XX:-ResizeTLAB"]
    with filled(jdk, flags, "mixed", 8, "threads") as jvm:
        report = stack(jvm.pid, "--memory")
        expected = histogram(jdk, jvm.pid, "-all")
    assert_exact(report, expected, [LINE, "heap.Filled$Cart"])


@on_jdks(since=21)
def test_the_stacks_of_virtual_threads(jdk):
    with filled(jdk, options("G1"), "mixed", 4, "virtual") as jvm:
        expected = histogram(jdk, jvm.pid)
        assert_exact(stack(jvm.pid, "--memory"), expected, [LINE, "jdk.internal.vm.StackChunk"])


@on_jdks()
def test_dead_objects_of_unloaded_classes(jdk):
    flags = options("G1") + ["-XX:InitiatingHeapOccupancyPercent=0"]
    with filled(jdk, flags, "mixed", 8, "unload") as jvm:
        report = stack(jvm.pid, "--memory")
        expected = histogram(jdk, jvm.pid)
    # The JVM may still be at work on the cycle.
    assert "heap classes" not in gaps(report)
    assert gaps(report) or errors(report, expected)[LINE][1] < 0.05


@pytest.mark.parametrize("collector", ["Shenandoah", "Epsilon"])
def test_other_collectors_that_can_be_walked(collector):
    with filled(DEBIAN_JDK, options(collector, 256), "mixed", 16) as jvm:
        expected = histogram(DEBIAN_JDK, jvm.pid)
        assert_close(stack(jvm.pid, "--memory"), expected)


def test_a_collector_that_cannot_be_walked_is_named():
    with filled(DEBIAN_JDK, options("Z"), "mixed", 1) as jvm:
        report = stack(jvm.pid, "--memory")
    assert not classes_of(report)
    assert "ZGC cannot be walked" in gaps(report)["heap classes"]


def test_the_table_as_text():
    with filled(DEBIAN_JDK, options("G1"), "mixed", 8) as jvm:
        text = run_stack(jvm.pid, "--memory", text=True).stdout
    assert re.search(r"Largest classes in the Java heap.*\n.*\n.* \d+ +" + re.escape(LINE), text)


@pytest.mark.parametrize("collector", COLLECTORS)
@pytest.mark.parametrize("kind", ["young", "full"])
def test_a_heap_under_constant_collection(collector, kind):
    jdk = JDKS[(COLLECTORS.index(collector) * 2 + (kind == "full")) % len(JDKS)]
    with filled(jdk, options(collector) + ["-Xmn8m"], "mixed", 32, "gc", kind) as jvm:
        reports = [stack(jvm.pid, "--memory") for _ in range(6)]
        expected = histogram(jdk, jvm.pid)
    for report in reports:
        assert "certainty of heap classes" not in gaps(report) or is_estimated(report)
        # Whatever is off must be marked, and nothing may be made up.
        found = classes_of(report)
        for name in KEPT:
            share = found.get(name, (0, 0))[1] / expected[name][1]
            assert share < 2.05 and (gaps(report) or 0.95 < share < 1.05), (name, gaps(report))
    assert sum(LINE in classes_of(report) for report in reports) >= len(reports) / 2


def old_generation(jvm):
    """The used part, under Serial."""
    bounds = re.search(r"the +space .*\[(\w+), (\w+),", jcmd(DEBIAN_JDK, jvm.pid, "GC.heap_info"))
    return int(bounds[1], 16), int(bounds[2], 16)


def damaged(mebibytes, damage):
    """The truth before `damage(jvm, start, end)`, and the report after it."""
    flags = options("Serial", mebibytes * 3) + [f"-Xmn{mebibytes // 2}m"]
    with filled(DEBIAN_JDK, flags, "small", mebibytes) as jvm:
        expected = histogram(DEBIAN_JDK, jvm.pid)
        start, end = old_generation(jvm)
        freeze(jvm)
        damage(jvm, start, end)
        return expected, stack(jvm.pid, "--memory")


@pytest.mark.parametrize("mebibytes, fill", [
    pytest.param(24, bytes, id="zeros, walked"),
    pytest.param(24, random.Random(1).randbytes, id="noise, walked"),
    pytest.param(128, random.Random(2).randbytes, id="noise, sampled")])
def test_a_smashed_fifth_is_a_marked_gap(mebibytes, fill):
    def smash(jvm, start, end):
        overwrite(jvm, (start + end) // 2, fill((end - start) // 5))

    expected, report = damaged(mebibytes, smash)
    assert 17 < float(gaps(report)["part of the heap"].partition("%")[0]) < 23
    assert 0.15 < errors(report, expected)[LINE][1] < 0.27


def test_a_heap_that_is_mostly_smashed_gives_no_table():
    _, report = damaged(24, lambda jvm, start, end: overwrite(jvm, start, b"A" * (end - start)))
    assert not classes_of(report)
    assert "could not be read as objects" in gaps(report)["heap classes"]


def test_a_smashed_length_does_not_make_a_huge_array():
    def lengthen(jvm, start, end):
        with Path(f"/proc/{jvm.pid}/mem").open("rb") as memory:
            memory.seek(start)
            texts = [each.start() for each in re.finditer(b"customer ", memory.read(end - start))]
        # One array now ends in the text of a much later one.
        first, last = texts[len(texts) // 4], texts[len(texts) // 2]
        overwrite(jvm, start + first - 4, struct.pack("I", last - first))

    expected, report = damaged(24, lengthen)
    assert_close(report, expected)
