"""Deaths that run no signal handler."""

import os
import re
import signal
from pathlib import Path

import pytest

from support.paths import CRASHERS
from support.sites import as_user, assert_whole, status_field
from support.waiting import wait_for

LIMIT = 64 << 20


@pytest.fixture(params=["run", "sidecar", "own handler"])
def start(request, site):
    if request.param == "sidecar":
        site.serve()
    return {"run": site.under_run, "sidecar": site.with_sidecar,
            "own handler": site.preloaded}[request.param]


def settled(site, process):
    process.wait(60)
    site.stop_sidecar()
    return site.finish(process)


@pytest.fixture
def in_small_cgroup(site):
    """The start of a command that runs another in a new memory cgroup beneath ours."""
    lines = Path("/proc/self/cgroup").read_text()
    if version1 := re.search(r"^\d+:memory:(.*)$", lines, re.M):
        parent, limit, swap = f"memory{version1[1]}", "memory.limit_in_bytes", "memory.swappiness"
    else:
        parent = "." + re.search(r"^0::(.*)$", lines, re.M)[1]
        limit, swap = "memory.max", "memory.swap.max"
    cgroup = Path("/sys/fs/cgroup", parent, site.directory.name)
    try:
        cgroup.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not (cgroup / limit).exists():
            pytest.skip("our cgroup does not pass the memory controller on")
        (cgroup / limit).write_text(str(LIMIT))
        if (cgroup / swap).exists():
            (cgroup / swap).write_text("0")
        yield ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"]
    finally:
        site.end_all()
        wait_for(lambda: not (cgroup / "cgroup.procs").read_text(), "the cgroup to empty")
        cgroup.rmdir()


def greeted(site, pid):
    """Waits until a handler holds the process's /proc directory, and so has read its hello."""
    def holds(handler):
        links = [os.path.realpath(fd) for fd in Path(f"/proc/{handler}/fd").glob("*")]
        return any(link.endswith(f"/{pid}/mem") for link in links) and (
            status_field(handler, "State").startswith("S"))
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


@pytest.mark.parametrize("steps", [["exit", 137], ["raise", int(signal.SIGTERM)],
                                   ["exec", "true"]])
def test_ordinary_ends(site, start, steps):
    assert settled(site, start(*steps)).reports == []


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


def test_killed_behind_a_shell(site):
    script = '"$0" wait; exit 3'
    process = site.launch(site.epitaph, "run", "sh", "-c", script, site.victim)
    pid = site.ready(process)
    greeted(site, pid)
    os.kill(pid, signal.SIGKILL)
    outcome = site.finish(process)
    assert (outcome.status, outcome.report["kind"], outcome.report["pid"]) == (3, "killed", pid)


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


def test_a_large_process_dies_by_its_own_signal(site):
    outcome = site.finish(site.under_run("fill", 256, "threads", 1, "crash"))
    assert outcome.signal == signal.SIGSEGV
    assert_whole(outcome.report, 1)
