"""What the record of an out-of-memory kill says. The oracle is what each program leaks."""

import os
import re
import signal
import time

import pytest

from support.cgroups import memory_cgroup
from support.jdks import DEBIAN_JDK, JDKS, on_jdks
from support.leaks import LAYOUTS, MIB, PARTS, launch_in, leaks
from support.paths import CRASHERS
from support.runs import functions, show
from support.sites import status_field
from support.waiting import wait_for

LIMIT = 160 * MIB
ROUNDS = int(os.environ.get("EPITAPH_TEST_ROUNDS", "1"))
SUMMARIES = {
    "direct": r"Direct buffers grew from .* to 1?\d\d\.\d MiB in [\d.]+ s\.",
    "deflater": r"Memory from malloc grew from .* to 1?\d\d\.\d MiB in",
    "threads": r"Thread stacks grew from .*, as \d\d? threads became \d{3,4}\.",
    "heap": r"-Xmx of 1\.0 GiB cannot fit a limit of 160\.0 MiB\.",
    "classes": r"Metaspace grew from .* to 1?\d\d\.\d MiB in",
}


def killed(site, container, layout, command, limit=LIMIT):
    with memory_cgroup(site, limit) as cgroup:
        process = launch_in(layout, site, container, cgroup, command)
        process.wait(200)
        # A sidecar in another PID namespace has to see the end by itself.
        wait_for(site.report_files, "the record")
        outcome = site.settled(process)
    assert (outcome.signal, outcome.report["kind"]) == (signal.SIGKILL, "oom_killed")
    assert outcome.report["memory"]["cgroup_limit_bytes"] == limit
    return outcome.report


def leak_options(leak):
    return ["-Xmx1g", "-Xms16m"] if leak == "heap" else ["-Xmx32m", "-XX:MaxDirectMemorySize=1g"]


@on_jdks()
@pytest.mark.parametrize("number", range(ROUNDS))
@pytest.mark.parametrize("leak", PARTS)
def test_each_leak_is_named(site, container, jdk, leak, number):
    layout = LAYOUTS[(JDKS.index(jdk) + list(PARTS).index(leak) + number) % len(LAYOUTS)]
    command = leaks(site, jdk, leak, 10000, 25, options=leak_options(leak))
    report = killed(site, container, layout, command)
    memory = report["memory"]
    assert memory["grew"] == PARTS[leak], show(report["path"])
    assert re.match(SUMMARIES[leak], report["cause"]["summary"])
    assert report["service"] == "Leaks" and str(jdk.major) in report["jvm"]["version"]
    assert leak_options(leak)[0] in report["jvm"]["options"]
    assert memory["parts"] == memory["history"][-1]["parts"] and len(memory["history"]) > 2
    assert LIMIT / 2 < memory["cgroup_usage_bytes"] < LIMIT + MIB
    assert all(sample["parts"].get("other", 0) < LIMIT / 3 for sample in memory["history"])
    assert report["stacks_time_us"] < report["time_us"]
    handler = next(one for one in report["threads"] if one.get("name") == "Reference Handler")
    assert "java.lang.ref.Reference$ReferenceHandler.run" in functions(handler)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_last_stacks_show_the_leak(site, container, layout):
    command = leaks(site, DEBIAN_JDK, "threads", 10000, 40, options=leak_options("threads"))
    report = killed(site, container, layout, command)
    by_name = {thread.get("name"): functions(thread) for thread in report["threads"]}
    own = [name for name in by_name["main"] if name.startswith("Leaks.")]
    # After the kill there is no second try at a thread that was running Java code.
    assert own[-2:] == ["Leaks.leak", "Leaks.main"] or (layout == "host" and not by_name["main"])
    assert "Leaks.holdThread" in by_name["session-0"]
    assert re.search(r'\d+ of \d+ threads are named "session-N"', str(report["cause"]["evidence"]))
    text = show(report["path"])
    assert re.search(r"thread stacks +[\d.]+ MiB  [▁-█]{32}  from .*, grew most", text)
    assert re.search(r"Stacks +taken .* before the death", text)


@pytest.mark.parametrize("leak, part", [("small", "malloc"), ("large", "malloc"), ("mmap", "other"),
                                        ("threads", "thread_stacks")])
@pytest.mark.parametrize("layout", ["run", "pod"])
def test_a_native_service_gets_its_parts(site, container, layout, leak, part):
    program = site.install(CRASHERS / "memory_leaks", "victims")
    report = killed(site, container, layout, [program, leak], 96 * MIB)
    parts = report["memory"]["parts"]
    assert report["memory"]["grew"] == part and "jvm" not in report
    assert parts[part] > 0.9 * (sum(parts.values()) - parts["mapped_files"])
    assert not {"java_heap", "metaspace", "code_cache", "direct_buffers"} & parts.keys()


def test_kills_are_grouped_by_service_and_part(site, container):
    program = site.install(CRASHERS / "memory_leaks", "victims")
    with memory_cgroup(site, 64 * MIB) as cgroup:
        for leak in ["small", "large", "threads"]:
            site.finish(launch_in("run", site, container, cgroup, [program, leak]))
    groups = {}
    for row in site.rows():
        groups.setdefault(row["group"], []).append(row["title"])
    title = "Killed by the out-of-memory killer in memory_leaks: "
    assert sorted(groups.values()) == [[title + "malloc"] * 2, [title + "thread stacks"]]


def test_a_handler_that_may_trace_reads_the_stacks_after_the_kill(site, root):
    """The kill is our own, so its time is known. A busy machine can miss the short deadline."""
    command = leaks(site, DEBIAN_JDK, "wait", "direct", 10000, 25, options=leak_options("direct"))
    site.serve()

    def stacks_follow_the_kill(cgroup, number):
        process = site.launch(*cgroup.enter, *site.wrapper("sidecar"), *command)
        pid = site.ready(process)
        process.stdin.close()
        wait_for(lambda: process.poll() is not None or status_field(pid, "TracerPid") != "0",
                 "a tracer")
        time.sleep(0.05)
        killed_at = time.time() * 1e6
        process.kill()
        report = site.finish(process, reports=number + 1).reports[-1]
        return report.get("stacks_time_us", 0) > killed_at and any(
            "Leaks.leak" in functions(thread) for thread in report["threads"])

    with memory_cgroup(site, LIMIT) as cgroup:
        assert any(stacks_follow_the_kill(cgroup, number) for number in range(10))


def test_a_neighbours_growth_is_not_blamed_on_the_victim(site):
    program = site.install(CRASHERS / "memory_leaks", "victims")
    with memory_cgroup(site, LIMIT) as cgroup:
        site.serve()
        victim = site.with_sidecar("fill", 100, "wait", through=cgroup.enter)
        site.ready(victim)
        wait_for(site.pending_deaths, "the handler to be watching")
        time.sleep(3)
        site.launch(*cgroup.enter, program, "large")
        victim.wait(200)
        report = site.settled(victim).report
    assert (report["kind"], report["memory"].get("grew")) == ("oom_killed", None)
    assert report["title"] == "Killed by the out-of-memory killer in handler_victim"


def test_a_handler_that_dies_with_its_cgroup_leaves_the_story(site):
    """As with memory.oom.group, the process and its handler are killed at the limit together."""
    command = leaks(site, DEBIAN_JDK, "direct", 10000, 60, options=leak_options("direct"))
    with memory_cgroup(site, LIMIT) as cgroup:
        sidecar = site.serve()
        process = site.launch(*cgroup.enter, *site.wrapper("sidecar"), *command)

        def stopped_near_the_kill():
            """A JVM that outlived its handler would look for another, so that is only stopped."""
            sidecar.send_signal(signal.SIGSTOP)
            wait_for(lambda: "stopped" in status_field(sidecar.pid, "State"), "the stop")
            if any(b"filled up" in record.read_bytes() for record in site.pending_deaths()):
                return True
            sidecar.send_signal(signal.SIGCONT)
            time.sleep(0.1)

        wait_for(stopped_near_the_kill, "a kill to be imminent")
        process.wait(200)
        sidecar.kill()
        wait_for(lambda: not site.handlers(), "the sidecar and its children to end")
    site.serve()
    wait_for(site.report_files, "the record")
    report = site.settled(process).report
    assert (report["kind"], report["memory"]["grew"]) == ("oom_killed", "direct_buffers")
    assert report["jvm"]["max_heap_bytes"] == 32 * MIB


def test_any_kill_has_the_jvms_facts(site, launch):
    options = ["-Xmx48m", "-Dkey.password=hunter2"]
    process = launch(*leaks(site, DEBIAN_JDK, "wait", options=options))
    pid = site.ready(process)
    wait_for(lambda: any(b"OpenJDK" in record.read_bytes() for record in site.pending_deaths()),
             "a look at the JVM")
    assert not any(b"hunter2" in record.read_bytes() for record in site.pending_deaths())
    os.kill(pid, signal.SIGKILL)
    process.wait(60)
    report = site.settled(process).report
    assert (report["kind"], report["jvm"]["max_heap_bytes"]) == ("killed", 48 * MIB)
    assert "hunter2" not in str(report) and "grew" not in report["memory"]
