"""The cores in tests/fixtures/cores, which need no emulator."""

import pytest

from support.cores import stack
from support.paths import ROOT

FIXTURES = ROOT / "tests/fixtures/cores"
# Each frame's function, and what its line in program.c says.
FRAMES = [
    ("leaf", "*nowhere = 1;"), ("inlined", "leaf();"), ("fixed_frame", "inlined();"),
    ("growing_frame", "fixed_frame();"), ("_start", "growing_frame();")]


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64", "ppc64le", "ppc64"])
def test_the_first_fault_and_its_callers_are_found(cpu):
    report = stack(FIXTURES / f"{cpu}.core.zst", "--exe", FIXTURES / f"{cpu}.program")
    assert (report["host_info"]["arch"], report["signal"]) == (cpu, "SIGSEGV")
    assert int(report["signal_info"]["fault_address"], 16) == 0
    (thread,) = report["threads"]
    source = (FIXTURES / "program.c").read_text().splitlines()
    assert thread["end"] == "complete" and len(thread["frames"]) == len(FRAMES)
    for frame, (function, text) in zip(thread["frames"], FRAMES):
        assert frame["function"] == function and text in source[frame["line"] - 1]
