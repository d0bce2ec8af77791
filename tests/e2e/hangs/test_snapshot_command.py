"""`epitaph snapshot`, and the labels of `epitaph stack --save`."""

import subprocess

import pytest

from support.hangs import java_program, native_program, snapshot, start_in
from support.jdks import DEBIAN_JDK
from support.paths import CLIENT
from support.runs import functions
from support.sites import as_user
from support.waiting import wait_for


def started(site, container, layout, command, **env):
    process = start_in(layout, site, container, command, **env)
    site.said(process, "ready")
    wait_for(lambda: str(process.pid) in snapshot(site, "nobody").stderr, "the sidecar to know it")
    return process


@pytest.mark.parametrize("layout", ["pod", "host"])
@pytest.mark.parametrize("program", ["java", "native"])
def test_a_running_client_is_reported_and_runs_on(site, container, layout, program):
    command = (java_program(site, DEBIAN_JDK, "Hangs", "3") if program == "java"
               else native_program(site))
    process = started(site, container, layout, command)
    result = snapshot(site)
    [report] = site.reports()
    assert result.stdout == f"{report['service']} (pid {process.pid}): report {report['id']}\n"
    assert report["kind"] == "snapshot" and not any(one["crashed"] for one in report["threads"])
    stacks = {thread["name"]: functions(thread) for thread in report["threads"]}
    if program == "java":
        assert {"Hangs.main", "JavaMain"} < set(stacks["main"]) and "idle-3" in stacks
    else:
        assert "main" in stacks["hangs_native"]
    outcome = site.settled(process)
    assert (outcome.status, len(outcome.reports)) == (0, 1)


def test_one_of_several_is_named_by_service_or_pid(site, container):
    first, _ = (started(site, container, "pod", native_program(site), EPITAPH_SERVICE=name)
                for name in ("cart", "stock"))
    refused = snapshot(site)
    assert refused.returncode == 1 and f"cart (pid {first.pid}), stock (pid" in refused.stderr
    assert 'no "till"' in snapshot(site, "till").stderr
    assert snapshot(site, "stock").returncode == snapshot(site, str(first.pid)).returncode == 0
    assert [report["service"] for report in site.reports()] == ["stock", "cart"]


def test_a_prestop_hook_with_the_client_means_the_jvm(site, container):
    started(site, container, "pod", java_program(site, DEBIAN_JDK, "Hangs"))
    hook = site.launch(*site.wrapper("sidecar"), "sh", "-c", f"{site.epitaph} snapshot; exit")
    assert hook.wait(60) == 0
    assert [report["service"] for report in site.reports()] == ["Hangs"]


def test_another_user_gets_nothing(site, container):
    started(site, container, "pod", native_program(site))
    result = snapshot(site, through=as_user(60002))
    assert (result.returncode, site.reports()) == (1, [])
    assert "no process of yours" in result.stderr


def test_without_a_handler_it_says_so(site):
    result = snapshot(site)
    assert result.returncode == 1 and str(site.socket) in result.stderr


@pytest.mark.parametrize("source", ["agent", "environment", "flag"])
def test_a_saved_stack_has_the_targets_labels(site, source):
    options = [f"-agentpath:{CLIENT}=service=cart,release=1.4"] if source == "agent" else []
    env = {} if source == "agent" else {"EPITAPH_SERVICE": "cart", "EPITAPH_RELEASE": "1.4"}
    process = site.launch(*java_program(site, DEBIAN_JDK, "Hangs", options=options), **env)
    site.said(process, "ready")
    if source == "agent":
        wait_for(site.pending_deaths, "its handler to watch it")
    flags = ["--service", "till"] if source == "flag" else []
    subprocess.run([site.epitaph, "stack", "--save", *flags, str(process.pid)], env=site.env,
                   check=True, capture_output=True)
    report = site.finish(process).report
    assert (report["service"], report["release"]) == ("till" if flags else "cart", "1.4")
