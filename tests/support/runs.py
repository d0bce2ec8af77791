"""Runs a program or a JVM with the client, and collects how it ended and what was reported.

    outcome = Runs(tmp_path).run([CRASHERS / "client_faults", "null"], "preload")
    outcome.signal, outcome.stdout, outcome.report["threads"]
"""

import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from support.paths import CLIENT, CRASHCTL, EPITAPH
from support.waiting import wait_for

# "linked" adds nothing: for a program that calls epitaph_start, or for one without the client.
NATIVE_LOADINGS = ["run", "preload"]
JVM_LOADINGS = ["run", "agent", "preload"]
CHEAP_JVM = ["-Xshare:auto", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx64m",
             "-XX:-UsePerfData"]


def java(jdk, *arguments):
    native_access = ["--enable-native-access=ALL-UNNAMED"] if jdk.major >= 21 else []
    return [jdk.java, *CHEAP_JVM, *native_access, *arguments]


def show(path, *flags):
    return subprocess.check_output([CRASHCTL, "show", path, *flags], text=True, errors="replace")


def functions(thread):
    return [frame.get("function", "?") for frame in thread.get("frames", [])]


def handlers_environment(process):
    """Empty for any other program, and for a process that has ended."""
    deadline = time.monotonic() + 10
    with contextlib.suppress(OSError):
        # Any program's name is read here, and one need not be UTF-8.
        name = process / "comm"
        while name.read_bytes().startswith(b"epitaph") and os.readlink(process / "exe"):
            # It reads as empty in the middle of an exec.
            environment = (process / "environ").read_bytes()
            if environment or time.monotonic() > deadline:
                return environment.split(b"\0")
            time.sleep(0.002)
    return []


def listed(directory):
    """Empty for a directory of a process that has ended."""
    with contextlib.suppress(OSError):
        return [Path(directory, name) for name in os.listdir(directory)]
    return []


def open_files(pid):
    """Leaves out those that it closes meanwhile."""
    files = set()
    for link in listed(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            files.add(os.readlink(link))
    return files


def size_of(path):
    """None for a file that has gone."""
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size


def is_idle(pid):
    """Whether the process sleeps through half a second without a wake-up."""
    def activity():
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

    before = activity()
    time.sleep(0.5)
    return "sleeping" in before[0] and activity() == before


def wait_until_idle(pid):
    wait_for(lambda: is_idle(pid), f"process {pid} to be idle")


@dataclass
class Outcome:
    pid: int
    status: int  # negative for a signal
    stdout: str
    stderr: str
    reports: list  # as `crashctl show --json` prints them, oldest first, each with its "path"

    @property
    def signal(self):
        return signal.Signals(-self.status) if self.status < 0 else None

    @property
    def report(self):
        kinds = [report.get("kind") for report in self.reports]
        assert len(kinds) == 1, f"filed {kinds}, status {self.status}\n{self.stdout}{self.stderr}"
        return self.reports[0]

    @property
    def crashed(self):
        return next(thread for thread in self.report["threads"] if thread["crashed"])


class Runs:
    """Programs that share one working directory and one EPITAPH_DIR."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.state = self.directory / "state"
        self.env = {name: value for name, value in os.environ.items()
                    if not name.startswith(("EPITAPH_", "LD_PRELOAD", "JAVA_TOOL_OPTIONS"))}
        self.env["EPITAPH_DIR"] = str(self.state)
        self._started = []

    def start(self, command, loading="run", env=None):
        """Returns a Popen whose stdin is a pipe, and whose output is in the files .out and .err."""
        command = [str(word) for word in command]
        env = {**self.env, **{name: str(value) for name, value in (env or {}).items()}}
        if loading == "run":
            command = [str(EPITAPH), "run", "--", *command]
        elif loading == "agent":
            command.insert(1, f"-agentpath:{CLIENT}")
        elif loading == "preload":
            env["LD_PRELOAD"] = f"{CLIENT} {env.get('LD_PRELOAD', '')}".strip()
        else:
            assert loading == "linked"
        out, err = (self.directory / f"{len(self._started)}.{name}" for name in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                command, cwd=self.directory, env=env, stdin=subprocess.PIPE, stdout=stdout,
                stderr=stderr, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
        process.out, process.err = out, err
        self._started.append(process)
        return process

    def said(self, process, word):
        """Waits for a line of its output that starts with `word`, and returns the rest."""
        def line():
            ended = process.poll() is not None
            lines = process.out.read_text(errors="replace").splitlines(keepends=True)
            found = [line for line in lines if line.startswith(word) and line.endswith("\n")]
            assert found or not ended, f"status {process.returncode}: {process.err.read_text()}"
            return found
        return wait_for(line, f"the line {word!r}")[0][len(word):].strip()

    def finish(self, process, reports=None, seconds=120):
        """Waits for the process, and then until no handler is left or, with a sidecar, until there
        are that many `reports`."""
        process.stdin.close()
        try:
            process.wait(seconds)
        finally:
            process.kill()
        if reports is None:
            wait_for(lambda: not self.handlers(), "the handler to end")
        else:
            wait_for(lambda: len(self.report_files()) >= reports, f"{reports} reports")
        return Outcome(process.pid, process.returncode, process.out.read_text(errors="replace"),
                       process.err.read_text(errors="replace"), self.reports())

    def run(self, command, loading="run", env=None, reports=None):
        return self.finish(self.start(command, loading, env), reports)

    def end_all(self):
        """Kills what a failed test has left running."""
        for process in self._started:
            process.stdin.close()
            process.kill()
            process.wait()

    def handlers(self):
        """The pids of the `epitaph` processes that use our EPITAPH_DIR."""
        ours = f"EPITAPH_DIR={self.state}".encode()
        return [int(process.name) for process in Path("/proc").glob("[0-9]*")
                if ours in handlers_environment(process)]

    def daemon(self):
        """The pid of the one handler. Its children have its name too, for a moment."""
        def alone():
            with contextlib.suppress(OSError):
                pids = [pid for pid in self.handlers()
                        if Path(f"/proc/{pid}/comm").read_text() == "epitaph\n"]
                return len(pids) == 1 and pids[0]
        return wait_for(alone, "one handler")

    def pending_deaths(self):
        """One file for each process whose death the next handler would find."""
        return [path for path in self.state.glob("spool/watched/*.record") if size_of(path)]

    def report_files(self):
        return sorted(self.state.glob("spool/*.report"))

    def reports(self):
        found = [{**json.loads(show(path, "--json")), "path": path} for path in self.report_files()]
        return sorted(found, key=lambda report: datetime.fromisoformat(report["time"]))
