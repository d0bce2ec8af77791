"""What other tools, and the kernel, say about a process's threads."""

import re
import subprocess
from pathlib import Path

from support.paths import BUILD
from support.waiting import wait_for

UNWIND_PTRACE = BUILD / "tests/bench/bench_unwind_ptrace"


def eu_stack(*options):
    """Each thread's frame addresses, by tid."""
    text = subprocess.run(
        ["eu-stack", "-q", "-n0", *map(str, options)], capture_output=True, text=True).stdout
    return {
        int(tid): [int(address, 16) for address in re.findall(r"^#\d+ +(0x\w+)", block, re.M)]
        for tid, block in re.findall(r"^TID (\d+):\n((?:#.*\n)*)", text, re.M)}


def libunwind_ptrace(pid):
    """The same, from libunwind-ptrace's stock accessors."""
    lines = subprocess.check_output([UNWIND_PTRACE, str(pid)], text=True).splitlines()
    return {int(tid): [int(word, 16) for word in words] for tid, *words in map(str.split, lines)}


def addresses(report):
    """The same, from a report."""
    return {
        thread["tid"]: [int(one["address"], 16) for one in thread["frames"] if not one["inlined"]]
        for thread in report["threads"]}


def gdb(*commands, target=()):
    words = [word for command in commands for word in ("-ex", command)]
    result = subprocess.run(
        ["gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-iex",
         "set debug-file-directory /nonexistent", *words, *target],
        capture_output=True, text=True, errors="replace", timeout=240)
    return result.stdout + result.stderr


def thread_fields(pid, field):
    """The values that a field of /proc/PID/task/*/status has."""
    values = set()
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        try:
            text = status.read_text(errors="replace")
        except OSError:
            continue
        values.add(re.search(rf"^{field}:\s*(\S+)", text, re.M)[1])
    return values


def wait_for_states(pid, *states):
    wait_for(lambda: thread_fields(pid, "State") == set(states), f"threads in states {states}")


def hs_err_java_frames(log):
    """The letter and method of each of the crashed thread's Java frames."""
    section = re.search(r"^Java frames:.*\n((?:.+\n)+)", log.read_text(errors="replace"), re.M)[1]
    return re.findall(r"^([jJ]) .*?([\w.$]+)\(", section, re.M)
