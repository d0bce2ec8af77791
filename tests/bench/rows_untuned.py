"""Native crashes with inputs that nothing was tuned to."""

import shutil
import subprocess
from pathlib import Path

from bench import crashes
from bench.rows_native import measure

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
