"""A handler finds the deaths that the one before it did not live to see, and only those."""

import os
import signal
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS
from support.runs import java, wait_until_idle
from support.sites import as_user, assert_whole
from support.waiting import wait_for


def watched(site, process, count=1):
    """Returns the pid, once the handler has made that many records and has nothing left to do."""
    pid = site.ready(process)
    wait_for(lambda: len(site.pending_deaths()) == count, "the record")
    wait_until_idle(site.daemon())
    return pid


def kill_handlers(site):
    os.kill(site.daemon(), signal.SIGKILL)
    wait_for(lambda: not site.handlers(), "the handlers to end")


def after_next_run(site, **env):
    """A process that was killed a moment ago may still hold its lifeline, so it may take two."""
    def settles_all():
        assert site.launch(site.epitaph, "run", "true", **env).wait(60) == 0
        return not list(site.state.glob("spool/watched/*"))
    wait_for(settles_all, "the records to be settled")
    return site.reports()


def end(process):
    process.stdin.close()
    return process.wait(60)


@pytest.mark.parametrize("program", ["handler_victim", "handler_victim_static"])
def test_run_itself_is_killed(site, program):
    process = site.launch(site.epitaph, "run", CRASHERS / program, "wait",
                          "--", "--token", "Qz7Kx9Wv3Jy5Pq8", EPITAPH_RELEASE="7")
    pid = watched(site, process)
    assert b"Qz7Kx9" not in site.pending_deaths()[0].read_bytes()
    process.kill()
    [report] = after_next_run(site, EPITAPH_RELEASE="8", EPITAPH_SERVICE="next")
    assert (report["kind"], report["pid"], report["service"], report["release"]) == (
        "vanished", pid, program, "7")
    assert report["process"]["arguments"][1:4] == ["wait", "--", "--token"]
    assert len(after_next_run(site)) == 1


@pytest.mark.parametrize("under_run", [True, False])
def test_the_whole_container_is_killed(site, container, under_run):
    """As by memory.oom.group."""
    command = [site.epitaph, "run"] if under_run else ["env", f"LD_PRELOAD={site.client}"]
    process = site.launch(*container, *command, site.victim, "wait")
    watched(site, process)
    process.kill()
    [report] = after_next_run(site)
    assert (report["kind"], report["service"]) == ("vanished", "handler_victim")


@pytest.mark.parametrize("confined_first", [True, False])
def test_a_seccomp_filter_that_kills_does_not_spoil_an_exit(site, confined_first):
    site.serve()
    steps = ["die-of-sockets", "wait"] if confined_first else ["wait", "die-of-sockets"]
    process = site.with_sidecar(*steps, "exit", 7)
    if confined_first:
        site.ready(process)
        # Records are made in the order of arrival.
        witness = site.with_sidecar("wait")
        watched(site, witness)
    else:
        watched(site, process)
    kill_handlers(site)
    assert end(process) == 7
    assert not confined_first or end(witness) == 0
    assert after_next_run(site) == []


def test_a_container_that_ends_by_an_exit_leaves_nothing(site, container):
    """The kernel kills its handler as soon as it has exited."""
    process = site.preloaded("wait", through=container)
    watched(site, process)
    os.kill(site.daemon(), signal.SIGSTOP)
    assert end(process) == 0 and site.pending_deaths()
    assert after_next_run(site) == []


@pytest.mark.parametrize("stop", [kill_handlers, lambda site: site.stop_sidecar()],
                         ids=["killed", "stopped"])
@pytest.mark.parametrize("when", ["with no sidecar", "before it reconnects"])
def test_ends_that_no_sidecar_sees(site, stop, when):
    ends = [["exit", 0], ["raise", 15], ["exec", "true"], ["raise", 9]]
    site.serve()
    processes = [site.with_sidecar("wait", *steps) for steps in ends]
    for process in processes:
        site.ready(process)
    watched(site, processes[0], len(ends))
    stop(site)
    if when == "before it reconnects":
        site.serve()
    assert [end(process) for process in processes] == [0, -15, 0, -9]
    if when == "with no sidecar":
        site.serve()
    wait_for(lambda: not site.pending_deaths(), "the records to be settled")
    site.stop_sidecar()
    assert [(report["kind"], report["pid"]) for report in site.reports()] == [
        ("vanished", processes[-1].pid)]


def test_a_crash_that_no_handler_hears(site):
    site.serve()
    process = site.with_sidecar("wait", "crash")
    pid = watched(site, process)
    kill_handlers(site)
    assert end(process) == -signal.SIGSEGV
    assert [(report["kind"], report["pid"]) for report in after_next_run(site)] == [
        ("vanished", pid)]


def test_a_failed_exec_does_not_end_the_watch(site):
    process = site.preloaded("wait", "failed-exec", "catch", 10, "raise", 10, "wait")
    pid = watched(site, process)
    first = site.pending_deaths()
    process.stdin.write(b"\n")
    process.stdin.flush()
    site.said(process, "got")
    wait_for(lambda: site.pending_deaths() != first, "the record to be withdrawn")
    watched(site, process)
    kill_handlers(site)
    process.kill()
    process.wait()
    assert [report["pid"] for report in after_next_run(site)] == [pid]


def test_in_a_pod(site, container):
    """Neither sidecar can see the clients' pids, and they cannot write to its directory."""
    sidecar, client = ([*container, *as_user(uid)] for uid in (60001, 60002))
    site.serve(through=sidecar)
    exits, dies = (site.with_sidecar("wait", through=client, EPITAPH_SERVICE=name)
                   for name in ("exits", "dies"))
    site.ready(exits)
    site.ready(dies)
    # One that may not write to its cgroup keeps looking at it, and is never idle.
    wait_for(lambda: len(site.pending_deaths()) == 2, "the records")
    kill_handlers(site)
    assert end(exits) == 0
    site.serve(through=sidecar)
    wait_for(lambda: len(site.pending_deaths()) == 1, "the first record to be settled")
    [pid] = site.processes("victims")
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not site.pending_deaths(), "the second")
    site.stop_sidecar()
    assert [(report["kind"], report["service"]) for report in site.reports()] == [
        ("vanished", "dies")]


def test_a_crash_that_the_next_sidecar_hears_has_one_report(site):
    site.serve()
    process = site.with_sidecar("wait", "crash")
    watched(site, process)
    kill_handlers(site)
    site.serve()
    end(process)
    wait_for(lambda: not site.pending_deaths(), "the record to be settled")
    site.stop_sidecar()
    assert_whole(site.finish(process).report, 0)


def test_a_jvm_behind_a_script_that_outlives_run(site):
    command = java(DEBIAN_JDK, "-cp", CRASHERS / "client.jar", f"-Djava.library.path={CRASHERS}",
                   "Deaths", "wait")
    process = site.launch(site.epitaph, "run", "sh", "-c", '"$@"; exit', "sh", *command)
    pid = watched(site, process, 2)
    process.kill()
    wait_for(lambda: not site.handlers(), "the handler to end")
    os.kill(pid, signal.SIGKILL)
    assert sorted((report["kind"], report["service"]) for report in after_next_run(site)) == [
        ("vanished", "Deaths"), ("vanished", Path("/bin/sh").resolve().name)]


def test_a_running_handler_keeps_its_own(site):
    process = site.under_run("wait")
    watched(site, process)
    assert site.launch(site.epitaph, "run", "true").wait(60) == 0
    assert len(site.pending_deaths()) == 1
    assert (site.finish(process).reports, list(site.state.glob("spool/watched/*"))) == ([], [])


def test_an_end_that_cannot_be_known_is_counted(site):
    """It closes its connection, and so cannot say how it ends."""
    process = site.preloaded("wait", "close-all", "catch", 10, "raise", 10, "wait")
    watched(site, process)
    kill_handlers(site)
    process.stdin.write(b"\n")
    process.stdin.flush()
    site.said(process, "got")
    [report] = after_next_run(site)
    assert (report["service"], report["annotations"]) == ("epitaph", {"lost.handler_victim": "1"})
    assert "may have exited or died" in report["message"]


def test_a_record_from_before_a_reboot_is_counted(site):
    process = site.under_run("wait")
    watched(site, process)
    process.kill()
    wait_for(lambda: not site.processes(), "the command to end")
    [record] = site.pending_deaths()
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    record.write_bytes(record.read_bytes().replace(boot, boot[::-1]))
    [report] = after_next_run(site)
    assert report["annotations"] == {"lost.handler_victim": "1"}
