"""Processes that only inherit the client: their crashes, their kills, and outliving the command."""

import os
import signal
import subprocess
from collections import Counter

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS
from support.runs import functions, java, open_files
from support.sites import (KEEPS_WAIT_STATUSES, as_user, assert_whole, crashes_in,
                           on_services_and_helpers, status_field)
from support.waiting import wait_for

EDGES = CRASHERS / "client_edges"
STATIC = CRASHERS / "handler_victim_static"
# Ten crashes a turn, by every way that a shell has of starting a program.
MIX = """
for turn in $(seq $1); do
  "$0" crash
  "$0" crash &
  "$0" crash | "$0" crash
  (exec "$0" crash) &
  sh -c '"$0" crash; true' "$0"
  x=$("$0" exec "$0" crash)
  timeout 100 "$0" crash
  "$0" fork crash
  echo crash | xargs "$0" &
done 2>/dev/null
wait
"""


def watched(site, pid):
    """Waits until a handler has found the helper."""
    wait_for(lambda: any(f"/proc/{pid}" in open_files(handler) for handler in site.handlers()),
             "the helper to be found")
    return pid


def ended(pid):
    wait_for(lambda: (status_field(pid, "State") or "Z")[0] == "Z", f"process {pid} to end")


@pytest.fixture
def busy_cores():
    spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2)]
    yield
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("launch", ["run", "sidecar"], indirect=True)
def test_a_thousand_crashes_give_a_thousand_reports(site, launch, busy_cores):
    process = launch("bash", "-c", MIX, site.victim, 100)
    assert process.wait(800) == 0
    site.stop_sidecar()
    counts = Counter()
    for row in site.rows():
        counts[row["title"]] += crashes_in([row])
    assert counts == {"SIGSEGV in crash_here": 1000}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("launch", ["run"], indirect=True)
def test_a_wrapper_seen_within_its_exec_adds_no_record(site, launch, busy_cores):
    script = 'for _ in {1..400}; do timeout 100 "$0" crash; done 2>/dev/null; true'
    assert launch("bash", "-c", script, site.victim).wait(800) == 0
    assert {row["title"] for row in site.rows()} == {"SIGSEGV in crash_here"}


def test_programs_that_start_while_the_handler_is_stopped(site, launch):
    script = 'for n in $(seq 20); do "$0" wait crash <&3 & done 3<&0; echo started; wait'
    process = launch("bash", "-c", 'echo ready $$; read go; exec bash -c "$@"', "bash", script,
                     site.victim)
    site.ready(process)
    daemon = site.daemon()
    os.kill(daemon, signal.SIGSTOP)
    process.stdin.write(b"\n")
    process.stdin.flush()
    site.said(process, "started")
    os.kill(daemon, signal.SIGCONT)
    reports = site.settled(process).reports
    assert len(reports) == 20
    for report in reports:
        assert_whole(report, 0)


@pytest.mark.parametrize("script", [
    'nohup "$0" wait crash <&3 >out 2>&1 &', '("$0" wait crash <&3 >out &)',
    'setsid -f "$0" wait crash <&3 >out', 'exec "$0" daemonize wait crash >out',
    'exec "$0" daemonize close-all clear-environment wait crash >out'])
def test_a_program_that_outlives_the_command(site, launch, script):
    process = launch("sh", "-c", f"exec 3<&0; {script}", site.victim, EPITAPH_RELEASE="7")
    assert process.wait(60) == 0
    out = site.directory / "out"
    pid = int(wait_for(lambda: out.exists() and out.read_text().split()[1:], "its start")[0])
    process.stdin.close()
    ended(pid)
    report = site.settled(process).report
    assert_whole(report, 0)
    assert (report["pid"], report["release"]) == (pid, "7")


def test_a_daemon_that_has_dropped_its_privileges(site, launch, root):
    process = launch(site.victim, "daemonize", "setuid", 60002, "threads", 2, "wait", "crash")
    assert process.wait(60) == 0
    pid = int(wait_for(lambda: process.out.read_text().split()[1:], "its start")[0])
    process.stdin.close()
    ended(pid)
    assert_whole(site.settled(process).report, 2)


@on_services_and_helpers
@pytest.mark.parametrize("steps", ["fork chroot empty", "chroot empty fork", "fork exhaust-memory"])
def test_a_confined_worker(site, launch, root, wrapper, steps):
    (site.directory / "empty").mkdir()
    outcome = site.settled(launch(*wrapper, site.victim, *steps.split(), "crash"))
    assert functions(outcome.crashed)[0] == "crash_here"


def test_a_jvm_that_outlives_the_command_and_is_killed(site):
    command = java(DEBIAN_JDK, "-cp", CRASHERS / "client.jar", f"-Djava.library.path={CRASHERS}",
                   "Deaths", "wait")
    process = site.launch(site.epitaph, "run", "sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", *command)
    assert process.wait(60) == 0
    pid = int(wait_for(lambda: process.out.read_text().split()[1:], "its start")[0])
    assert process.err.read_text() == ""
    wait_for(site.pending_deaths, "the handler to know it")
    os.kill(pid, signal.SIGKILL)
    report = site.finish(process).report
    assert report["kind"] in ("killed", "vanished") and report["service"] == "Deaths"


@pytest.mark.parametrize("script, service", [
    ('LD_PRELOAD= exec "$0" crash', "handler_victim"), ('exec env -i "$0" crash', "handler_victim"),
    ('exec "$1" crash', STATIC.name)])
def test_a_command_that_execs_into_a_program_without_the_client(site, launch, script, service):
    outcome = site.settled(launch("sh", "-c", script, site.victim, STATIC))
    assert outcome.signal == signal.SIGSEGV
    assert (outcome.report["signal"], outcome.report["service"]) == ("SIGSEGV", service)


def test_a_kept_helper_without_the_client(site, launch):
    process = launch("sh", "-c", '"$0" wait crash; exit 3', STATIC)
    watched(site, site.ready(process))
    report = site.settled(process).report
    assert (report["signal"], report["service"]) == ("SIGSEGV", STATIC.name)


@on_services_and_helpers
class TestFaultsThatAreHardToSee:
    def test_in_a_librarys_initializer(self, site, launch, wrapper):
        outcome = site.settled(launch(*wrapper, CRASHERS / "client_with_bad_library"))
        assert functions(outcome.crashed)[0] == "dereference_null"

    @pytest.mark.parametrize("thread", ["c11", "timers", "cloned", "plugins", "leaving"])
    def test_an_overflow_on_a_thread(self, site, launch, wrapper, thread):
        report = site.settled(launch(*wrapper, EDGES, f"overflows_on_a_{thread}_thread",
                                     CRASHERS / "libclient_plugin.so")).report
        assert report["title"] == "Stack overflow in recurse"

    @pytest.mark.parametrize("situation", [
        "with_all_blocked", "in_a_handler_that_blocks_all", "while_ignoring_all",
        "after_main_has_ended", "and_hangs_until_its_alarm", "and_has_another_thread_exit",
        "and_has_another_thread_abort", "and_exits_by_a_system_call"])
    def test_a_fault(self, site, launch, wrapper, situation):
        report = site.settled(launch(*wrapper, EDGES, f"faults_{situation}")).report
        assert (report["title"], report["service"]) == ("SIGSEGV in dereference_null", EDGES.name)

    def test_with_no_descriptor_left(self, site, launch, wrapper):
        outcome = site.settled(launch(*wrapper, CRASHERS / "client_faults", "no_descriptors"))
        assert functions(outcome.crashed)[0] == "dereference_null"


@pytest.mark.parametrize("script, name, service", [
    ("ulimit -St 1; while :; do :; done", "SIGXCPU", "bash"),
    ("ulimit -Sf 8000; exec head -c 9M /dev/zero >big", "SIGXFSZ", "head"),
    ("(ulimit -f 1; exec head -c 1M /dev/zero >big); exit", "SIGXFSZ", "head")])
@pytest.mark.parametrize("launch", ["run", "sidecar"], indirect=True)
def test_a_death_by_a_resource_limit(site, launch, script, name, service):
    outcome = site.settled(launch("bash", "-c", script, through=["env", "--default-signal"]))
    assert (outcome.report["signal"], outcome.report["service"]) == (name, service)
    assert len(outcome.crashed["frames"]) > 2
    assert outcome.report["cause"]["name"] == "resource_limit"


@pytest.mark.parametrize("command", [
    ["sh", "-c", '"$0" wait; exit 3'], ["sh", "-c", 'exec "$0" fork wait'],
    ["sh", "-c", 'exec "$0" daemonize fork wait'], ["sh", "-c", 'exec "$0" daemonize wait']],
    ids=["behind a script", "a worker", "a daemon's worker", "a daemon"])
def test_a_kept_helper_that_a_stranger_kills(site, launch, command):
    if "daemonize wait" in command[-1] and not KEEPS_WAIT_STATUSES:
        pytest.skip("this kernel tells only a parent how a process has ended")
    process = launch(*command, site.victim)
    pid = watched(site, int(wait_for(lambda: process.out.read_text().split()[1:], "its start")[0]))
    os.kill(pid, signal.SIGKILL)
    wait_for(site.report_files, "the record")
    report = site.settled(process).report
    assert (report["kind"], report["pid"], report["service"]) == ("killed", pid, "handler_victim")
    assert report["process"]["arguments"][-1] == "wait"


def test_a_workers_silent_fault_is_no_echo_of_anothers_crash(site):
    if not KEEPS_WAIT_STATUSES:
        pytest.skip("this kernel tells only a parent how a process has ended")
    site.serve()
    process = site.with_sidecar("fork", "wait", "silent-fault")
    pid = watched(site, site.ready(process))
    site.finish(site.with_sidecar("crash"), reports=1)
    process.stdin.close()
    wait_for(lambda: len(site.report_files()) > 1, "the worker's record")
    assert pid in [report["pid"] for report in site.settled(process).reports]


def test_a_kept_helper_that_runs_out_of_memory(site, launch, in_small_cgroup):
    process = launch("sh", "-c", '"$0" wait fill 512; exit 3', site.victim, through=in_small_cgroup)
    pid = watched(site, site.ready(process))
    report = site.settled(process).report
    assert (report["kind"], report["pid"]) == ("oom_killed", pid)


def test_a_worker_that_is_killed_in_a_pod(site, container):
    site.serve(through=[*container, *as_user(60001)])
    process = site.with_sidecar("fork", "wait", through=[*container, *as_user(60002)])
    inner = site.ready(process)
    wait_for(lambda: any(file.endswith(f"/{inner}") for file in open_files(site.daemon())),
             "the worker to be found")
    [worker] = [pid for pid in site.processes("victims")
                if status_field(pid, "NSpid").split()[-1] == str(inner)]
    os.kill(worker, signal.SIGKILL)
    wait_for(site.report_files, "the record")
    report = site.settled(process).report
    assert (report["kind"], report["pid"]) == ("killed", inner)


KILLS_ITS_CHILDREN = """public class Parent { public static void main(String[] a) throws Exception {
  Process child = new ProcessBuilder("sleep", "100").start();
  Thread.sleep(500);
  child.destroyForcibly().waitFor(); } }"""


@pytest.mark.parametrize("script", [
    "sleep 100 & sleep 0.5; kill -9 $!; wait", "(sleep 0.7; :) & sleep 0.5; kill -9 $!; wait",
    "timeout -s KILL 0.5 sleep 100; :", "sleep 100 & sleep 0.5; env kill -9 $!; wait",
    "gdb -q -nx -batch -ex run /bin/true", '"$0" Parent.java'])
def test_a_helper_that_its_own_people_kill(site, launch, script):
    (site.directory / "Parent.java").write_text(KILLS_ITS_CHILDREN)
    assert site.settled(launch("bash", "-c", script, DEBIAN_JDK.java)).reports == []


@pytest.mark.parametrize("whole", [True, False])
def test_a_wrapper_that_dies_of_its_childs_signal(site, launch, whole):
    outcome = site.settled(launch("timeout", 100, site.victim if whole else STATIC, "crash"))
    assert outcome.signal == signal.SIGSEGV and outcome.report["signal"] == "SIGSEGV"
    assert bool(outcome.report.get("missing")) != whole
