"""Programs whose loader is not the handler's own."""

import platform
import shutil
import signal
from pathlib import Path

import pytest

from support.cores import functions, stack
from support.images import SOURCES, against_old_glibc, compile_for, old_glibc
from support.paths import CRASHERS
from support.runs import Runs

CPU = platform.machine()
GREETER = """#include <stdio.h>
#include <stdlib.h>
int main(void) { printf("preloads %s", getenv("LD_PRELOAD") ?: "nothing"); }
"""
# The kernel hands out the highest free pages, so this first takes those above the loader's gap.
IN_GAP = """#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
static void park(void) { write(1, "ready\\n", 6); for (;;) pause(); }
int main(int count, char** arguments) {
  char* middle = (char*)getauxval(AT_BASE) + (1 << 20);
  while ((char*)mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) > middle) {}
  ((void (*)(void (*)(void)))dlsym(dlopen(arguments[1], RTLD_NOW), "library_entry"))(park);
}
"""


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """Programs with a glibc 2.17 of their own, which the ordinary build's client is too new for."""
    if not shutil.which("micromamba"):
        pytest.skip("glibc 2.17 comes from conda-forge, through micromamba")
    directory = tmp_path_factory.mktemp("old")
    libraries = old_glibc(CPU) / "lib64"
    loader = next(libraries.glob("ld-linux*"))
    options = [*against_old_glibc(CPU), "-std=gnu11", "-pthread", "-ldl",
               f"-Wl,--disable-new-dtags,-rpath,{libraries},--dynamic-linker={loader}"]
    for name, text in {"greeter": GREETER, "in_gap": IN_GAP}.items():
        (directory / f"{name}.c").write_text(text)
        compile_for(CPU, directory / f"{name}.c", directory / name, *options)
    compile_for(CPU, SOURCES / "victim.c", directory / "victim", *options)
    (directory / "script").write_text(f"#! {directory}/greeter -x\n")
    (directory / "script").chmod(0o755)
    return directory


@pytest.mark.parametrize("command", ["{}/greeter", "greeter", "script"])
def test_a_program_whose_libc_is_too_old_runs_without_the_client(old, command, tmp_path):
    outcome = Runs(tmp_path).run([command.format(old)], env={"PATH": f"/absent::{old}"})
    assert (outcome.status, outcome.stdout, outcome.reports) == (0, "preloads nothing", [])
    assert outcome.stderr.startswith(f"epitaph: {old}/greeter cannot load the client")
    assert "GLIBC_2." in outcome.stderr and outcome.stderr.count("\n") == 1


def test_it_keeps_its_own_preloads(old, tmp_path):
    outcome = Runs(tmp_path).run([old / "greeter"], env={"LD_PRELOAD": "libm.so.6"})
    assert (outcome.status, outcome.stdout) == (0, "preloads libm.so.6")


def test_its_crash_is_recorded(old, tmp_path):
    outcome = Runs(tmp_path).run([old / "victim", "write_to_null"])
    assert outcome.signal == signal.SIGSEGV and outcome.report["signal"] == "SIGSEGV"


@pytest.mark.skipif(CPU != "x86_64", reason="the loader's gap is of 2 MB only on x86-64")
def test_a_library_in_a_gap_of_the_loader_has_its_own_frames(old, tmp_path):
    library = tmp_path / "small.so"
    compile_for(CPU, SOURCES / "library.c", library, "-shared", "-fPIC", *against_old_glibc(CPU))
    runs = Runs(tmp_path)
    program = runs.start([old / "in_gap", library], "linked")
    try:
        runs.said(program, "ready")
        report = stack(program.pid)
    finally:
        runs.end_all()
    ranges = {Path(module["path"]).name: range(int(module["start"], 16), int(module["end"], 16))
              for module in report["modules"]}
    assert ranges["small.so"].start in ranges["ld-2.17.so"]
    assert {"library_private", "library_entry", "main"} <= set(functions(report["threads"][0]))


def test_another_loader_that_can_load_the_client_is_given_it(tmp_path):
    loader = shutil.copy(next(Path("/lib").glob(f"{CPU}-linux-gnu/ld-linux*")), tmp_path)
    compile_for(CPU, SOURCES / "victim.c", tmp_path / "victim", f"-Wl,--dynamic-linker={loader}")
    outcome = Runs(tmp_path).run([tmp_path / "victim", "write_to_null"])
    assert outcome.crashed["frames"][0]["function"] == "write_to_null" and outcome.stderr == ""


def test_a_static_program_is_said_to_go_without(tmp_path):
    outcome = Runs(tmp_path).run([CRASHERS / "stacks_victim_static", "write_to_null"])
    assert "stacks_victim_static is static and loads no client" in outcome.stderr
    assert outcome.signal == signal.SIGSEGV and outcome.report["signal"] == "SIGSEGV"
