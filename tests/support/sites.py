"""A private installation that any user can run, with a sidecar and a view of its processes."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import CLIENT, CRASHCTL, CRASHERS, EPITAPH
from support.runs import Runs
from support.waiting import wait_for

# Whether a handler can learn how a process ended that is not its child.
KEEPS_WAIT_STATUSES = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 15)
# For the start of a command.
on_services_and_helpers = pytest.mark.parametrize(
    "wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["service", "helper"])


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


def status_field(pid, name):
    """A line of /proc/PID/status, or None when the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return None
    return next(line.split(":", 1)[1].strip() for line in lines if line.startswith(f"{name}:"))


def signal_if_there(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


class Site(Runs):
    """Its programs have paths of their own, which tells its processes from all others."""

    def __init__(self):
        super().__init__(tempfile.mkdtemp(prefix="epitaph-"))
        self.directory.chmod(0o1777)
        self.epitaph = self.install(EPITAPH, "bin")
        self.uploader = self.install(EPITAPH.with_name("epitaph-upload"), "bin")
        self.client = self.install(CLIENT, "lib")
        self.victim = self.install(CRASHERS / "handler_victim", "victims")
        self.socket = self.directory / "socket"
        # Anyone could listen in this directory, so clients have to be told who is meant to.
        self.env["EPITAPH_SOCKET_UID"] = "60001"

    def install(self, file, directory):
        target = self.directory / directory / file.name
        target.parent.mkdir(exist_ok=True)
        target.parent.chmod(0o755)
        try:
            os.link(file.resolve(), target)
        except OSError:
            shutil.copy(file, target)
        return target

    def launch(self, *command, **env):
        return self.start(command, "linked", env)

    def wrapper(self, way):
        """The start of a command that runs another with the client."""
        preload = ["env", f"LD_PRELOAD={self.client}"]
        return {"alone": [], "run": [self.epitaph, "run"], "own handler": preload,
                "sidecar": [*preload, f"EPITAPH_SOCKET={self.socket}"]}[way]

    def under_run(self, *steps, **env):
        return self.launch(self.epitaph, "run", self.victim, *steps, **env)

    def preloaded(self, *steps, through=(), **env):
        """A victim that starts a handler, unless EPITAPH_SOCKET is given."""
        return self.launch(*through, "env", f"LD_PRELOAD={self.client}", self.victim, *steps, **env)

    def with_sidecar(self, *steps, through=(), **env):
        return self.preloaded(*steps, through=through, EPITAPH_SOCKET=self.socket, **env)

    def serve(self, *flags, through=(), **env):
        process = self.launch(*through, self.epitaph, "serve", "--socket", self.socket,
                              *flags, **env)
        wait_for(lambda: "listening" in process.err.read_text() or process.poll() is not None,
                 "the sidecar")
        assert process.poll() is None, process.err.read_text()
        return process

    def connect(self):
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection.settimeout(60)
        connection.connect(str(self.socket))
        return connection

    def ready(self, process):
        """The pid of a victim that has reached its step `wait`, as it sees it."""
        return int(self.said(process, "ready"))

    def processes(self, directory=""):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if os.readlink(process / "exe").startswith(str(self.directory / directory) + "/"):
                    found[int(process.name)] = (process / "comm").read_text().strip()
            except OSError:
                continue
        return found

    def handlers(self, name=None):
        found = [pid for pid, comm in self.processes("bin").items() if name in (None, comm)]
        # One that a client has just started is still the client's program.
        return found or ([] if name else super().handlers())

    def stop_sidecar(self):
        """It finishes its reports first."""
        for pid in self.handlers("epitaph"):
            signal_if_there(pid, signal.SIGTERM)
        wait_for(lambda: not self.handlers(), "the sidecar to end")

    def settled(self, process):
        """The outcome, once the process has ended and every handler has done all that it will."""
        process.stdin.close()
        process.wait(240)
        self.stop_sidecar()
        return self.finish(process)

    def crashctl(self, *words, **env):
        return subprocess.check_output([CRASHCTL, *map(str, words)], env={**self.env, **env},
                                       text=True, errors="replace")

    def rows(self, **env):
        return json.loads(self.crashctl("list", "--json", "--limit", 100000, **env))

    def remove(self):
        self.end_all()
        # A handler may start an uploader just as it is killed.
        wait_for(lambda: not [signal_if_there(pid, signal.SIGKILL) for pid in self.processes()],
                 "the site's processes to end")
        shutil.rmtree(self.directory)


def crashes_in(reports):
    return sum(1 + report.get("suppressed", 0) for report in reports)


def assert_whole(report, threads):
    """The report of a victim that took the steps `threads N` and `crash`."""
    stacks = [[frame.get("function") for frame in thread["frames"]] for thread in report["threads"]]
    assert (report["kind"], report["signal"]) == ("signal", "SIGSEGV")
    assert not report.get("missing")
    assert stacks[0][:2] == ["crash_here", "main"]
    assert ["parked_here" in stack for stack in stacks[1:]] == [True] * threads
