"""Deaths that run no signal handler."""

import os
import signal
import time

import pytest

from support.paths import CRASHERS
from support.runs import is_idle, open_files
from support.sites import as_user, assert_whole, status_field
from support.waiting import wait_for

LIMIT = 64 << 20


@pytest.fixture
def start(site, launch):
    return lambda *steps, **env: launch(site.victim, *steps, **env)


def settled(site, process):
    process.wait(60)
    return site.settled(process)


def greeted(site, pid):
    """Waits until a handler holds the process's /proc directory, and so has read its hello."""
    def holds(handler):
        return any(file.endswith(f"/{pid}/mem") for file in open_files(handler)) and (
            status_field(handler, "State") == "S (sleeping)")
    wait_for(lambda: any(map(holds, site.handlers("epitaph"))), "the hello to be read")


def test_sigkill(site, start):
    process = start("annotate", "tenant", "acme", "wait", EPITAPH_RELEASE="7")
    pid = site.ready(process)
    greeted(site, pid)
    os.kill(pid, signal.SIGKILL)
    outcome = settled(site, process)
    report = outcome.report
    assert outcome.signal == signal.SIGKILL
    assert (report["kind"], report["pid"], report["service"], report["release"]) == (
        "killed", pid, "handler_victim", "7")
    assert report["annotations"] == {"tenant": "acme"}
    assert report["process"]["arguments"][1:] == ["annotate", "tenant", "acme", "wait"]
    assert [missing["what"] for missing in report["missing"]] == ["stacks"]


@pytest.mark.parametrize("steps", [["exit", 143], ["raise", int(signal.SIGTERM)],
                                   ["exec", "true"]])
def test_ordinary_ends(site, start, steps):
    assert settled(site, start(*steps)).reports == []


def test_sigkill_after_a_failed_exec(site, start):
    process = start("failed-exec", "wait")
    pid = site.ready(process)
    greeted(site, pid)
    os.kill(pid, signal.SIGKILL)
    report = settled(site, process).report
    assert (report["kind"], report["pid"]) == ("killed", pid)


def test_sigkill_after_a_failed_exec_out_of_sight(site, container):
    site.serve(through=container)
    process = site.with_sidecar("failed-exec", "wait")
    greeted(site, site.ready(process))
    process.kill()
    assert settled(site, process).report["kind"] in ("killed", "vanished")


def test_sigkill_at_once_is_still_labelled(site):
    report = site.finish(site.under_run("raise", 9)).report
    assert (report["kind"], report["service"]) == ("killed", "handler_victim")


@pytest.mark.parametrize("steps, kind, name", [(["crash"], "signal", "SIGSEGV"),
                                               (["raise", 9], "killed", "SIGKILL")])
def test_a_static_program_gets_a_record(site, steps, kind, name):
    static = CRASHERS / "handler_victim_static"
    outcome = site.finish(site.launch(site.epitaph, "run", static, *steps))
    assert (outcome.signal.name, outcome.report["signal"]) == (name, name)
    assert (outcome.report["kind"], outcome.report["service"]) == (kind, static.name)


def test_killed_as_another_user(site, root):
    site.serve(through=as_user(60001))
    process = site.with_sidecar("wait", through=as_user(60002))
    site.ready(process)
    process.kill()
    assert settled(site, process).report["kind"] in ("killed", "vanished")


def test_killed_out_of_sight(site, container):
    site.serve(through=container)
    process = site.with_sidecar("annotate", "tenant", "acme", "wait")
    greeted(site, site.ready(process))
    process.kill()
    process.wait()
    report = settled(site, process).report
    assert report["kind"] in ("killed", "vanished")
    assert (report["pid"], report["service"]) == (process.pid, "handler_victim")
    assert report["annotations"] == {"tenant": "acme"}


@pytest.mark.parametrize("handler", ["run", "sidecar", "sidecar out of sight"])
def test_out_of_memory(site, in_small_cgroup, container, handler):
    steps = ["annotate", "tenant", "acme", "wait", "fill", 512]
    if handler == "run":
        process = site.launch(*in_small_cgroup, site.epitaph, "run", site.victim, *steps)
    else:
        site.serve(through=container if "sight" in handler else [])
        process = site.with_sidecar(*steps, through=in_small_cgroup)
    greeted(site, site.ready(process))
    process.stdin.close()
    outcome = settled(site, process)
    memory = outcome.report["memory"]
    assert (outcome.signal, outcome.report["kind"]) == (signal.SIGKILL, "oom_killed")
    assert outcome.report["annotations"] == {"tenant": "acme"}
    assert (memory["cgroup_limit_bytes"], memory["cgroup_oom_kills"]) == (LIMIT, 1)
    assert memory["cgroup_peak_bytes"] > 0.9 * LIMIT


def test_one_oom_kill_explains_one_death(site, in_small_cgroup):
    site.serve()
    bystander = site.with_sidecar("wait", through=in_small_cgroup)
    hog = site.with_sidecar("wait", "fill", 512, through=in_small_cgroup)
    for process in (bystander, hog):
        greeted(site, site.ready(process))
    site.finish(hog, reports=1)
    bystander.kill()
    kinds = {report["pid"]: report["kind"] for report in settled(site, bystander).reports}
    assert kinds == {hog.pid: "oom_killed", bystander.pid: "killed"}


READ_ONLY_CGROUPS = ["unshare", "--mount", "sh", "-c", """
for place in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro $place; done
exec "$@\"""", "sh"]


@pytest.mark.parametrize("handler", ["run", "sidecar", "sidecar that cannot write to the cgroup"])
def test_an_oom_kill_of_a_stranger_explains_no_later_death(site, in_small_cgroup, handler):
    if handler == "run":
        process = site.launch(*in_small_cgroup, site.epitaph, "run", site.victim, "wait")
    else:
        site.serve(through=READ_ONLY_CGROUPS if "cannot" in handler else [])
        process = site.with_sidecar("wait", through=in_small_cgroup)
    pid = site.ready(process)
    greeted(site, pid)
    daemon = site.daemon()
    wait_for(site.pending_deaths, "the handler to be watching")
    assert site.launch(*in_small_cgroup, site.victim, "fill", 512).wait(60) == -signal.SIGKILL
    # It wakes up for each look at the count, and needs three.
    woken = int(status_field(daemon, "voluntary_ctxt_switches"))
    time.sleep(1)
    wait_for(lambda: int(status_field(daemon, "voluntary_ctxt_switches")) > woken + 3 or
             is_idle(daemon), "the handler to look")
    os.kill(pid, signal.SIGKILL)
    report = settled(site, process).report
    assert (report["kind"], report["memory"]["cgroup_oom_kills"]) == ("killed", 1)


REUSE = """
"$0" serve --socket socket 2>log &
sidecar=$!
until grep -q listening log; do sleep 0.02; done
kill -STOP $sidecar
until grep -q stopped /proc/$sidecar/status; do sleep 0.02; done
EPITAPH_SOCKET=socket LD_PRELOAD=$1 "$2" annotate who first $3 &
first=$!
while [ -e /proc/$first/exe ] && ! grep -q futex /proc/$first/wchan; do sleep 0.02; done
kill -KILL $first
wait $first
echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
TZ=the-second "$2" threads 2 wait <&3 &
second=$!
echo pids $first $second
until grep -q ready $4; do sleep 0.02; done
kill -CONT $sidecar
until ls state/spool/*.report >/dev/null; do sleep 0.02; done
kill $sidecar
wait $sidecar
kill $second
wait $second
"""


@pytest.mark.parametrize("end", ["crash", "raise 9"])
def test_a_reused_pid_is_not_taken_for_the_client(site, container, end):
    """The sidecar reads the hello only when the client is gone and another process has its pid.
    One that crashed was killed while it waited, and has left its request behind."""
    if not os.path.exists("/proc/sys/kernel/ns_last_pid"):
        pytest.skip("this kernel cannot be told which pid to give out next")
    process = site.launch(*container, "sh", "-c", "exec 3<&0" + REUSE, site.epitaph, site.client,
                          site.victim, end, "0.out")
    first, second = site.said(process, "pids").split()
    assert process.wait(120) == 128 + signal.SIGTERM
    report = site.finish(process).report
    assert first == second == str(report["pid"])
    assert report["annotations"] == {"who": "first"}
    assert report.get("signal", "SIGKILL") == ("SIGSEGV" if end == "crash" else "SIGKILL")
    assert "the-second" not in str(report) and "parked_here" not in str(report)
    assert report["process"]["arguments"] == ["handler_victim"]


def test_a_large_process_dies_by_its_own_signal(site):
    outcome = site.finish(site.under_run("fill", 256, "threads", 1, "crash"))
    assert outcome.signal == signal.SIGSEGV
    assert_whole(outcome.report, 1)
