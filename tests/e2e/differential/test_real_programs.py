"""Real programs print and end under `epitaph run`, and with a sidecar, as they do alone."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest

from support.sites import Site, as_user

SCENARIOS = Path(__file__).parent / "scenarios"
# What each prints alone when it is healthy and when it crashes, and a frame of that one report.
PROGRAMS = {
    "shell": ("timeout 124", "overflow 139", "execute_command"),
    "redis": ("bye bye", "REDIS BUG REPORT END", "debugCommand"),
    "nginx": ("stopped", "exited on signal 11", "main"),
    "postgresql": ("stack depth limit exceeded", "terminated by signal 11", "PostgresMain"),
    "ruby": ("rescued", "[BUG] Segmentation fault", "ruby_run_node"),
    "python": ("Ran ", "status 139", "_PyEval_EvalFrameDefault"),
    "tomcat": ("served", "A fatal error has been detected", "main"),
    "valgrind": ("status 0", "Invalid read", None),
}


def start(site, way, name, arguments):
    # PostgreSQL refuses to run as root.
    user = as_user(65534) if name == "postgresql" and os.geteuid() == 0 else []
    if way == "sidecar":
        site.serve()
    script = shutil.copy(SCENARIOS / name, site.directory / "scenario")
    return site.launch(*user, "env", "--default-signal", *site.wrapper(way), script, *arguments)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("crashes", [False, True], ids=["healthy", "crashing"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_does_what_it_does_alone(name, crashes):
    with contextlib.ExitStack() as stack:
        running = []
        for way in ["alone", "run", "sidecar"]:
            site = Site()
            stack.callback(site.remove)
            running.append((site, start(site, way, name, ["crash"] * crashes)))
        alone, *others = [site.settled(process) for site, process in running]

    healthy, crashed, frame = PROGRAMS[name]
    assert (crashed if crashes else healthy) in alone.stdout, alone.stderr
    for ours in others:
        assert (ours.status, ours.stdout, ours.stderr) == (alone.status, alone.stdout, alone.stderr)
        if not (crashes and frame):
            assert [report["kind"] for report in ours.reports] == ["exit"] * (alone.status > 0)
            continue
        assert ours.report["signal"] == "SIGSEGV"
        assert any(frame in one.get("function", "")
                   for thread in ours.report["threads"] for one in thread["frames"])
