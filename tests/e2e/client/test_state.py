"""Annotations, breadcrumbs, memory ranges and snapshots."""

import os
import subprocess
from datetime import datetime, timezone
from signal import SIGKILL, SIGSEGV

import pytest

from support.paths import BUILD, CRASHERS, EPITAPH, ROOT
from support.runs import functions

STATE = CRASHERS / "client_state"
BEFORE = ["before the start", "opened the ledger"]


def texts(report):
    return [breadcrumb["text"] for breadcrumb in report["breadcrumbs"]]


def assert_state(report):
    assert report["annotations"] == {"tenant": "acme", "handle": "42"}
    assert texts(report) == BEFORE
    by_thread = {thread["tid"] == report["pid"]: thread["annotations"]
                 for thread in report["threads"]}
    assert by_thread == {True: {"request": "inner", "stale": "token"},
                         False: {"request": "other thread's"}}


@pytest.mark.parametrize("program, loading", [
    ("client_state", "linked"), ("client_state", "run"), ("client_state_archive", "linked"),
    ("client_state_archive", "run"), ("client_state_static", "linked"),
    ("client_state_static", "run")])
def test_state_at_a_crash(runs, program, loading):
    start = datetime.now(timezone.utc)
    outcome = runs.run([CRASHERS / program, "crashes"], loading, {"EPITAPH_HANDLER": EPITAPH})
    assert outcome.signal == SIGSEGV
    assert_state(outcome.report)
    assert [(blob["name"], blob["text"]) for blob in outcome.report["blobs"]] == [("ledger", "new")]
    breadcrumb = outcome.report["breadcrumbs"][-1]
    assert breadcrumb["tid"] == outcome.report["pid"]
    assert 0 <= (datetime.fromisoformat(breadcrumb["time"]) - start).total_seconds() < 300


@pytest.mark.parametrize("program", ["client_state_archive", "client_state_static"])
def test_threads_of_a_static_client_are_covered(runs, program):
    outcome = runs.run([CRASHERS / program, "thread_overflow"], "linked",
                       {"EPITAPH_HANDLER": EPITAPH})
    assert functions(outcome.crashed)[0] == "recurse"


@pytest.mark.parametrize("loading", ["linked", "run"])
def test_state_after_sigkill(runs, loading):
    process = runs.start([STATE, "killed"], loading)
    os.kill(int(runs.said(process, "ready")), SIGKILL)
    report = runs.finish(process).report
    assert report["kind"] in ("killed", "vanished")
    assert_state(report)
    assert "gone" in report["blobs"][0]["failure"]


def test_forked_child_has_its_own_region(runs):
    reports = {report["signal"]: report for report in runs.run([STATE, "forks"], "linked").reports}
    child, parent = reports["SIGSEGV"], reports["SIGABRT"]
    assert child["annotations"] == {"tenant": "acme", "handle": "42", "child": "yes"}
    assert texts(child) == [*BEFORE, "in the child"]
    assert [thread["annotations"] for thread in child["threads"]] == [
        {"request": "inner", "stale": "token"}]
    assert parent["annotations"] == {"tenant": "parent's", "handle": "42"}
    assert texts(parent) == BEFORE


def test_limits_are_marked(runs):
    outcome = runs.run([STATE, "exceeds_limits"], "linked")
    report = outcome.report
    assert len(report["annotations"]) == 256
    assert report["annotations"]["long"].rstrip(".") == "€" * (508 // 3)
    assert outcome.crashed["annotations"]["long"].rstrip(".") == "€" * (244 // 3)
    assert {"what": "annotations", "why": "there were more than 256"} in report["missing"]
    assert texts(report)[:-1] == [str(n) for n in range(45, 300)]
    assert report["breadcrumbs"][-1]["truncated"]
    long, half = report["blobs"]
    assert (long["size"], long["truncated"]) == (65536, True)
    assert half["size"] == 4 and "unreadable" in half["failure"]


def test_racing_writers_never_show_a_torn_value(runs):
    reports = runs.run([STATE, "races"], "run").reports
    assert len(reports) == 5
    for report in reports:
        values = [report["annotations"]["contended"], *texts(report)]
        values += [value for thread in report["threads"]
                   for value in thread.get("annotations", {}).values()]
        for value in set(values) - {"before the start"}:
            assert value == value[0] * (100 + ord(value[0]) - ord("a"))


def test_a_write_that_faults_leaves_the_old_value(runs):
    outcome = runs.run([STATE, "faults_while_writing"], "linked")
    assert outcome.report["annotations"] == {"tenant": "acme"}
    assert "faults_while_writing" in functions(outcome.crashed)


def test_snapshots_are_rate_limited(runs):
    outcome = runs.run([STATE, "snapshots"], "linked")
    results = outcome.stdout.split()
    assert outcome.status == 0
    assert results[:5] == ["filed"] * 5 and "limited" in results
    assert [(report["kind"], report["message"]) for report in outcome.reports] == [
        ("snapshot", "watchdog")] * results.count("filed")


SNAPSHOT = ROOT / "tests/crashers/client/snapshot.c"
LINKS = {
    "shared": [f"-L{BUILD}/lib", "-lepitaph", f"-Wl,-rpath,{BUILD}/lib"],
    "archive": [BUILD / "lib/libepitaph.a"],
    "static": [BUILD / "lib/libepitaph.a", "-static"],
}


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("frame_pointer", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("level", ["-O0", "-O2", "-O3 -flto"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19 -fuse-ld=lld"])
def test_a_snapshots_first_frame_is_its_caller(runs, compiler, level, frame_pointer, link):
    program = runs.directory / "program"
    subprocess.check_call([
        *compiler.split(), *level.split(), frame_pointer, "-g", "-std=c99", "-pedantic", "-Wall",
        "-Werror", f"-I{ROOT}/client/include", SNAPSHOT, *LINKS[link], "-o", program])
    outcome = runs.run([program, "why"], "linked", {"EPITAPH_HANDLER": EPITAPH})
    assert outcome.status == 0
    assert functions(outcome.crashed)[:2] == ["watchdog", "main"]
    line = SNAPSHOT.read_text().splitlines()[outcome.crashed["frames"][0]["line"] - 1]
    assert line.endswith("the first frame")
