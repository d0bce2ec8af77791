"""The waits and the cycles of a report, by the names of threads."""

import subprocess
import time
from contextlib import contextmanager

from support.cores import stack
from support.sites import status_field
from support.waiting import wait_for


@contextmanager
def traced(pid):
    """Another tracer keeps `epitaph stack` from stopping the threads."""
    with subprocess.Popen(["strace", "-qqfo/dev/null", "-etrace=none", "-p", str(pid)]) as tracer:
        try:
            wait_for(lambda: status_field(pid, "TracerPid") == str(tracer.pid), "strace")
            yield
        finally:
            tracer.terminate()


def name_of(thread):
    return thread.get("virtual_thread") or thread.get("name", "")


def rotated(cycle):
    first = cycle.index(min(cycle))
    return tuple(cycle[first:] + cycle[:first])


def waits_in(report):
    """Returns {waiter: (kind, lock, owner or "")}."""
    names = {thread["tid"]: name_of(thread) for thread in report["threads"]}
    return {
        name_of(thread): (
            wait["kind"], wait["lock"].split("+")[0],
            names[wait["owner_tid"]] if "owner_tid" in wait else "")
        for thread in report["threads"]
        if (wait := thread.get("waits_for"))
    }


def cycles_in(report):
    names = {thread["tid"]: name_of(thread) for thread in report["threads"]}
    return sorted(rotated([names[tid] for tid in cycle]) for cycle in report["deadlocks"])


def unmounted_in(report):
    return {thread["name"]: thread for thread in report["threads"] if thread.get("unmounted")}


def facts(waits, cycles, unmounted):
    return {*waits.items(), *cycles, *unmounted}


def settled(pid, waits, cycles, unmounted=()):
    """The first report with just these. A program cannot tell when its threads have got stuck."""
    deadline = time.monotonic() + 60
    while True:
        report = stack(pid)
        found = facts(waits_in(report), cycles_in(report), unmounted_in(report))
        wrong = found ^ facts(waits, cycles, unmounted)
        if not wrong:
            return report
        assert time.monotonic() < deadline, f"only one side has these: {wrong}"
        time.sleep(0.05)
