"""A healthy JVM near its limit is neither stopped nor traced, and files nothing."""

import re
import subprocess
import time
from pathlib import Path

import pytest

from support.cgroups import memory_cgroup
from support.jdks import DEBIAN_JDK
from support.leaks import MIB, launch_in, leaks
from support.sites import status_field
from support.waiting import wait_for

FILL_PAGE_CACHE = "dd if=/dev/zero of=cache bs=1M count=300 oflag=dsync status=none; cat cache"


def sleeps_of(pid):
    """The launcher's thread only waits for the JVM, so a stop of the process would wake it."""
    return status_field(pid, "voluntary_ctxt_switches")


@pytest.mark.parametrize("layout", ["run", "host"])
@pytest.mark.parametrize("filled_by", ["heap", "page cache"])
def test_a_jvm_that_sits_at_its_limit(site, container, layout, filled_by):
    options = ["-Xms200m", "-Xmx200m", "-XX:+AlwaysPreTouch"]
    with memory_cgroup(site, 400 * MIB) as cgroup:
        process = launch_in(layout, site, container, cgroup,
                            leaks(site, DEBIAN_JDK, "wait", options=options))
        pid = site.ready(process)
        wait_for(lambda: status_field(pid, "TracerPid") == "0", "the start to be over")
        before = sleeps_of(pid)
        if filled_by == "heap":
            cgroup.limit_file.write_text(str(cgroup.held() * 100 // 95))
        else:
            subprocess.run([*cgroup.enter, "sh", "-c", FILL_PAGE_CACHE], cwd=site.directory,
                           check=True, stdout=subprocess.DEVNULL)
        time.sleep(3)
        wait_for(lambda: status_field(pid, "TracerPid") == "0", "no tracer")
        assert sleeps_of(pid) == before
        debugger = subprocess.run(["gdb", "-batch", "-readnever", "-p", str(pid), "-ex", "bt 1"],
                                  capture_output=True, text=True, timeout=120)
        assert re.search(r"^#0 ", debugger.stdout, re.M), debugger.stderr
        outcome = site.settled(process)
    assert (outcome.status, outcome.reports) == (0, [])


def test_a_jvm_that_stops_short_of_its_limit_is_let_go(site, container):
    if Path("/proc/sys/kernel/yama").exists() and status_field("self", "Uid").split()[0] != "0":
        pytest.skip("Yama keeps the handler from tracing it at all")
    options = ["-Xmx32m", "-XX:MaxDirectMemorySize=1g"]
    with memory_cgroup(site, 200 * MIB) as cgroup:
        process = launch_in("host", site, container, cgroup, leaks(
            site, DEBIAN_JDK, "wait", "direct", 150, 10, "wait", options=options))
        pid = site.ready(process)
        before = sleeps_of(pid)
        process.stdin.write(b"x")
        process.stdin.flush()
        wait_for(lambda: process.out.read_text().count("ready") == 2, "the leak to end")
        wait_for(lambda: status_field(pid, "TracerPid") == "0", "the handler to let go")
        assert sleeps_of(pid) == before
        outcome = site.settled(process)
    assert (outcome.status, outcome.reports) == (0, [])
