"""`epitaph stack --memory`, against the JVM's own native memory tracking and the kernel's smaps."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK, on_jdks
from support.leaks import MIB, leaks
from support.paths import EPITAPH

STEPS = ["direct", 48, 0, "classes", 60, 0, "threads", 25, 0, "deflater", 32, 0, "wait"]
OPTIONS = ["-Xms96m", "-Xmx96m", "-XX:+AlwaysPreTouch", "-XX:NativeMemoryTracking=detail"]


def parts_of(target):
    return json.loads(subprocess.check_output(
        [EPITAPH, "stack", "--memory", "--json", str(target)]))["memory"]["parts"]


def tracked(jdk, pid):
    """Committed bytes by category, and the ranges that are reserved for each."""
    text = subprocess.check_output([jdk.tool("jcmd"), str(pid), "VM.native_memory", "detail"],
                                   text=True)
    committed = {name: int(size) * 1024 for name, size in re.findall(
        r"^-\s+([\w ]+) \(reserved=\d+KB, committed=(\d+)KB", text, re.M)}
    ranges = [(name, int(start, 16), int(end, 16)) for start, end, name in re.findall(
        r"^\[(0x\w+) - (0x\w+)\] reserved (?:and committed )?\d+KB for ([\w ]+) from", text, re.M)]
    return committed, ranges


def resident(pid, ranges, *names):
    """Tracking counts what is committed, so the kernel says how much of its ranges is there."""
    total = 0
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as page_map:
        for name, start, end in ranges:
            if name in names:
                page_map.seek(start // 4096 * 8)
                total += sum(byte >> 7 for byte in page_map.read((end - start) // 4096 * 8)[7::8])
    return total * 4096


@on_jdks()
def test_the_parts_agree_with_native_memory_tracking(site, jdk):
    process = site.launch(*leaks(site, jdk, *STEPS, options=[*OPTIONS, "-XX:+UseG1GC"]))
    pid = site.ready(process)
    committed, ranges = tracked(jdk, pid)
    parts = parts_of(pid)
    assert parts["java_heap"] == pytest.approx(committed["Java Heap"], rel=0.1)
    assert parts["metaspace"] == pytest.approx(resident(pid, ranges, "Class", "Metaspace"), rel=0.1)
    assert parts["thread_stacks"] == pytest.approx(resident(pid, ranges, "Thread Stack"), rel=0.1)
    assert parts["code_cache"] == pytest.approx(resident(pid, ranges, "Code"), rel=0.1)
    assert parts["direct_buffers"] == pytest.approx(committed.get("Other", 48 * MIB), rel=0.1)
    status = Path(f"/proc/{pid}/status").read_text()
    assert sum(parts.values()) == pytest.approx(
        int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024, rel=0.02)


@on_jdks(since=17)
@pytest.mark.parametrize("collector", ["Z", "Parallel", "Shenandoah"])
def test_the_heap_of_other_collectors(site, jdk, collector):
    option = f"-XX:+Use{collector}GC"
    if subprocess.run([jdk.java, option, "-version"], capture_output=True).returncode != 0:
        pytest.skip("this JDK lacks that collector")
    command = leaks(site, jdk, "heap", 40, 0, "direct", 20, 0, "wait", options=[*OPTIONS, option])
    parts = parts_of(site.ready(site.launch(*command)))
    assert parts["java_heap"] == pytest.approx(96 * MIB, rel=0.1)
    assert parts["direct_buffers"] == pytest.approx(20 * MIB, rel=0.1)
    assert parts["other"] < 64 * MIB


def test_a_core_has_the_parts_of_its_process(site):
    options = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:CompressedClassSpaceSize=32m",
               "-XX:ReservedCodeCacheSize=16m"]
    command = leaks(site, DEBIAN_JDK, "heap", 40, 0, "direct", 20, 0, "classes", 20, 0, "wait",
                    options=options)
    pid = site.ready(site.launch(*command, MALLOC_ARENA_MAX=1))
    live = parts_of(pid)
    subprocess.run(["gcore", "-o", site.directory / "core", str(pid)], check=True,
                   capture_output=True)
    dumped = parts_of(site.directory / f"core.{pid}")
    for part in ["java_heap", "direct_buffers", "metaspace"]:
        assert dumped[part] == pytest.approx(live[part], rel=0.15), part
