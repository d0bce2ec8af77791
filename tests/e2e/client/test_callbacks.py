from signal import SIGKILL, SIGSEGV

import pytest

from support.paths import CRASHERS
from support.runs import functions, show

CALLBACKS = CRASHERS / "client_callbacks"
on_triggers = pytest.mark.parametrize("trigger", [[], ["snapshot"]], ids=["crash", "snapshot"])


def blobs_of(outcome, trigger=()):
    """Whatever a callback does, the report's cause and the process's end stay as they were."""
    if trigger:
        assert (outcome.status, outcome.report["kind"]) == (0, "snapshot")
        assert outcome.stdout == "snapshot 0\n"
    else:
        assert (outcome.signal, outcome.report["signal"]) == (SIGSEGV, "SIGSEGV")
        assert functions(outcome.crashed)[0] == "dereference_null()"
    return {blob["name"]: blob for blob in outcome.report["blobs"]}


def assert_neighbours_ran(blobs):
    assert (blobs["first"]["text"], blobs["last"]["text"]) == ("before", "after")
    assert "failure" not in blobs["first"] and "failure" not in blobs["last"]


@on_triggers
def test_marks_of_this_thread_run_innermost_first(runs, trigger):
    outcome = runs.run([CALLBACKS, "nested", *trigger], "linked")
    blobs = blobs_of(outcome, trigger)
    assert list(blobs) == ["inner", "outer", "process"]
    assert (blobs["inner"]["hex"], blobs["outer"]["text"]) == ("0001ff", "color: 7")
    text = show(outcome.report["path"])
    assert "color: 7" in text and "00 01 ff" in text


@on_triggers
@pytest.mark.parametrize("situation, reason", [
    ("faults", "SIGSEGV"), ("aborts", "SIGABRT"), ("overflows_stack", "SIGSEGV"),
    ("faults_past_a_handler", "SIGABRT"), ("overflows_space", "more than 16384"),
    ("hangs", "still running"), ("takes_lock", "still running")])
def test_a_bad_callback_fails_alone(runs, trigger, situation, reason):
    blobs = blobs_of(runs.run([CALLBACKS, situation, *trigger], "linked"), trigger)
    assert blobs["bad"]["text"].rstrip() == "so far"
    assert reason in blobs["bad"]["failure"]
    assert_neighbours_ran(blobs)


def test_a_hang_ends_where_the_handler_may_not_signal(runs, sidecar, unshare):
    sidecar.start(*unshare)
    outcome = runs.run([CALLBACKS, "takes_lock"], "linked", sidecar.env, reports=1)
    blobs = blobs_of(outcome)
    assert "still running" in blobs["bad"]["failure"]
    assert_neighbours_ran(blobs)
    assert any("holding" in name for name in functions(outcome.report["threads"][1]))


def test_a_callback_that_kills_the_process_loses_no_stack(runs):
    outcome = runs.run([CALLBACKS, "kills"], "linked")
    assert (outcome.signal, outcome.report["signal"]) == (SIGKILL, "SIGSEGV")
    assert functions(outcome.crashed)[0] == "dereference_null()"
    assert [(blob["text"], blob.get("failure")) for blob in outcome.report["blobs"]] == [
        ("before", None), ("so far", "it never returned")]
    assert "blobs" in [missing["what"] for missing in outcome.report["missing"]]


def test_only_a_scribbled_blob_is_dropped(runs):
    outcome = runs.run([CALLBACKS, "scribbles_on_blob"], "linked")
    blobs = blobs_of(outcome)
    assert list(blobs) == ["first", "last"]
    assert {"what": "blobs", "why": "1 were damaged or half written"} in outcome.report["missing"]


def test_a_region_full_of_noise_shows_no_data(runs):
    outcome = runs.run([CALLBACKS, "scribbles_on_all"], "linked")
    assert list(blobs_of(outcome)) == ["first", "bad", "last"]
    assert not outcome.report.get("annotations") and not outcome.report.get("breadcrumbs")
    assert {"annotations", "breadcrumbs"} <= {part["what"] for part in outcome.report["missing"]}


def test_the_region_cannot_be_resized(runs):
    outcome = runs.run([CALLBACKS, "resizes_region"], "linked")
    assert outcome.stdout == "resized -1 -1\n"
    assert_neighbours_ran(blobs_of(outcome))
