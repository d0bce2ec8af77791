"""A service that is stuck has one report, and one that is not has none."""

import os
import signal
import subprocess

import pytest

from support.hangs import LAYOUTS, java_program, kill_program, native_program, snapshot, start_in
from support.jdks import DEBIAN_JDK, JDKS, on_jdks
from support.paths import ROOT
from support.real_programs import TOMCAT_JARS
from support.runs import functions, java, show
from support.waiting import wait_for

ROUNDS = int(os.environ.get("EPITAPH_TEST_ROUNDS", "3"))
DEADLOCK = "Deadlock in Hangs: Hangs.order, Hangs.restock"


def layout_for(jdk):
    return LAYOUTS[JDKS.index(jdk) % len(LAYOUTS)]


def names_in_cycle(report):
    names = {thread["tid"]: thread.get("name") for thread in report["threads"]}
    return sorted(names[tid] for tid in report["deadlocks"][0])


@on_jdks()
def test_a_deadlock_is_filed_while_it_lives_and_a_kill_adds_to_it(site, container, jdk):
    layout = layout_for(jdk)
    process = start_in(layout, site, container, java_program(site, jdk, "Hangs", "deadlock"))
    wait_for(site.report_files, "the report", 120)
    [before] = site.rows()
    assert process.poll() is None and (before["kind"], before["title"]) == ("hang", DEADLOCK)
    kill_program(site, process, layout)
    wait_for(lambda: [one for one in site.reports() if "end" in one["hang"]], "the end")
    site.settled(process)
    [after] = site.rows()
    text = site.crashctl("show", after["id"])
    assert after["id"] == before["id"] and "Ended " in text
    assert text.index("Deadlock of 2 threads") < text.index("Likely cause")
    assert '"order" in Hangs.order  Hangs.java:' in text


@on_jdks()
def test_a_deadlock_is_filed_at_the_latest_at_sigterm(site, container, jdk):
    command = java_program(site, jdk, "Hangs", "short-hook", "deadlock")
    process = start_in(layout_for(jdk), site, container, command)
    site.said(process, "ready")
    process.terminate()
    process.wait(60)
    outcome = site.settled(process)
    report = outcome.report
    assert (outcome.status, report["title"]) == (143, DEADLOCK)
    assert names_in_cycle(report) == ["order", "restock"]
    assert report["hang"]["end"] == "exit" and "stop_time" in report
    assert report["cause"]["name"] == "deadlock"


@pytest.mark.parametrize("layout", ["run", "host"])
def test_a_native_deadlock(site, container, layout):
    process = start_in(layout, site, container, native_program(site, "deadlock"))
    wait_for(site.report_files, "the report", 120)
    outcome = site.settled(process)
    assert outcome.status == 0 and outcome.report["hang"]["kind"] == "deadlock"
    waits = [thread["waits_for"]["lock"] for thread in outcome.report["threads"][:2]]
    assert sorted(waits) == ["journal", "ledger"]


def test_a_native_deadlock_is_filed_at_a_sigterm_that_it_does_not_catch(site, container):
    process = start_in("run", site, container, native_program(site, "deadlock"))
    site.said(process, "ready")
    process.terminate()
    process.wait(60)
    outcome = site.settled(process)
    assert outcome.signal == signal.SIGTERM and outcome.report["hang"]["kind"] == "deadlock"


@pytest.mark.parametrize("through", ["daemon", "script"])
def test_a_deadlock_in_a_helper_that_is_kept(site, container, through):
    command = native_program(site, "daemon", "deadlock")
    if through == "script":
        command = ["sh", "-c", 'exec 3<&0; "$0" deadlock <&3 & echo "pid $!"; wait', command[0]]
    process = start_in("host", site, container, command)
    wait_for(site.report_files, "the report", 120)
    if through == "daemon":
        assert "hangs_native (pid" in snapshot(site).stdout
    os.kill(int(site.said(process, "pid")), signal.SIGKILL)
    wait_for(lambda: [one for one in site.reports() if "end" in one.get("hang", {})], "the end")
    [report] = [one for one in site.settled(process).reports if one["kind"] != "snapshot"]
    assert report["title"] == "Deadlock in hangs_native: lock_both"


def test_a_hang_that_outlasts_its_sidecar_has_one_report(site, container):
    process = start_in("host", site, container, java_program(site, DEBIAN_JDK, "Hangs", "deadlock"))
    [first] = wait_for(site.reports, "the report", 120)
    site.stop_sidecar()
    site.serve()
    wait_for(lambda: [one for one in site.reports() if one["time"] != first["time"]],
             "another", 120)
    process.kill()
    wait_for(lambda: [one for one in site.reports() if "end" in one["hang"]], "the end")
    assert site.settled(process).report["id"] == first["id"]


@on_jdks()
def test_a_safepoint_that_is_not_reached_names_its_thread(site, container, jdk):
    # A pod's sidecar reads libjvm's symbols as its own user, who may not reach the other JDKs.
    layout = "pod" if jdk == DEBIAN_JDK else layout_for(jdk).replace("pod", "host")
    options = ["-XX:TieredStopAtLevel=4", "-XX:-TieredCompilation", "-Xbatch",
               "-XX:-UseCountedLoopSafepoints", "-XX:+SafepointTimeout",
               "-XX:SafepointTimeoutDelay=2000"]
    command = java_program(site, jdk, "Hangs", "safepoint", options=options)
    process = start_in(layout, site, container, command)
    wait_for(site.report_files, "the report", 120)
    kill_program(site, process, layout)
    outcome = site.settled(process)
    assert outcome.report["title"] == "Safepoint not reached in Hangs: Hangs.churn"
    assert outcome.crashed["name"] == "churner" and outcome.report["hang"]["duration_us"] >= 5e6
    assert '"churner"' in outcome.stdout  # the JVM's own finding


def test_a_jvm_that_only_collects_garbage(site):
    options = ["-XX:+UsePerfData", "-XX:+PerfDisableSharedMem", "-Xms48m", "-Xmx48m",
               "-Xmn1m"]
    process = site.start(java_program(site, DEBIAN_JDK, "Hangs", "thrash", options=options))
    wait_for(site.report_files, "the report", 200)
    kill_program(site, process, "run")
    report = site.finish(process).report
    hang = report["hang"]
    assert (hang["kind"], report["cause"]["name"]) == ("collecting", "gc_thrashing")
    assert hang["collecting_us"] > 0.9 * hang["duration_us"] and hang["full_collections"] > 3
    assert "takes the most of the heap" in show(report["path"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("hook, place", [("sleeping-hook", "flush"), ("spinning-hook", "drain")])
def test_a_kill_after_sigterm_shows_where_the_shutdown_stood(site, container, layout, hook, place):
    process = start_in(layout, site, container, java_program(site, DEBIAN_JDK, "Hangs", hook))
    site.said(process, "ready")
    process.terminate()
    site.said(process, "stopping")
    # The record that the next handler would file has the same stacks.
    wait_for(lambda: any(f"Hangs.{place}".encode() in path.read_bytes()
                         for path in site.pending_deaths()), "stacks from the grace period")
    kill_program(site, process, layout)
    outcome = site.settled(process)
    report = outcome.report
    assert report["title"] == f"Killed during shutdown in Hangs: Hangs.{place}"
    assert report["kind"] == "killed" and outcome.crashed["name"] == "hook"
    assert report["stop_time"] < report["stacks_time"] < report["time"]
    assert report["cause"]["name"] == "slow_shutdown"


@pytest.mark.parametrize("how", ["handle", "sigwait"])
def test_a_native_shutdown_that_is_killed(site, container, how):
    process = start_in("host", site, container, native_program(site, how, "flush"))
    site.said(process, "ready")
    process.terminate()
    wait_for(lambda: any(b"flush_for_ever" in path.read_bytes() for path in site.pending_deaths()),
             "stacks from the grace period")
    process.kill()
    outcome = site.settled(process)
    assert outcome.report["title"] == "Killed during shutdown in hangs_native: flush_for_ever"
    assert functions(outcome.crashed)[1:3] == ["flush_for_ever", "main"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("steps, status", [(["short-hook"], 143), (["failing-hook"], 1), ([], 143)])
def test_a_rollout_files_nothing(site, container, layout, steps, status):
    process = start_in(layout, site, container, java_program(site, DEBIAN_JDK, "Hangs", *steps))
    site.said(process, "ready")
    process.terminate()
    process.wait(60)
    outcome = site.settled(process)
    assert (outcome.status, outcome.reports) == (status, [])


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    classes = tmp_path_factory.mktemp("shop")
    subprocess.check_call([DEBIAN_JDK.tool("javac"), "-cp", TOMCAT_JARS, "-d", classes,
                           ROOT / "tests/crashers/hangs/Shop.java"])
    return java(DEBIAN_JDK, "-Xmx128m", "-cp", f"{TOMCAT_JARS}:{classes}", "Shop")


@pytest.mark.parametrize("manner", ["obedient", "deaf"])
def test_a_deadlocked_tomcat_in_a_pod(site, container, shop, manner):
    process = start_in("pod", site, container, [*shop, manner])
    site.said(process, "ready")
    process.terminate()
    wait_for(site.report_files, "the report")
    if manner == "deaf":
        process.kill()
    outcome = site.settled(process)
    assert outcome.status == (-signal.SIGKILL if manner == "deaf" else 143)
    assert outcome.report["title"] == "Deadlock in Shop: Shop.checkOut, Shop.restock"
    assert all(name.startswith("http-nio") for name in names_in_cycle(outcome.report))


def test_stops_of_a_contended_tomcat_file_nothing(site, container, shop):
    for number in range(ROUNDS):
        process = start_in("run" if number % 2 else "pod", site, container, [*shop, "healthy"])
        site.said(process, "ready")
        process.terminate()
        assert process.wait(120) == 143
    assert site.settled(process).reports == []
