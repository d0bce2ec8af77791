"""What is particular to an application in a container, and to a sidecar whose pod is going."""

import ctypes
import os
import signal
from pathlib import Path

import pytest

from support.jdks import on_jdks
from support.paths import CRASHERS
from support.runs import java, show
from support.server import free_port
from support.waiting import wait_for

PTRACE_SEIZE, PTRACE_DETACH, PTRACE_O_TRACEEXIT = 0x4206, 17, 0x40


def child_of(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def await_record(site):
    """The sidecar writes it once it knows the service."""
    wait_for(lambda: any(site.state.glob("spool/watched/*")), "the service to be watched")


def test_a_client_that_is_slow_to_die_is_filed_before_the_sidecar_leaves(site, container):
    site.serve(through=container)
    process = site.with_sidecar("wait", through=container)
    site.ready(process)
    await_record(site)
    # A tracer can keep it dying for ever, as a large heap does for seconds.
    pid, ptrace = child_of(process), ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, pid, None, ctypes.c_void_p(PTRACE_O_TRACEEXIT)) == 0
    try:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        site.stop_sidecar()
        assert Path(f"/proc/{pid}/exe").exists()
    finally:
        ptrace(PTRACE_DETACH, pid, None, None)
    assert site.settled(process).report["kind"] == "killed"
    assert not any(site.state.glob("spool/watched/*"))


def test_a_sidecar_logs_the_reports_that_it_leaves_unsent(site):
    sidecar = site.serve("--server", f"127.0.0.1:{free_port()}")
    command = [*site.wrapper("sidecar"), site.victim, "crash"]
    for _ in range(22):
        site.launch(*command).wait(60)
    site.stop_sidecar()
    lines = sidecar.err.read_text().splitlines()
    unsent = [line for line in lines if line.startswith("epitaph: unsent: ")]
    assert 20 <= sum(line.endswith("unsent: SIGSEGV in crash_here") for line in unsent) <= 22
    assert any(" main" in line for line in unsent)
    assert not any("Registers" in line for line in unsent)
    assert len(list(site.state.glob("spool/*.report"))) == 22


@on_jdks()
def test_each_crash_has_its_hs_err_although_the_pid_repeats(site, container, jdk):
    site.serve()
    # Nothing is left for the VM to try after the file that it is given.
    read_only = ["sh", "-c", 'mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && cd /proc '
                 '&& exec "$@"', "sh"]
    volume = Path("/dev/shm", site.directory.name)
    command = java(jdk, f"-XX:ErrorFile={volume}", "-Djava.io.tmpdir=/dev/shm",
                   "-Dx.password=hunter2", "-cp", CRASHERS / "handler.jar", "Extracts",
                   CRASHERS / "libhandler_jni.so")
    try:
        for _ in range(2):
            process = site.launch(*container, *read_only, *site.wrapper("sidecar"), *command)
            process.stdin.close()
            process.wait(120)
    finally:
        volume.unlink(missing_ok=True)
    outcome = site.settled(process)
    logs = [show(report["path"], "--attachment", "hs_err") for report in outcome.reports]
    assert len(logs) == 2 and logs[0] != logs[1]
    assert all("S Y S T E M" in log and "hunter2" not in log for log in logs)
    assert ("S Y S T E M" in outcome.stdout) == (jdk.major <= 11)


@pytest.mark.parametrize("same_container", [True, False])
def test_a_command_that_enters_a_container_is_no_service(site, container, same_container):
    """Containers that share their pids still have mounts of their own."""
    site.serve()
    first = site.launch(*container, site.victim, "wait")
    site.ready(first)
    enter = ["nsenter", "--target", child_of(first), "--pid", "--mount"]
    mounts = [] if same_container else ["unshare", "--mount"]
    process = site.with_sidecar("wait", through=enter + mounts)
    site.ready(process)
    maps = Path(f"/proc/{child_of(process)}/maps").read_text()
    assert "libepitaph.so" in maps
    os.kill(child_of(process), signal.SIGKILL)
    first.stdin.close()
    assert [report["kind"] for report in site.settled(process).reports] == (
        [] if same_container else ["killed"])


@pytest.mark.parametrize("end", ["crash", "kill"])
@pytest.mark.parametrize("mode, name", [(0o644, "Shop Linux"), (0o600, None)])
def test_the_operating_system_is_the_applications(site, container, end, mode, name):
    release = site.directory / "os-release"
    release.write_text('NAME=Shop\nPRETTY_NAME="Shop Linux"\n')
    release.chmod(mode)
    site.serve()
    image = ["sh", "-c", f'mount --bind {release} /etc/os-release && exec "$@"', "sh"]
    process = site.with_sidecar("wait", "crash", through=container + image)
    site.ready(process)
    await_record(site)
    if end == "kill":
        os.kill(child_of(process), signal.SIGKILL)
    assert site.settled(process).report["host_info"].get("os") == name
