"""Crashes with inputs that nothing was tuned to."""

import re
import shutil
import subprocess
from pathlib import Path

from bench import crashes, rows_jvm, rows_stack
from bench.rows_native import measure
from support.jdks import DEBIAN_JDK
from support.paths import EPITAPH
from support.real_programs import TOMCAT_JARS, TOMCAT_SOURCE

LIBRARIES = 300
UNITS = 300
SOURCES = Path(__file__).parent / "workloads"
UNIT = """#include <regex>
bool matches(const char* text) { return std::regex_search(text, std::regex(text)); }"""


def large_program(directory):
    """The workload, after many copies of one large C++ unit with its DWARF."""
    def make(*command, **arguments):
        subprocess.run(command, cwd=directory, check=True, **arguments)

    make("g++", "-O2", "-g", "-fno-gnu-unique", "-c", "-xc++", "-", "-o", "shared.o",
         input=UNIT.encode())
    make("ld", "-r", "--force-group-allocation", "shared.o", "-o", "unit.o")
    make("objcopy", "--keep-global-symbol=none", "unit.o")
    make("gcc", "-O2", "-g", *["unit.o"] * UNITS, SOURCES / "native.c", "-lstdc++", "-o", "large")
    return directory / "large"


def files_to_evict(program):
    """What either side reads for a report: the program, its own code, and libc with its names."""
    tool = shutil.which("eu-stack")
    libraries = re.findall(r"=> (\S+)", subprocess.check_output(["ldd", tool], text=True))
    notes = subprocess.check_output(["readelf", "-n", *libraries], text=True)
    debug_files = [Path(f"/usr/lib/debug/.build-id/{first}/{rest}.debug")
                   for first, rest in re.findall(r"Build ID: (..)(\w+)", notes)]
    return [program, EPITAPH, tool, *libraries, *filter(Path.exists, debug_files)]


def measure_tomcat(bench):
    label, classes = "Tomcat under load", bench.directory()
    subprocess.run([DEBIAN_JDK.tool("javac"), "-cp", TOMCAT_JARS, "-d", classes, TOMCAT_SOURCE],
                   check=True)
    command = [*crashes.jvm(0, class_path=f"{classes}:{TOMCAT_JARS}"), "Served"]
    command.remove("-Xbatch")
    rows_jvm.measure(bench, label, command, 0, None, rounds=3, with_core=crashes.cores_allowed())
    with crashes.Workload(command, bench.directory()) as workload:
        rows_stack.measure(bench, label, workload.pid)


def run(bench):
    libraries = bench.directory()
    for number in range(LIBRARIES):
        shutil.copy(crashes.PROGRAMS / "libbench_library.so", libraries / f"{number}.so")
    for label, threads, settings in [
        ("1,000 different stacks", 1000, {"different": 1}),
        ("50,000 frames", 1, {"depth": 50_000}),
        ("60,000 mappings", 100, {"mappings": 60_000}),
        (f"{LIBRARIES} libraries", LIBRARIES, {"libraries": libraries}),
    ]:
        measure(bench, label, crashes.native(threads, **settings), threads, rounds=3)
    program = large_program(bench.directory())
    measure(bench, f"{program.stat().st_size / 1e6:.0f} MB of C++ and DWARF",
            [program, "threads=100"], 100, rounds=3)
    for label, command in [("Cold cache", crashes.native(100)),
                           ("Cold cache, that C++", [program, "threads=100"])]:
        measure(bench, label, command, 100, rounds=3, cold=files_to_evict(command[0]))
    measure_tomcat(bench)
