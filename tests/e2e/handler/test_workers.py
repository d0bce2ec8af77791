"""A capture that goes wrong costs one worker, and still leaves one report."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS
from support.runs import functions, java, listed, open_files
from support.sites import assert_whole, signal_if_there, status_field
from support.waiting import wait_for


def tracers(pid):
    tasks = listed(f"/proc/{pid}/task")
    return {int(status_field(task.name, "TracerPid") or 0) for task in tasks} - {0}


def states(pid):
    return {(status_field(task.name, "State") or "Z")[0] for task in listed(f"/proc/{pid}/task")}


def freeze_a_capture(site, *steps, **env):
    """Returns a victim with its threads stopped, and the stopped worker that traces them."""
    for _ in range(5):
        process = site.with_sidecar("threads", 2, "unstoppable", "wait", *steps, **env)
        pid = site.ready(process)
        site.said(process, "blocked")
        worker = wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")[0]
        process.stdin.write(b"\n")
        process.stdin.flush()
        wait_for(lambda: tracers(pid) or site.report_files(), "the capture to begin")
        if not site.report_files():
            os.kill(worker, signal.SIGSTOP)
            wait_for(lambda: status_field(worker, "State")[0] == "T", "the worker to stop")
            if tracers(pid):
                return process, worker
            os.kill(worker, signal.SIGCONT)
        # The capture waits a second for the unstoppable thread, and we were slower than that.
        site.finish(process, reports=1).report["path"].unlink()
        wait_for(lambda: status_field(worker, "State") is None, "the worker to end")
    pytest.skip("the machine is too busy to catch a capture half way")


def assert_crash(site, process, why):
    process.wait(60)
    site.stop_sidecar()
    outcome = site.finish(process)
    report = outcome.report
    assert outcome.signal == signal.SIGSEGV
    assert (report["signal"], report["service"]) == ("SIGSEGV", "handler_victim")
    assert outcome.crashed["registers"] and outcome.crashed["frames"]
    assert any(why in missing["why"] for missing in report["missing"]), report["missing"]
    return report


def assert_walked_by_libunwind(report):
    assert any("libunwind-ptrace" in missing["what"] for missing in report["missing"])
    crashed, *others = report["threads"]
    assert functions(crashed)[:2] == ["crash_here", "main"] and crashed["end"] == "complete"
    assert ["parked_here" in functions(thread) for thread in others].count(True) == 2


def test_a_hung_worker_is_killed_while_the_client_still_waits(site):
    site.serve()
    process, _ = freeze_a_capture(site, "crash", EPITAPH_TIMEOUT_MS=12000)
    assert_walked_by_libunwind(assert_crash(site, process, "took more than 9000 ms"))


def test_threads_run_on_after_a_hung_snapshot(site):
    site.serve()
    process, _ = freeze_a_capture(site, "snapshot", "wait", "wait", EPITAPH_TIMEOUT_MS=3000)
    wait_for(site.report_files, "the report")
    wait_for(lambda: not tracers(process.pid), "the threads to be let go")
    assert not states(process.pid) & {"t", "T"}
    outcome = site.finish(process, reports=1)
    assert (outcome.status, outcome.report["kind"]) == (0, "snapshot")


def test_after_a_worker_dies_libunwind_walks_the_stacks(site):
    site.serve()
    process, worker = freeze_a_capture(site, "crash")
    os.kill(worker, signal.SIGKILL)
    assert_walked_by_libunwind(assert_crash(site, process, "died of SIGKILL"))


def test_libunwind_walks_a_jvm_up_to_its_java_frames(site):
    site.serve()
    [worker] = wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")
    os.kill(worker, signal.SIGSTOP)
    command = java(DEBIAN_JDK, f"-agentpath:{site.client}", "-cp", CRASHERS / "stacks.jar", "Mixed",
                   CRASHERS / "libstacks_mixed.so")
    process = site.launch(*command, EPITAPH_SOCKET=site.socket, EPITAPH_TIMEOUT_MS=12000)
    process.wait(120)
    site.stop_sidecar()
    outcome = site.finish(process)
    [missing] = outcome.report["missing"]
    assert missing["what"].startswith("Java frames") and "took more" in missing["why"]
    assert outcome.signal == signal.SIGABRT and outcome.report["attachments"]
    *native, generated = outcome.crashed["frames"]
    assert {frame["module"] for frame in native} == {"libstacks_mixed.so"}
    assert "module" not in generated and outcome.crashed["end"] == "no_unwind_info"
    assert any("VMThread::run()" in functions(thread) and thread["end"] == "complete"
               for thread in outcome.report["threads"])


def test_two_workers_that_die_leave_a_skeleton(site):
    site.serve()
    process, worker = freeze_a_capture(site, "crash")
    first = tracers(process.pid)
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: tracers(process.pid) - first or site.report_files(), "the second worker")
    for tracer in tracers(process.pid) - first:
        signal_if_there(tracer, signal.SIGKILL)
    report = assert_crash(site, process, "died of SIGKILL")
    if len(report["threads"]) > 1:
        pytest.skip("the machine is too busy to catch the second capture half way")
    assert [missing["what"] for missing in report["missing"]] == ["stacks"]


def test_a_worker_that_dies_while_naming_leaves_the_stacks(site):
    """A lease on the debug file holds the worker in the middle of naming."""
    victim = site.directory / "victims/stripped"
    subprocess.run(["strip", site.victim, "-o", victim], check=True)
    debug = shutil.copy(site.victim, f"{victim}.debug")
    site.serve()
    [worker] = wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")
    with open(debug, "r+b") as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = site.launch("env", f"LD_PRELOAD={site.client}", victim, "threads", 2, "crash",
                              "--", "--password=canary-1", EPITAPH_SOCKET=site.socket)
        wait_for(lambda: fcntl.fcntl(leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the naming")
        assert process.wait(60) == -signal.SIGSEGV
        os.kill(worker, signal.SIGKILL)
        report = site.finish(process, reports=1).report
    assert report["missing"] == [
        {"what": "names of native frames", "why": "the capture process died of SIGKILL"}]
    assert [thread["end"] for thread in report["threads"]] == ["complete"] * 3
    assert "--password" in str(report) and "canary-1" not in str(report)
    module = next(one for one in report["modules"] if one["path"] == str(victim))
    fault = int(report["threads"][0]["frames"][0]["address"], 16) - int(module["load_bias"], 16)
    assert "crash_here" in subprocess.check_output(
        ["addr2line", "-fe", debug, hex(fault)], text=True)


def test_a_target_killed_in_mid_capture(site):
    site.serve()
    process, worker = freeze_a_capture(site, "crash")
    process.kill()
    # Its memory can be read until its last thread has run to its end.
    wait_for(lambda: states(process.pid) == {"Z"}, "the threads to end")
    os.kill(worker, signal.SIGCONT)
    process.wait(60)
    site.stop_sidecar()
    outcome = site.finish(process)
    assert (outcome.signal, outcome.report["signal"]) == (signal.SIGKILL, "SIGSEGV")
    assert any("ended" in missing["why"] for missing in outcome.report["missing"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_capture_outlasts_its_daemon(site, number):
    sidecar = site.serve()
    process, worker = freeze_a_capture(site, "crash")
    sidecar.send_signal(number)
    os.kill(worker, signal.SIGTERM)
    os.kill(worker, signal.SIGCONT)
    outcome = site.finish(process)
    assert (outcome.signal, outcome.report["signal"]) == (signal.SIGSEGV, "SIGSEGV")
    # A client whose daemon is dead does not wait.
    if number == signal.SIGTERM:
        assert outcome.crashed["frames"][0]["function"] == "crash_here"
        assert len(outcome.report["threads"]) == 4


def test_the_waiting_worker_is_replaced(site):
    site.serve()
    [worker] = wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: set(site.handlers("epitaph-worker")) - {worker}, "another")
    assert_whole(site.finish(site.with_sidecar("crash"), reports=1).report, 0)


def test_thousands_of_threads(site):
    outcome = site.finish(site.under_run("threads", 3000, "crash"))
    assert_whole(outcome.report, 3000)
    assert outcome.report["path"].stat().st_size < 64 << 10


def test_a_self_started_handler_keeps_nothing_of_the_application(site):
    process = site.preloaded("wait", through=["sh", "-c", 'exec "$@" 7>held', "sh"])
    site.ready(process)
    [worker] = wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")
    daemon = site.daemon()
    for pid in (daemon, worker):
        files = open_files(pid)
        assert not files & {str(site.directory / "held"), str(process.out), str(process.err)}
        assert os.getsid(pid) != os.getsid(process.pid)
        assert "libepitaph" not in Path(f"/proc/{pid}/maps").read_text()
    assert site.finish(process).reports == []


def test_in_a_container_the_target_waits_for_its_report(site, container):
    outcome = site.finish(site.preloaded("threads", 2, "crash", through=container))
    assert outcome.status == 128 + signal.SIGSEGV
    assert_whole(outcome.report, 2)
