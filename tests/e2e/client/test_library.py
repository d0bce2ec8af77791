"""The client as a file: what it needs, how big it is, and that it builds on its own."""

import platform
import re
import subprocess
from signal import SIGTRAP

import pytest

from support.paths import BUILD, CLIENT, ROOT

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it is about x86-64 code")


def output(*command):
    return subprocess.check_output(command, text=True)


def test_at_most_128_kb_stripped(tmp_path):
    output("strip", "-o", tmp_path / "stripped", CLIENT)
    assert (tmp_path / "stripped").stat().st_size <= 128 * 1024


def test_it_is_hardened_and_can_be_unwound():
    segments = output("readelf", "--program-headers", "--wide", CLIENT)
    assert "GNU_RELRO" in segments and "GNU_EH_FRAME" in segments
    assert not re.search(r"RWE +0x", segments)
    assert "__stack_chk_fail" in output("nm", "--dynamic", CLIENT)


def test_no_initializer_can_undo_the_start():
    assert re.search(r"INIT_ARRAYSZ\) +8 ", output("readelf", "--dynamic", CLIENT))


def test_needs_only_libc_and_never_binds_lazily():
    dynamic = output("readelf", "--dynamic", CLIENT)
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic) == ["libc.so.6"]
    assert "BIND_NOW" in dynamic
    assert "__tls_get_addr" not in output("nm", "--dynamic", CLIENT)


def test_exports_only_the_api_and_the_listed_hooks():
    names = output("nm", "--dynamic", "--defined-only", "--just-symbols", CLIENT).split()
    header = (ROOT / "client/include/epitaph/epitaph.h").read_text()
    declared = re.findall(r"^EPITAPH_API .*?(\w+)\(", header, re.MULTILINE)
    hooks = re.findall(r"X\((\w+)\)", (ROOT / "client/cpu/hook_list.h").read_text())
    assert {name for name in names if not name.startswith("Java_epitaph_")} == {
        *declared, *hooks, "epitaph_client_1", "Agent_OnLoad", "Agent_OnAttach",
        "epitaph_free_log_1", "mmap", "mmap64", "munmap", "mremap", "dlclose", "free", "realloc",
        "shmat", "__asan_default_options"}


def test_the_crash_path_imports_only_signal_safe_functions():
    """The archive keeps each source file's imports apart."""
    safe = {f"{source.name}.o" for source in (ROOT / "client/safe").glob("*.cc")} | {"stubs.S.o"}
    listing = output("nm", "--print-file-name", "--extern-only", BUILD / "lib/libepitaph.a")
    symbols = re.findall(r"^[^:]+:([^:]+):\w* +(\w) (\S+)$", listing, re.MULTILINE)
    assert safe <= {member for member, _, _ in symbols}
    defined = {name for member, kind, name in symbols if member in safe and kind != "U"}
    imported = {name for member, kind, name in symbols
                if member in safe - {"stubs.S.o"} and kind == "U"}
    allowed = set((ROOT / "client/safe/imports.txt").read_text().splitlines())
    assert imported - defined - allowed <= {"_GLOBAL_OFFSET_TABLE_"}


@on_x86
@pytest.mark.parametrize("function", ["epitaph_mark_push", "epitaph_mark_pop"])
def test_a_mark_makes_no_system_call_or_atomic_operation(function):
    def instructions(name):
        code = output("objdump", "--no-show-raw-insn", f"--disassemble={name}", CLIENT)
        called = set(re.findall(r"\t(?:call|jmp) .*<(\w+)>", code))
        return re.findall(r"^ +\w+:\t(.*)", code, re.MULTILINE) + [
            line for other in called for line in instructions(other)]

    code = instructions(function)
    assert code and not [line for line in code if re.match(r"lock|xchg|syscall|.fence", line)]


CONSUMER = """
cmake_minimum_required(VERSION 3.25)
project(Consumer C)
include(FetchContent)
FetchContent_Declare(epitaph SOURCE_DIR {root})
FetchContent_MakeAvailable(epitaph)
add_executable(portable {root}/tests/crashers/client/portable.c)
target_link_libraries(portable PRIVATE epitaph::client)
add_executable(edges {root}/tests/crashers/client/edges.c)
"""


@on_x86
@pytest.mark.parametrize("triple, qemu", [
    ("aarch64-linux-gnu", "qemu-aarch64"), ("powerpc64le-linux-gnu", "qemu-ppc64le")])
def test_on_its_own_for_another_cpu(runs, sidecar, triple, qemu):
    """The handler is the host's, so of each stack only the first address means anything."""
    (runs.directory / "CMakeLists.txt").write_text(CONSUMER.format(root=ROOT))
    build = runs.directory / "build"
    output("cmake", "-S", runs.directory, "-B", build, "-GNinja", "-DCMAKE_SYSTEM_NAME=Linux",
           "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", "-DEPITAPH_JAVAC=OFF",
           f"-DCMAKE_C_COMPILER={triple}-gcc", f"-DCMAKE_ASM_COMPILER={triple}-gcc",
           "-DCMAKE_CXX_COMPILER=clang++-19", f"-DCMAKE_CXX_COMPILER_TARGET={triple}")
    output("cmake", "--build", build, "--target", "portable", "edges")

    sidecar.start()
    command = [qemu, "-L", f"/usr/{triple}", build / "portable"]
    echoed = runs.run([*command, "echo"], "linked", sidecar.env, reports=0)
    assert echoed.stdout == "1 2 3 4 5 6 7 8 9 10\n"
    # Handlers run on the thread's stack, to which the kernel's frame has been moved.
    preload = ["-E", f"LD_PRELOAD={next(build.rglob('libepitaph.so'))}"]
    for situation in ["resumes_after_faults", "survives_its_own_signals"]:
        alone, ours = (runs.run([*command[:-1], *more, build / "edges", situation], "linked",
                                sidecar.env, reports=0) for more in ([], preload))
        assert (ours.status, ours.stdout) == (0, alone.stdout)
    outcome = runs.run(command, "linked", sidecar.env, reports=2)
    assert outcome.signal == SIGTRAP
    assert [report["kind"] for report in outcome.reports] == ["snapshot", "signal"]
    for report, function in zip(outcome.reports, outcome.stdout.split()):
        first = report["threads"][0]["frames"][0]
        assert 0 <= int(first["address"], 16) - int(function, 16) < 100
        assert [(blob["text"], blob["failure"]) for blob in report["blobs"]] == [
            ("-1 two 3.0", "it crashed with SIGSEGV")]
