"""Live JVMs, what they say of their own threads, and what `epitaph stack` says."""

import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.paths import CRASHERS
from support.waiting import wait_for

JAR = CRASHERS / "java_stacks.jar"
OPTIONS = [
    "-Xmx128m",
    "-Xbatch",
    f"-Djava.library.path={CRASHERS}",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,*::kept*",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+UnlockExperimentalVMOptions",
]


@contextmanager
def running(command, **options):
    """A child with pipes, which is killed if it is still there at the end."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", **options
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def read_oracle(jvm):
    """Returns {thread name: (state, [(method, file, line)])}, as Oracle.java prints them."""
    threads = {}
    for line in jvm.stdout:
        kind, *fields = line.rstrip("\n").split("\t")
        if kind == "ready":
            return threads
        if kind == "thread":
            frames = []
            threads[fields[0]] = (fields[1], frames)
        elif kind == "frame":
            method, file, number = fields
            # JDK 8 makes up a file and a line for a hidden frame that has none.
            line = int(number) if 0 < int(number) < 1_000_000 else 0
            frames.append((method, "" if file in ("null", "<Unknown>") else file, line))
    raise AssertionError(f"the JVM ended with status {jvm.wait()}")


@contextmanager
def parked(java, *options):
    """Runs Parked.java. Gives the process and the JVM's own view of its threads."""
    with running([java, *OPTIONS, *options, "-cp", JAR, "stacks.Parked"]) as jvm:
        yield jvm, read_oracle(jvm)


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    wait_for(
        lambda: all(
            b"(stopped)" in status.read_bytes()
            for status in Path(f"/proc/{process.pid}/task").glob("*/status")
        ),
        "a stop",
    )


def overwrite(process, address, data):
    with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(data)


def is_java(frame):
    return frame["kind"] in ("interpreted", "compiled")


def java_frames(thread, hidden=True):
    return [
        (frame["function"], frame.get("file", ""), frame.get("line", 0))
        for frame in thread["frames"]
        if is_java(frame) and (hidden or not frame.get("hidden"))
    ]


def is_whole(thread):
    """Whether the walk reached the thread's entry with no gap, and guessed no caller."""
    return thread["end"] == "complete" and not any(
        frame.get("gap") or (frame["found_by"] == "guess" and not frame["inlined"])
        for frame in thread["frames"]
    )


def named(report, name):
    [thread] = [thread for thread in report["threads"] if thread.get("name") == name]
    return thread
