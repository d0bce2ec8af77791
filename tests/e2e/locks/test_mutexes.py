"""Owners and cycles of glibc's mutexes, against gdb and against what the program knows."""

import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from support.cores import allow_cores, run_stack, skip_without_cores, stack
from support.foreign import AARCH64
from support.java_stacks import named, running
from support.locks import settled, traced
from support.paths import CRASHERS, ROOT
from support.waiting import wait_for

PROGRAM = CRASHERS / "locks_mutexes"
SOURCE = ROOT / "tests/crashers/locks/mutexes.c"
# Each waiter, the mutex as gdb is to find it, and its owner.
TABLE = {
    "debit": ("journal", "credit"),
    "credit": ("ledger", "debit"),
    "twice": ("again", "twice"),
    "recursive": ("kinds[1]", "checked"),
    "checked": ("kinds[2]", "robust"),
    "robust": ("kinds[3]", "inheriting"),
    "inheriting": ("kinds[0]", "recursive"),
    "timed": ("timed_second", "untimed"),
    "untimed": ("timed_first", "timed"),
    "queued": ("on_heap[0]", "owner"),
    "orphan": ("abandoned", ""),
    "woken": ("guard", "waker"),
    "waker": ("outer", "woken"),
}
WAITS = {
    waiter: ("mutex", "" if "heap" in mutex else mutex.split("[")[0], owner)
    for waiter, (mutex, owner) in TABLE.items()
}
CYCLES = [("checked", "robust", "inheriting", "recursive"), ("credit", "debit"), ("twice",),
          ("waker", "woken")]


@contextmanager
def stuck(*command, **options):
    with running(command, **options) as program:
        assert program.stdout.readline() == "ready\n"
        yield program


def wait_until_asleep(pid):
    """Until no thread has run between two looks, and none is ready to."""
    def activity():
        return [re.findall(r"^(?:State|\w*ctxt_switches):\s+(\w+)", status.read_text(), re.M)
                for status in sorted(Path(f"/proc/{pid}/task").glob("*/status"))]

    def asleep():
        seen = activity()
        return all(state == "S" for state, *_ in seen) and activity() == seen

    wait_for(asleep, "every thread to sleep")


def test_against_gdb():
    with stuck(PROGRAM) as program:
        report = settled(program.pid, WAITS, CYCLES)
        text = run_stack(program.pid, text=True).stdout
        questions = [
            f'-ex=printf "> %p %d\\n", &{mutex}, {mutex}.__data.__owner'
            for mutex, _ in TABLE.values()
        ]
        answers = subprocess.check_output(
            ["gdb", "-nx", "-batch", "-p", str(program.pid), *questions], text=True)
    owners = re.findall(r"^> (\w+) (\d+)$", answers, re.M)
    for waiter, (address, owner) in zip(TABLE, owners, strict=True):
        wait = named(report, waiter)["waits_for"]
        assert wait["address"] == address
        assert wait.get("owner_tid") == (None if waiter == "orphan" else int(owner))
    assert re.fullmatch(r"kinds\+0x\w+", named(report, "robust")["waits_for"]["lock"])

    # The cycles lead, with the line that asked for the lock.
    line = SOURCE.read_text().split("// the line of the deadlock")[0].count("\n") + 1
    assert re.search(
        rf'\n\nDeadlock of 2 threads\n  Thread \d+ "debit" in lock  mutexes.c:{line}\n'
        r'    waits for the mutex journal \(0x\w+\), held by thread \d+ "credit"\n',
        text[:text.index("\nThread ")])
    assert {thread["tid"] for thread in report["threads"][:9]} == set(sum(report["deadlocks"], []))


def test_threads_that_cannot_be_stopped():
    with stuck(PROGRAM) as program, traced(program.pid):
        settled(program.pid, WAITS, CYCLES)


def test_a_core(tmp_path):
    skip_without_cores()
    with stuck(PROGRAM, cwd=tmp_path, preexec_fn=lambda: allow_cores(0x33)) as program:
        live = settled(program.pid, WAITS, CYCLES)
        program.send_signal(signal.SIGABRT)
        program.wait()
    [core] = tmp_path.glob("core*")
    report = stack(core)
    core.unlink()
    # A core has no names of threads.
    assert report["deadlocks"] == live["deadlocks"]
    assert {thread["tid"]: thread.get("waits_for") for thread in report["threads"]} == {
        thread["tid"]: thread.get("waits_for") for thread in live["threads"]}


def test_a_core_of_aarch64(tmp_path):
    skip_without_cores(emulated=True)
    program = AARCH64.compile(SOURCE, tmp_path / "mutexes")
    with stuck("qemu-aarch64", "-L", AARCH64.libc_root, program, cwd=tmp_path,
               preexec_fn=lambda: allow_cores(0)) as emulator:
        wait_until_asleep(emulator.pid)
        emulator.send_signal(signal.SIGABRT)
        emulator.wait()
    [core] = tmp_path.glob("qemu_*.core")
    report = stack(core, "--sysroot", AARCH64.libc_root, "--exe", program)
    core.unlink()
    locks = [thread["waits_for"]["lock"] for thread in report["threads"] if "waits_for" in thread]
    assert sorted(lock.split("+")[0] for lock in locks) == sorted(
        lock for _, lock, _ in WAITS.values())
    assert sorted(map(len, report["deadlocks"])) == sorted(map(len, CYCLES))
