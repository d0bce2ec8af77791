"""Runs a workload up to its fault, and times what follows.

A workload prints "ready PID", waits for a line, prints the monotonic clock and faults.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.cores import allow_cores
from support.jdks import DEBIAN_JDK
from support.paths import BUILD, CLIENT, CRASHCTL, EPITAPH
from support.server import clean_environment
from support.waiting import wait_for

PROGRAMS = BUILD / "tests/bench"
FLOOR = PROGRAMS / "bench_floor"
LOADINGS = ["run", "own", "sidecar"]
PATIENCE = 120
IN_MOVED_TO = 0x80
# Their own names are in Debian's -dbg packages, where those are installed.
STRIPPED = ["libc.so.6", "java"]


def native(threads, **settings):
    return [PROGRAMS / "bench_native", f"threads={threads}",
            *(f"{name}={value}" for name, value in settings.items())]


def jvm(threads, heap_mb=256, class_path=""):
    return [
        DEBIAN_JDK.java, f"-Xmx{heap_mb * 5 // 4 + 256}m", "-XX:+UseG1GC", "-Xbatch",
        "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,Workload::interpreted",
        "-XX:CompileCommand=dontinline,Workload::compiled",
        "-cp", f"{PROGRAMS}/bench.jar:{class_path}".rstrip(":"),
        "Workload", PROGRAMS / "libbench_jni.so", str(threads), str(heap_mb)]


def evict(paths):
    """Drops the files from the page cache, all but the pages that a process has mapped."""
    for path in paths:
        with open(path, "rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Workload:
    """A workload that is ready to fault."""

    def __init__(self, command, directory, env=None, cores=False, **arguments):
        self.process = subprocess.Popen(
            command, cwd=directory, env=env or clean_environment(), stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **arguments,
            preexec_fn=lambda: allow_cores(0x33) if cores else resource.setrlimit(
                resource.RLIMIT_CORE, (0, 0)))
        self.pid = int(self.process.stdout.readline().split()[1])
        self._pidfd = os.pidfd_open(self.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
        self.process.communicate()
        os.close(self._pidfd)

    def crash(self, cold=()):
        """Returns the time of the fault, and the milliseconds until it could be reaped."""
        time.sleep(0.1)  # for the last threads to park, and a handler to settle
        evict(cold)
        os.write(self.process.stdin.fileno(), b"\n")
        assert select.select([self._pidfd], [], [], PATIENCE)[0], "the workload did not die"
        end = time.monotonic_ns()
        fault = int(self.process.stdout.readline())
        return fault, (end - fault) / 1e6


def unhandled(command, directory):
    with Workload(command, directory) as workload:
        return workload.crash()[1]


def floor(command, directory, cold=()):
    alarm, trigger = os.pipe()
    env = clean_environment(BENCH_FLOOR_FD=trigger)
    with Workload(command, directory, env, pass_fds=[trigger]) as workload:
        with subprocess.Popen([FLOOR, "kill", str(workload.pid)], stdin=alarm):
            os.close(alarm)
            os.close(trigger)
            return workload.crash(cold)[1]


def dump(command, directory):
    """Returns the core, and the milliseconds from the fault until the process could be reaped."""
    with Workload(command, directory, cores=True) as workload:
        reaped = workload.crash()[1]
    return next(directory.glob("core*")), reaped


def cores_allowed():
    allowed = (resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
               and Path("/proc/sys/kernel/core_pattern").read_text().startswith("core"))
    if not allowed:
        print("  (no core rows: cores are limited here, or do not go to the working directory)")
    return allowed


@contextlib.contextmanager
def sidecar(state):
    """Yields the process, and the environment of its clients."""
    socket = f"@epitaph-bench-{os.getpid()}"
    with subprocess.Popen([EPITAPH, "serve", "--socket", socket], stderr=subprocess.DEVNULL,
                          env=clean_environment(EPITAPH_DIR=state)) as process:
        try:
            wait_for(lambda: socket in Path("/proc/net/unix").read_text(), "the sidecar")
            yield process, {"EPITAPH_SOCKET": socket}
        finally:
            process.terminate()


def when_durable(spool):
    """Returns a function that waits for a report, and gives the time at which it was durable."""
    libc = ctypes.CDLL(None)
    watch = libc.inotify_init1(os.O_CLOEXEC)
    libc.inotify_add_watch(watch, bytes(spool), IN_MOVED_TO)

    def wait():
        directory = os.open(spool, os.O_RDONLY)
        try:
            while select.select([watch], [], [], PATIENCE)[0]:
                if b".report" in os.read(watch, 4096):
                    os.fsync(directory)  # as the handler is doing
                    return time.monotonic_ns(), watch
            raise TimeoutError("no report")
        finally:
            os.close(directory)

    return wait


def check(path, threads):
    """A report counts when it names every frame of the workload's threads."""
    report = json.loads(subprocess.check_output([CRASHCTL, "show", path, "--json"]))
    assert len(report["threads"]) > threads and not report.get("missing"), report.get("missing")
    assert report["threads"][0]["frames"][0]["line"]
    for thread in report["threads"]:
        assert thread["end"] == "complete", thread
        assert all("function" in frame or frame["module"] in STRIPPED for frame in thread["frames"])


def handled(command, directory, loading, threads, cold=()):
    """Milliseconds from the fault until the workload is "reaped", a "report" is durable and the
    command has "returned"; and the report's "bytes"."""
    state = directory / "state"
    spool = state / "spool"
    spool.mkdir(parents=True, mode=0o700)
    with contextlib.ExitStack() as stack:
        env = clean_environment(EPITAPH_DIR=state)
        if loading == "sidecar":
            env.update(stack.enter_context(sidecar(state))[1])
        if loading == "run":
            command = [EPITAPH, "run", "--", *command]
        elif command[0] == DEBIAN_JDK.java:
            command = [command[0], f"-agentpath:{CLIENT}", *command[1:]]
        else:
            env["LD_PRELOAD"] = str(CLIENT)
        workload = stack.enter_context(Workload(command, directory, env))
        report = stack.enter_context(ThreadPoolExecutor()).submit(when_durable(spool))
        fault, reaped = workload.crash(cold)
        workload.process.wait()
        returned = time.monotonic_ns()
        durable, watch = report.result()
        os.close(watch)  # which is slow
    (path,) = spool.glob("*.report")
    check(path, threads)
    size = path.stat().st_size
    shutil.rmtree(state, ignore_errors=True)
    return {"reaped": reaped, "report": (durable - fault) / 1e6,
            "returned": (returned - fault) / 1e6, "bytes": size}


def handlers(bench, command, threads, cold=()):
    """Subjects for Bench.interleaved: one for each way of loading the client."""
    return {
        loading: lambda loading=loading: handled(command, bench.directory(), loading, threads, cold)
        for loading in bench.options.loading}
