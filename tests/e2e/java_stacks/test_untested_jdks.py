"""JDKs newer than any that is tested, played by the newest one with its tables rewritten."""

import re
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.cores import functions, stack
from support.java_stacks import freeze, is_java, named, overwrite, parked
from support.jdks import JDKS, on_jdks

NEW_NAME = "_deopt_handler_entry_offset"


class Tables:
    """gHotSpotVMStructs in a stopped JVM. An entry is three strings, a flag, an offset and an
    address."""

    def __init__(self, jdk, jvm):
        self.jvm = jvm
        libjvm = (jdk.home / "lib/server/libjvm.so").resolve()
        symbols = subprocess.check_output(["nm", "-D", libjvm], text=True)
        maps = Path(f"/proc/{jvm.pid}/maps").read_text()
        entry = self.word(
            int(re.search(rf"^(\w+)-.*{libjvm}$", maps, re.M)[1], 16)
            + int(re.search(r"(\w+) . gHotSpotVMStructs\b", symbols)[1], 16))
        self.entries = {}
        while owner := self.word(entry):
            self.entries[f"{self.text(owner)}::{self.text(self.word(entry + 8))}"] = entry
            entry += 48

    def read(self, address, size):
        with open(f"/proc/{self.jvm.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(address)
            return memory.read(size)

    def word(self, address):
        return struct.unpack("Q", self.read(address, 8))[0]

    def text(self, address):
        return self.read(address, 100).split(b"\0")[0].decode()

    def set_version(self, major):
        variable = self.word(self.entries["Abstract_VM_Version::_vm_major_version"] + 40)
        overwrite(self.jvm, variable, struct.pack("i", major))

    def remove(self, name):
        overwrite(self.jvm, self.entries[name] + 8, bytes(8))

    def move(self, name, distance):
        offset = self.entries[name] + 32
        overwrite(self.jvm, offset, struct.pack("Q", self.word(offset) + distance))

    def rename(self, name, argument):
        """The new name is the end of one of the JVM's arguments."""
        start = int(Path(f"/proc/{self.jvm.pid}/stat").read_text().split()[47])
        found = Path(f"/proc/{self.jvm.pid}/cmdline").read_bytes().index(argument.encode())
        overwrite(self.jvm, self.entries[name] + 8, struct.pack("Q", start + found))

    def remove_flag(self, name):
        flags = self.word(self.word(self.entries["JVMFlag::flags"] + 40))
        slot = flags + self.word(self.entries["JVMFlag::_name"] + 32)
        while self.text(self.word(slot)) != name:
            slot += 24
        overwrite(self.jvm, slot, bytes(8))


@contextmanager
def disguised(jdk, major):
    """Gives the tables, and the report from before the disguise."""
    with parked(jdk.java, f"-Dname={NEW_NAME}") as (jvm, _):
        freeze(jvm)
        before = stack(jvm.pid)
        assert "Java frames" not in str(before.get("missing"))
        tables = Tables(jdk, jvm)
        tables.set_version(major)
        yield tables, before


@on_jdks(since=25)
@pytest.mark.parametrize("major", [27, 99])
def test_the_tables_of_jdk_27_give_the_same_frames_with_a_label(jdk, major):
    with disguised(jdk, major) as (tables, before):
        tables.rename("nmethod::_deopt_handler_offset", NEW_NAME)
        tables.remove("nmethod::_deopt_mh_handler_offset")
        tables.remove_flag("UseCompressedClassPointers")
        report = stack(tables.jvm.pid)
    assert report["threads"] == before["threads"]
    assert any(frame.get("deoptimized") for frame in named(report, "deoptimized")["frames"])
    assert f"they are from JDK {major}, which is untested" in str(report["missing"])


@pytest.mark.parametrize("change, reason", [
    (lambda tables: tables.remove("PcDesc::_pc_offset"), "does not export PcDesc::_pc_offset"),
    (lambda tables: tables.move("ConstMethod::_signature_index", 2), "java.lang.Object"),
    (lambda tables: tables.move("CodeBlob::_name", 8), "interpreter and stubs"),
], ids=["missing", "methods", "code"])
def test_a_layout_that_does_not_fit_gives_native_frames_and_the_reason(change, reason):
    with disguised(JDKS[-1], 99) as (tables, before):
        change(tables)
        report = stack(tables.jvm.pid)

    assert re.search(f"JDK 99 is untested, and .*{reason}", str(report["missing"]))
    assert not any(is_java(frame) for thread in report["threads"] for frame in thread["frames"])
    sleeping = named(report, "sleeping")
    assert sleeping["end"] == "vm_data"
    native = functions(sleeping)[:-1]
    assert len(native) > 2 and native == functions(named(before, "sleeping"))[:len(native)]
