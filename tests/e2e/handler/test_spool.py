"""Crash loops, the quota and a full disk."""

import json
import os
import signal
import time

import pytest

from support.paths import CRASHCTL
from support.runs import show
from support.sites import crashes_in


def test_a_crash_loop_keeps_the_first_the_latest_and_the_count(site):
    for turn in range(1, 26):
        site.under_run("annotate", "turn", turn, "crash", EPITAPH_LOOP_LIMIT=3).wait(60)
    reports = site.reports()
    assert [(report["annotations"]["turn"], report.get("suppressed", 0)) for report in reports] == [
        ("1", 0), ("2", 0), ("3", 0), ("25", 21)]
    another = site.finish(site.under_run("raise", 6, EPITAPH_LOOP_LIMIT=3)).reports[-1]
    assert (another["signal"], another.get("suppressed", 0)) == ("SIGABRT", 0)


def test_a_crash_loop_keeps_two_bugs_of_one_function_apart(site):
    for which in [1, 1, 1, 1, 2, 2, 2, 1]:
        site.under_run("assert", which, EPITAPH_LOOP_LIMIT=1).wait(60)
    groups = json.loads(site.crashctl("groups", "--json"))
    assert sorted((group["title"][-10:], int(group["count"])) for group in groups) == [
        ("which != 1", 5), ("which != 2", 3)]


def test_counts_stay_exact_while_crashctl_takes_reports_in(site):
    script = 'for n in $(seq 20); do "$0" run "$1" crash; done 2>&1'
    loops = [site.launch("sh", "-c", script, site.epitaph, site.victim, EPITAPH_LOOP_LIMIT=2)
             for _ in range(3)]
    while any(loop.poll() is None for loop in loops):
        site.rows()
    assert crashes_in(site.rows()) == 60
    assert not site.report_files()


def test_the_quota_counts_what_it_removes(site):
    site.finish(site.under_run("crash"))
    [original] = site.report_files()
    for n in range(400):
        original.with_name(f"{n:032x}.report").write_bytes(original.read_bytes())
    for _ in range(5):
        site.under_run("crash", EPITAPH_SPOOL_MB=1).wait(60)
    files = site.report_files()
    assert sum(file.stat().st_blocks * 512 for file in files) <= 1 << 20

    held = [json.loads(show(file, "--json")) for file in files if file.name.startswith("held-")]
    counts = {report["service"]: crashes_in([report]) for report in held}
    assert len(files) - len(held) + sum(counts.values()) == 406
    # Once the spool is crowded, repeats are counted and push nothing else out.
    assert counts["handler_victim"] == 4
    [losses] = [report for report in held if report["service"] == "epitaph"]
    assert losses["annotations"] == {"lost.handler_victim": str(counts["epitaph"])}


def test_old_reports_and_half_written_files_go(site):
    old = site.finish(site.under_run("crash")).report["path"]
    partial = old.with_name(".1.partial")
    partial.write_bytes(old.read_bytes()[:50])
    for path in (old, partial):
        os.utime(path, (0, time.time() - 100 * 86400))
    reports = site.finish(site.under_run("crash")).reports
    assert sorted(report["service"] for report in reports) == ["epitaph", "handler_victim"]
    assert not old.exists() and not partial.exists()


def test_a_damaged_file_is_set_aside(site):
    good = site.finish(site.under_run("crash")).report
    good["path"].with_name("cut.report").write_bytes(good["path"].read_bytes()[:-9])
    assert [row["id"] for row in site.rows()] == [good["id"]]
    assert "damaged" in (site.state / "spool/rejected/cut.report.why").read_text()
    assert not site.report_files()


def test_a_container_with_a_read_only_root_needs_no_setting(site, container):
    script = ('mount -t tmpfs none /dev/shm && mount -o remount,bind,ro / && '
              'env -u EPITAPH_DIR -u HOME -u XDG_STATE_HOME sh -c "$0"')
    commands = f"{site.epitaph} run {site.victim} crash; {CRASHCTL} list --json"
    if any(os.path.ismount(shared) for shared in ("/var", "/var/tmp", "/tmp")):
        pytest.skip("the shared directories would stay writable")
    process = site.launch(*container, "sh", "-c", script, commands)
    assert [row["service"] for row in json.loads(site.finish(process).stdout)] == ["handler_victim"]


def test_a_loss_is_explained_and_the_target_dies_all_the_same(site):
    outcome = site.finish(site.under_run("crash", EPITAPH_DIR="/dev/null/state"))
    assert outcome.signal == signal.SIGSEGV
    assert "/dev/null/state: Not a directory" in outcome.stderr
    assert "of handler_victim is lost" in outcome.stderr
