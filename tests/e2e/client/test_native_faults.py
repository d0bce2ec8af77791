"""Faults in the dying process.

Each test shows that the target ends as it would have without the client, and that there is one
report. Runs.finish fails if the target or a handler is still there afterwards.
"""

import contextlib
import os
import signal
from pathlib import Path
from signal import SIGABRT, SIGBUS, SIGKILL, SIGSEGV, SIGTERM

import pytest

from support.paths import CLIENT, CRASHERS
from support.runs import NATIVE_LOADINGS, functions
from support.waiting import wait_for

FAULTS = CRASHERS / "client_faults"
HANDLERS = CRASHERS / "client_handlers"
on_loadings = pytest.mark.parametrize("loading", NATIVE_LOADINGS)


def assert_null_dereference(outcome):
    assert outcome.signal == SIGSEGV
    assert (outcome.report["kind"], outcome.report["signal"]) == ("signal", "SIGSEGV")
    assert functions(outcome.crashed)[0] == "dereference_null"


def signal_handlers(runs, number):
    """Signals the daemon and its workers."""
    for pid in runs.handlers():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def waiting_threads(pid):
    """How many threads sleep on a futex, as only the client makes these victims do."""
    return sum("futex" in place.read_text() for place in Path(f"/proc/{pid}/task").glob("*/wchan"))


@on_loadings
@pytest.mark.parametrize("situation", [
    "null", "no_descriptors", "closes_descriptors", "execs_then_null", "undumpable"])
def test_null_dereference(runs, loading, situation):
    outcome = runs.run([FAULTS, situation], loading)
    assert_null_dereference(outcome)
    assert int(outcome.report["signal_info"]["fault_address"], 16) == 0
    assert "main" in functions(outcome.crashed)
    assert outcome.stderr == "" or loading == "run"


@pytest.mark.parametrize("situation", ["bus", "traps", "aborts"])
def test_ends_by_the_signal_that_it_would_have(runs, situation):
    bare = runs.run([FAULTS, situation], "linked")
    outcome = runs.run([FAULTS, situation], "preload")
    assert outcome.signal == bare.signal
    assert outcome.report["signal"] == bare.signal.name
    assert situation in functions(outcome.crashed)


@on_loadings
@pytest.mark.parametrize("situation, outermost", [
    ("overflow", "main"), ("thread_overflow", "overflowing")])
def test_stack_overflow(runs, loading, situation, outermost):
    outcome = runs.run([FAULTS, situation], loading)
    assert outcome.signal == SIGSEGV
    assert outcome.report["signal_info"]["stack_overflow"]
    names = functions(outcome.crashed)
    assert names[0] == "recurse" and outermost in names
    assert not any("epitaph" in frame.get("module", "").rsplit("/", 1)[-1]
                   for frame in outcome.crashed["frames"])


def test_overflow_on_a_thread_without_an_alternate_stack(runs):
    outcome = runs.run([FAULTS, "uncovered_overflow"], "run")
    assert outcome.signal == SIGSEGV
    assert (outcome.report["kind"], outcome.report["signal"]) == ("signal", "SIGSEGV")
    assert outcome.report["missing"]


def test_alternate_stacks_are_freed(runs):
    assert runs.run([FAULTS, "many_threads"], "preload").stdout == "grew 0\n"


@pytest.mark.parametrize("situation", ["big_stack", "small_stack"])
def test_existing_alternate_stack(runs, situation):
    outcome = runs.run([HANDLERS, situation], "linked")
    assert (outcome.signal, outcome.stdout) == (SIGSEGV, "told of its own\n")
    assert functions(outcome.crashed)[0] == "recurse"


@pytest.mark.parametrize("situation, number", [("null", SIGSEGV), ("aborts", SIGABRT)])
def test_crash_path_does_not_allocate(runs, situation, number):
    outcome = runs.run([CRASHERS / "client_trapping_heap", situation], "preload")
    assert outcome.signal == number
    assert "main" in functions(outcome.crashed)


def test_crash_under_the_loaders_lock(runs):
    outcome = runs.run([FAULTS, "in_constructor", CRASHERS / "libclient_constructor.so"], "preload")
    assert_null_dereference(outcome)
    assert "in_constructor" in functions(outcome.crashed)


def test_two_threads_crash_together(runs):
    process = runs.start([FAULTS, "together"], "preload")
    runs.said(process, "ready")
    signal_handlers(runs, signal.SIGSTOP)
    process.stdin.close()
    try:
        wait_for(lambda: waiting_threads(process.pid) == 2, "both threads to crash")
    finally:
        signal_handlers(runs, signal.SIGCONT)
    outcome = runs.finish(process)
    assert_null_dereference(outcome)
    (later,) = outcome.report["later_signals"]
    assert later["name"] == "SIGSEGV" and later["tid"] != outcome.crashed["tid"]
    assert all("crashing_with_other" in functions(thread) for thread in outcome.report["threads"])


def test_exit_on_another_thread_does_not_hide_a_crash(runs):
    process = runs.start([FAULTS, "exit_during_crash"], "preload")
    runs.said(process, "ready")
    signal_handlers(runs, signal.SIGSTOP)
    process.stdin.close()
    try:
        wait_for(lambda: waiting_threads(process.pid) == 1, "the crash")
        (runs.directory / "crashed").touch()
        wait_for(lambda: waiting_threads(process.pid) == 2, "the exit to wait")
    finally:
        signal_handlers(runs, signal.SIGCONT)
    assert_null_dereference(runs.finish(process))


@on_loadings
def test_never_writes_into_a_reused_descriptor(runs, loading):
    assert_null_dereference(runs.run([FAULTS, "reuses_descriptors"], loading))
    assert (runs.directory / "mine").read_bytes() == b""


@on_loadings
@pytest.mark.parametrize("situation", ["forks", "clones"])
def test_child_crashes(runs, loading, situation):
    outcome = runs.run([FAULTS, situation], loading)
    _, child, number = outcome.stdout.split()
    assert (outcome.status, int(number)) == (0, SIGSEGV)
    assert outcome.report["pid"] == int(child)
    assert functions(outcome.crashed)[:2] == ["dereference_null", "crash_in_child"]


def test_child_crashes_after_its_parent_has_ended(runs):
    outcome = runs.run([FAULTS, "daemonizes"], "preload")
    assert outcome.status == 0
    assert functions(outcome.crashed)[:2] == ["dereference_null", "daemonizes"]


@on_loadings
def test_exec_files_nothing(runs, loading):
    outcome = runs.run([FAULTS, "execs"], loading)
    assert (outcome.status, outcome.stdout, outcome.reports) == (0, "1 2 3 4 5 6 7 8 9 10\n", [])


@pytest.mark.parametrize("situation, output", [
    ("execs_with_environment", "D=2\n"), ("execs_from_path", "No such file or directory\nfound\n")])
def test_exec_with_a_list_gets_its_arguments(runs, situation, output):
    outcome = runs.run([FAULTS, situation], "preload")
    assert (outcome.status, outcome.stdout, outcome.reports) == (0, output, [])


@on_loadings
def test_stray_child_does_not_keep_the_handler(runs, loading):
    process = runs.start([FAULTS, "leaves_stray_child"], loading)
    child = int(runs.said(process, "child"))
    try:
        assert runs.finish(process).reports == []
    finally:
        os.kill(child, SIGKILL)


@pytest.mark.parametrize("number", [SIGSEGV, SIGABRT, SIGBUS])
def test_fatal_signal_from_another_process(runs, number):
    process = runs.start([FAULTS, "waits"], "preload")
    runs.said(process, "ready")
    process.send_signal(number)
    process.wait(60)
    outcome = runs.finish(process)
    assert outcome.signal == number
    assert outcome.report["signal_info"]["sender_pid"] == os.getpid()
    assert "fault_address" not in outcome.report["signal_info"]


@pytest.mark.parametrize("situation, number", [("null", SIGSEGV), ("aborts", SIGABRT)])
def test_init_exits_in_place_of_the_signal(runs, unshare, situation, number):
    outcome = runs.run([*unshare, "env", f"LD_PRELOAD={CLIENT}", FAULTS, situation], "linked")
    assert outcome.status == 128 + number
    assert (outcome.report["pid"], outcome.report["signal"]) == (1, number.name)


@pytest.mark.parametrize("situation, words", [
    ("double_free", "double free"), ("asserts", "Assertion `nowhere != NULL' failed")])
def test_abort_message(runs, situation, words):
    outcome = runs.run([FAULTS, situation], "preload")
    assert outcome.signal == SIGABRT
    assert words in outcome.report["message"] and outcome.report["message"] in outcome.stderr


@pytest.mark.parametrize("situation, exception", [
    ("uncaught", "ledger::Unbalanced"), ("own_terminate", "ledger::Unbalanced"),
    ("caught_then_aborts", None)])
def test_exception_type(runs, situation, exception):
    outcome = runs.run([CRASHERS / "client_throws", situation], "preload")
    assert outcome.signal == SIGABRT
    assert outcome.report.get("exception_type") == exception


def without_handler(runs, command, loading, number, env=None):
    process = runs.start(command, loading, env)
    runs.said(process, "ready")
    signal_handlers(runs, number)
    if number == SIGKILL:
        wait_for(lambda: not runs.handlers(), "the handler to die")
    return process


def test_a_crash_replaces_a_dead_handler(runs):
    assert_null_dereference(runs.finish(
        without_handler(runs, [FAULTS, "waits_then_null"], "preload", SIGKILL)))


def test_dies_at_once_when_the_sidecar_is_dead(runs, sidecar):
    sidecar.start()
    process = without_handler(runs, [FAULTS, "waits_then_null"], "preload", SIGKILL,
                              {**sidecar.env, "EPITAPH_TIMEOUT_MS": 600000})
    outcome = runs.finish(process, seconds=60)
    assert (outcome.signal, outcome.reports) == (SIGSEGV, [])
    assert outcome.stderr == "epitaph: no handler answered for this crash\n"


def test_dies_in_time_when_the_handler_hangs(runs):
    process = without_handler(
        runs, [FAULTS, "waits_then_null"], "preload", signal.SIGSTOP, {"EPITAPH_TIMEOUT_MS": 200})
    process.stdin.close()
    try:
        assert process.wait(15) == -SIGSEGV
    finally:
        signal_handlers(runs, signal.SIGCONT)
    assert len(runs.finish(process).reports) <= 1


def test_second_start_replaces_a_dead_handler(runs):
    outcome = runs.finish(without_handler(runs, [HANDLERS, "starts_again"], "linked", SIGKILL))
    assert "again 0" in outcome.stdout
    assert_null_dereference(outcome)


def test_second_start_takes_new_labels(runs):
    outcome = runs.run([HANDLERS, "starts_again"], "run", {"EPITAPH_RELEASE": "1.4"})
    assert_null_dereference(outcome)
    assert (outcome.report["service"], outcome.report["release"]) == ("cart", "1.4")


@on_loadings
def test_a_program_notices_nothing(runs, loading):
    bare = runs.run([FAULTS, "looks_around"], "linked")
    outcome = runs.run([FAULTS, "looks_around"], loading)
    assert (outcome.stdout, outcome.stderr, outcome.reports) == (bare.stdout, "", [])


def test_runs_on_under_a_small_file_size_limit(runs):
    outcome = runs.run(["prlimit", "--fsize=4096", "env", f"LD_PRELOAD={CLIENT}", FAULTS,
                        "exits_at_once"], "linked")
    assert outcome.status == 7
    assert "ulimit -f" in outcome.stderr


def test_finds_a_sidecar_that_came_later(runs, sidecar):
    process = runs.start([FAULTS, "waits_then_null"], "preload", sidecar.env)
    runs.said(process, "ready")
    sidecar.start()
    outcome = runs.finish(process, reports=1)
    assert_null_dereference(outcome)
    assert outcome.stderr.count("\n") == 1 and "sidecar" in outcome.stderr


def test_ends_as_a_sidecar_without_wait_statuses_sees_them(runs, sidecar, unshare):
    """From a PID namespace of its own it has only the client's word."""
    sidecar.start(*unshare)
    for situation in ["looks_around", "exits_at_once", "execs", "stops_politely"]:
        runs.run([FAULTS, situation], "preload", sidecar.env, reports=0)
    for number in [SIGTERM, signal.SIGINT, signal.SIGPIPE, SIGKILL]:
        process = runs.start([FAULTS, "waits"], "preload", sidecar.env)
        runs.said(process, "ready")
        process.send_signal(number)
        assert process.wait(60) == -number
    exited, report = runs.finish(process, reports=2).reports
    assert exited["kind"] == "exit" and "exits_at_once" in exited["process"]["arguments"]
    assert report["pid"] == process.pid and report["kind"] in ("vanished", "killed")
