"""gdb's `pns` command: Java and native frames in one stack. Load it with `source pns.py`.

It runs `epitaph stack` and serves it registers and memory; debugger.h has the protocol.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gdb  # type: ignore

PAGE = 4096
HEX = r"0x([0-9a-f]+)"
INSTALLED = Path(__file__).resolve().parents[2] / "bin/epitaph"
MAPPING = re.compile(rf"^ *{HEX} +{HEX} +{HEX} +{HEX}(?: +([r-][w-][x-][ps]))? *(.*?) *$", re.M)
CORE_SECTION = re.compile(rf"{HEX}->{HEX} at {HEX}: load\w+ (.*)")
AUXV_ENTRY = re.compile(r"^(\d+) +\S+ .*? (0x[0-9a-f]+|\d+)(?: \".*)?$", re.M)


def ask(command: str) -> str:
    try:
        return str(gdb.execute(command, to_string=True))
    except gdb.error:
        return ""


def cpu() -> str:
    name = str(gdb.selected_inferior().architecture().name())
    if name == "powerpc:common64":
        return "ppc64le" if "little" in ask("show endian") else "ppc64"
    return "x86_64" if name.startswith("i386:x86-64") else name


def describe_memory() -> Iterator[str]:
    for kind, value in AUXV_ENTRY.findall(ask("info auxv")):
        yield f"auxv {int(kind):x} {int(value, 0):x}"
    for start, end, _, offset, permissions, path in MAPPING.findall(ask("info proc mappings")):
        if permissions:
            yield f"region {start} {end} {permissions}"
        if path.startswith("/"):
            yield f"file {start} {end} {offset} {path}"
    for start, end, _, flags in CORE_SECTION.findall(ask("maintenance info sections")):
        yield f"region {start} {end} r{'w' * ('READONLY' not in flags)}{'x' * ('CODE' in flags)}"


def own_tid(thread: Any) -> int:
    """The id by which the process, which may be in a container, knows the thread."""
    pid, tid, _ = thread.ptid
    if thread.inferior.connection.type != "native":
        return int(tid or pid)
    status = Path(f"/proc/{pid}/task/{tid or pid}/status").read_bytes()
    nested = re.search(rb"^NSpid:.*\s(\d+)$", status, re.M)
    return int(nested[1] if nested else tid or pid)


def describe_thread(thread: Any) -> Iterator[str]:
    thread.switch()
    frame = gdb.newest_frame()
    try:
        name = " ".join((thread.name or "").split())
    except UnicodeDecodeError as error:
        name = os.fsdecode(b" ".join(error.object.split()))
    yield f"thread {own_tid(thread):x} {frame.pc():x} {name}"
    for register in frame.architecture().registers("general"):
        # A core may lack a register, or hold it in a form that is newer than gdb.
        with contextlib.suppress(gdb.error):
            value = frame.read_register(register)
            if value.type.sizeof == 8:
                yield f"register {register.name} {int(value) % 2**64:x}"


def describe(everything: bool) -> list[str]:
    inferior, selected = gdb.selected_inferior(), gdb.selected_thread()
    if selected is None:
        raise gdb.GdbError("pns: there is no process and no core file")
    threads = sorted(inferior.threads(), key=lambda one: int(one.num)) if everything else [selected]
    if any(thread.is_running() for thread in threads):
        raise gdb.GdbError("pns: a thread is running; interrupt it first")
    frame = gdb.selected_frame()
    lines = [f"cpu {cpu()}", f"pid {inferior.pid:x}", *describe_memory()]
    try:
        for thread in threads:
            lines += describe_thread(thread)
    finally:
        selected.switch()
        frame.select()
    return lines


def read_memory(address: int, size: int) -> bytes:
    """As much as can be read. gdb gives all or nothing."""
    data = b""
    for step in (size, PAGE):
        try:
            while len(data) < size:
                at = address + len(data)
                count = min(size - len(data), step if step == size else PAGE - at % PAGE)
                data += bytes(gdb.selected_inferior().read_memory(at, count))
        except (gdb.error, OverflowError):
            continue
    return data


def serve(connection: socket.socket, description: list[str]) -> None:
    connection.sendall(os.fsencode("\n".join(description) + "\n\n"))
    with connection.makefile("rb") as requests:
        for request in requests:
            address, size = (int(word, 16) for word in request.split())
            data = read_memory(address, size)
            connection.sendall(b"%x\n%b" % (len(data), data))


def command_line(as_json: bool) -> list[str]:
    program = str(INSTALLED) if INSTALLED.is_file() else shutil.which("epitaph")
    if not program:
        raise gdb.GdbError(f"pns: epitaph is neither at {INSTALLED} nor on PATH")
    words = [program, "stack", "-", "--debugger", *(["--json"] if as_json else [])]
    sysroot = str(gdb.parameter("sysroot") or "")
    if os.path.isdir(sysroot):
        words += ["--sysroot", sysroot]
    executable = gdb.current_progspace().filename or ""
    if gdb.selected_inferior().connection.type == "core" and os.path.isfile(executable):
        words += ["--exe", executable]
    return words


class Pns(gdb.Command):  # type: ignore
    """Print the selected thread's stack, with Java and native frames together.
Usage: pns [all] [json]
With "all", print every thread's. Nothing is called in the process."""

    def __init__(self) -> None:
        super().__init__("pns", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        words = set(argument.split())
        if not words <= {"all", "json"}:
            raise gdb.GdbError("Usage: pns [all] [json]")
        description = describe("all" in words)
        ours, theirs = socket.socketpair()
        with tempfile.TemporaryFile() as output:
            with theirs:
                child = subprocess.Popen(
                    command_line("json" in words), stdin=theirs.fileno(), stdout=output,
                    stderr=output)
            with child, ours:
                try:
                    serve(ours, description)
                except ConnectionError:
                    pass  # Its output says why it left.
            output.seek(0)
            text = output.read().decode(errors="replace")
        if child.returncode != 0:
            raise gdb.GdbError(text.strip() or "pns: epitaph failed")
        gdb.write(text)


Pns()
