"""Programs and runtimes with signal handlers of their own, set before or after the client's."""

import subprocess
import sys
from signal import SIGABRT, SIGSEGV

import pytest

from support.paths import CRASHERS
from support.runs import NATIVE_LOADINGS, functions

HANDLERS = CRASHERS / "client_handlers"
RUST = """
#[allow(unconditional_recursion)]
fn recurse(depth: u64) -> u64 { unsafe { std::ptr::read_volatile(&recurse(depth + 1)) + 1 } }
fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "main" => { recurse(0); }
        "thread" => { std::thread::spawn(|| recurse(0)).join().unwrap(); }
        _ => unsafe { (0x1230 as *mut u32).write_volatile(1) },
    }
}
"""


def assert_fault_at(outcome, address):
    assert outcome.report["signal"] == "SIGSEGV"
    assert int(outcome.report["signal_info"]["fault_address"], 16) == address


@pytest.mark.parametrize("situation, status", [
    ("earlier_reraises", -SIGSEGV), ("earlier_aborts", -SIGABRT), ("earlier_exits", 70),
    ("earlier_runs_once", -SIGSEGV)])
def test_earlier_handler_gives_up(runs, situation, status):
    outcome = runs.run([HANDLERS, situation], "linked")
    assert (outcome.status, outcome.stdout) == (status, "theirs\n")
    assert outcome.report["signal"] == "SIGSEGV"
    assert functions(outcome.crashed)[0] == "dereference_null"


def test_earlier_handler_can_unwind_through_ours(runs):
    assert "__libc_start_main" in runs.run([HANDLERS, "earlier_traces"], "linked").stdout


def test_earlier_handler_recovers(runs):
    outcome = runs.run([HANDLERS, "earlier_recovers"], "linked")
    assert (outcome.status, outcome.reports) == (0, [])


@pytest.mark.parametrize("situation", ["earlier_sees_abort", "earlier_jumps_then_aborts"])
def test_abort_with_an_earlier_handler(runs, situation):
    outcome = runs.run([HANDLERS, situation], "linked")
    assert (outcome.signal, outcome.report["signal"]) == (SIGABRT, "SIGABRT")


@pytest.mark.parametrize("situation, displaced", [
    ("later_chains", "0 11 11"), ("later_chains_reinstalled", "0 11 0"),
    ("later_reraises_reinstalled", "0 11 0")])
def test_later_handler(runs, situation, displaced):
    outcome = runs.run([HANDLERS, situation], "linked")
    assert outcome.stdout == f"displaced {displaced}\ntheirs\n"
    assert (outcome.signal, functions(outcome.crashed)[0]) == (SIGSEGV, "dereference_null")


@pytest.mark.parametrize("situation, number", [
    ("later_restores", SIGSEGV), ("later_restores_unblocked", SIGSEGV),
    ("later_reraises", SIGSEGV), ("later_resets", SIGSEGV), ("later_aborts", SIGABRT)])
def test_a_later_handler_that_gives_up_leaves_the_fault_as_it_was(runs, situation, number):
    outcome = runs.run([HANDLERS, situation], "linked")
    assert (outcome.signal, outcome.stdout) == (number, "theirs\n")
    assert_fault_at(outcome, 0x1230)
    assert functions(outcome.crashed)[0] == "dereference_null"


def test_a_later_handler_recovers(runs):
    outcome = runs.run([HANDLERS, "later_recovers"], "linked")
    assert (outcome.status, outcome.stdout, outcome.reports) == (0, "told of its own\n", [])


@pytest.mark.parametrize("loading", NATIVE_LOADINGS)
def test_pythons_faulthandler(runs, loading):
    source = "import ctypes; ctypes.c_int.from_address(0x1230).value"
    outcome = runs.run([sys.executable, "-X", "faulthandler", "-c", source], loading)
    assert outcome.signal == SIGSEGV
    assert outcome.stderr.count("Fatal Python error: Segmentation fault") == 1
    assert_fault_at(outcome, 0x1230)
    assert "_ctypes" in outcome.crashed["frames"][0]["module"]


def test_a_runtime_that_asks_first_still_sets_its_handler(runs):
    outcome = runs.run([HANDLERS, "overflows_like_rust"], "linked")
    assert (outcome.signal, outcome.stdout) == (SIGABRT, "theirs\n")
    assert outcome.report["signal_info"]["stack_overflow"]


@pytest.fixture(scope="module")
def rust_program(tmp_path_factory):
    program = tmp_path_factory.mktemp("rust") / "program"
    subprocess.run(["/usr/bin/rustc", "-", "-o", program], input=RUST, text=True, check=True)
    return program


@pytest.mark.parametrize("loading", NATIVE_LOADINGS)
@pytest.mark.parametrize("situation", ["main", "thread", "wild"])
def test_a_rust_program_ends_as_it_would_have(runs, rust_program, loading, situation):
    bare = runs.run([rust_program, situation], "linked")
    outcome = runs.run([rust_program, situation], loading)
    assert outcome.signal == bare.signal == (SIGSEGV if situation == "wild" else SIGABRT)
    if situation == "wild":
        assert_fault_at(outcome, 0x1230)
    else:
        assert "has overflowed its stack" in bare.stderr
        assert "has overflowed its stack" in outcome.stderr
        assert outcome.report["signal_info"]["stack_overflow"]
        assert any("recurse" in name for name in functions(outcome.crashed)[:2])
