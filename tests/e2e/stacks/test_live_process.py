"""`epitaph stack PID` on processes in awkward states, each of which must run on unharmed."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.cores import functions, run_stack, stack
from support.oracles import thread_fields, wait_for_states
from support.paths import CRASHERS, EPITAPH
from support.waiting import wait_for

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be other users")


def assert_untraced(process):
    assert process.poll() is None
    assert thread_fields(process.pid, "TracerPid") == {"0"}
    assert "t" not in thread_fields(process.pid, "State")


def reasons(report):
    return " ".join(f"{entry['what']}: {entry['why']}" for entry in report.get("missing", []))


def test_a_snapshot_describes_the_process_and_hides_its_secrets(start):
    process = start("park_ready", "--token", "canary-1", env={"DB_PASSWORD": "canary-2"})
    report = stack(process.pid)
    assert (report["kind"], report["pid"], report["host"]) == (
        "snapshot", process.pid, os.uname().nodename)
    assert report["process"]["executable"] == str(CRASHERS / "stacks_victim")
    assert report["process"]["arguments"][1:3] == ["park_ready", "--token"]
    assert [thread["name"] for thread in report["threads"]] == [
        "stacks_victim", "worker-1", "worker-\\xe2\\x82"]
    assert report["pause_us"] > 0 and report["memory"]["resident_bytes"] > 0
    assert "canary" not in str(report) and not reasons(report)
    assert b"park_ready" in run_stack(process.pid).stdout
    assert_untraced(process)


def test_an_uninterruptible_thread_is_marked_and_then_goes_on(start):
    process = start("wait_in_vfork")
    wait_for_states(process.pid, "S", "D")
    report = stack(process.pid)
    assert f"thread {process.pid}: did not stop" in reasons(report)
    assert "vfork" in functions(report["threads"][0])[0]
    assert [thread["end"] for thread in report["threads"][1:]] == ["complete"] * 2
    assert_untraced(process)
    process.stdin.write(b"x")
    process.stdin.flush()
    assert process.stdout.readline() == b"resumed\n"


def test_threads_that_come_and_go_do_no_harm(start):
    process = start("start_threads_forever")

    def churning():
        threads = stack(process.pid)["threads"]
        assert len({thread["tid"] for thread in threads}) == len(threads)
        assert [thread for thread in threads if thread["end"] != "complete"] == []
        return sum("churn" in functions(thread) for thread in threads) >= 2

    wait_for(churning, "both threads to start")
    assert all(churning() for _ in range(20))
    assert_untraced(process)


def test_libraries_that_take_turns_at_one_address_are_told_apart(start):
    libraries = {"through_first": "libstacks_library.so",
                 "through_second": "libstacks_library_other.so"}
    process = start("swap_libraries_forever", *(CRASHERS / name for name in libraries.values()))
    seen = []

    def sample():
        thread = stack(process.pid)["threads"][0]
        names = functions(thread)
        if "nap" in names:
            at = names.index("nap")
            assert names[at + 1:at + 3] == ["library_private", "library_entry"], names
            (caller,) = libraries.keys() & names
            assert thread["frames"][at + 1]["module"] == libraries[caller]
            assert thread["end"] == "complete"
            seen.append(caller)
        return all(seen.count(caller) >= 10 for caller in libraries)

    wait_for(sample, "snapshots within both libraries")


def test_a_process_whose_main_thread_has_ended_shows_the_others(start):
    process = start("end_main_thread")
    wait_for_states(process.pid, "S", "Z")
    report = stack(process.pid)
    assert [functions(thread)[1] for thread in report["threads"]] == ["park"] * 2
    assert report["process"]["arguments"][1] == "end_main_thread" and not reasons(report)


def test_a_debugger_is_named_and_sleeping_threads_are_still_walked(start):
    process = start("park_ready")

    def walked():
        report = stack(process.pid)
        return all("inner" in functions(thread) for thread in report["threads"]) and report

    with subprocess.Popen(["strace", "-qqfo/dev/null", "-p", str(process.pid)]) as debugger:
        try:
            wait_for(lambda: thread_fields(process.pid, "TracerPid") == {str(debugger.pid)}, "it")
            report = wait_for(walked, "the threads to sleep again")
        finally:
            debugger.terminate()
    assert f"traced by strace (pid {debugger.pid})" in reasons(report)


def test_a_stopped_job_stays_stopped(start):
    process = start("park_ready")
    process.send_signal(signal.SIGSTOP)
    wait_for_states(process.pid, "T")
    assert [thread["end"] for thread in stack(process.pid)["threads"]] == ["complete"] * 3
    wait_for_states(process.pid, "T")
    process.send_signal(signal.SIGCONT)
    wait_for_states(process.pid, "S")


def test_no_signal_is_lost_to_snapshots(start):
    process = start("count_signals")
    for _ in range(10):
        with subprocess.Popen(
                [EPITAPH, "stack", str(process.pid)], stdout=subprocess.DEVNULL) as snapshot:
            while snapshot.poll() is None:
                process.send_signal(signal.SIGRTMIN + 1)
                assert process.stdout.readline() == b"signal\n"
        assert snapshot.returncode == 0


def test_thousands_of_threads_are_all_there(start):
    process = start("start_many_threads", "2000")
    threads = stack(process.pid)["threads"]
    assert {thread["tid"] for thread in threads} == set(
        map(int, os.listdir(f"/proc/{process.pid}/task")))
    assert len(threads) == 2003 and all("outer" in functions(thread) for thread in threads)
    assert_untraced(process)


@pytest.mark.parametrize("delay", ["0.002", "0.005", "0.01", "0.02"])
def test_a_process_that_is_killed_meanwhile_gives_what_there_is(start, delay):
    process = start("start_many_threads", "1000")
    with subprocess.Popen(["sh", "-c", f"sleep {delay}; kill -KILL {process.pid}"]):
        result = run_stack(process.pid)
    assert result.returncode == 0 or b"process %d" % process.pid in result.stderr, result.stderr
    assert process.wait(60) == -signal.SIGKILL


@as_root
def test_a_process_in_its_own_namespaces_has_its_own_tids_and_files(start, tmp_path):
    script = """mount -t tmpfs none "$1" && cp "$2" "$1/own.so" &&
                exec "$0" park_in_library "$1/own.so" """
    wrapper = ["unshare", "--pid", "--mount", "--fork", "sh", "-c", script]
    shutil.copy(CRASHERS / "libstacks_library_other.so", tmp_path / "own.so")
    process = start(tmp_path, CRASHERS / "libstacks_library.so", wrapper=wrapper)
    inner = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
    report = stack(inner)
    assert report["pid"] == report["threads"][0]["tid"] == 1
    assert all(thread["tid"] < 10 for thread in report["threads"])
    assert "library_private" in functions(report["threads"][0])


@as_root
def test_a_file_that_the_process_may_not_read_is_not_read_for_it(start, public_directory):
    program = shutil.copy(CRASHERS / "stacks_victim", public_directory)
    library = shutil.copy(CRASHERS / "libstacks_library.so", public_directory)
    process = start("park_in_library", library, program=program, **NOBODY)
    assert "library_private" in functions(stack(process.pid)["threads"][0])
    os.chmod(library, 0o600)
    names = functions(stack(process.pid)["threads"][0])
    assert "library_private" not in names and "library_entry" in names and "main" in names


@as_root
def test_another_users_process_is_refused_with_advice(start, public_directory):
    program = shutil.copy(EPITAPH, public_directory)
    result = subprocess.run(
        [program, "stack", str(start("park_ready").pid)], capture_output=True, **NOBODY)
    assert result.returncode == 1 and b"Permission denied. Run as root" in result.stderr


@as_root
def test_sleeping_threads_are_walked_when_no_thread_can_be_started(start, public_directory):
    program, victim = (
        shutil.copy(path, public_directory) for path in (EPITAPH, CRASHERS / "stacks_victim"))
    process = start("park_ready", program=victim, **NOBODY)
    wait_for_states(process.pid, "S")
    result = subprocess.run(
        ["prlimit", "--nproc=1", program, "stack", str(process.pid), "--json"],
        capture_output=True, check=True, **NOBODY)
    report = json.loads(result.stdout)
    assert all("inner" in functions(thread) for thread in report["threads"])
    assert "Resource temporarily unavailable" in reasons(report)


@pytest.mark.parametrize("pid", ["0", "4194305", "99999999999999999999"])
def test_a_pid_that_is_not_in_use_is_named(pid):
    result = run_stack(pid)
    assert result.returncode == 1 and f"there is no process {pid}" in result.stderr.decode()
