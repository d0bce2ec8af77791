"""Native crashes with inputs that nothing was tuned to."""

import shutil

from bench import crashes
from bench.rows_native import measure

LIBRARIES = 300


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
