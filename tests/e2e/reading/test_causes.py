"""The likely cause of real crashes."""

import json
import platform
import re

import pytest

from support.demo_crashes import DemoCrashes
from support.jdks import DEBIAN_JDK, on_jdks
from support.paths import CRASHERS
from support.runs import Runs, java, show

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 traps on this")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return DemoCrashes(tmp_path_factory.mktemp("demo"))


@pytest.mark.parametrize("program, bug, name, words", [
    ("ledger", "unknown-account", "null_dereference", "8 bytes past null"),
    ("ledger", "closed-twice", "uncaught_exception", "std::out_of_range"),
    ("ledger", "own-parent", "stack_overflow", "ledger::Book::roll_up"),
    ("checkout", "null-coupon", "null_dereference", "Checkout.couponLength"),
    ("checkout", "truncated-index", "truncated_file", "/prices.idx was truncated"),
    ("checkout", "bad-free", "heap_corruption", "Checkout.releaseReceipt"),
    ("checkout", "cart-leak", "java_heap", "64.0 MiB"),
])
def test_the_demos_bugs(demo, program, bug, name, words):
    cause = demo.crash(program, bug)["cause"]
    assert cause["name"] == name
    assert words in str(cause)


@on_jdks()
def test_unsafe_access_to_freed_memory(demo, jdk):
    report = demo.crash("checkout", "evicted-entry", jdk=jdk)
    cause = report["cause"]
    assert cause["name"] == "use_after_free"
    assert "the same thread freed a block of 256.0 MiB at Checkout.readEvictedEntry" in str(cause)
    log = next(demo.directory.rglob(f"hs_err_pid{report['pid']}.log"))
    logged = json.loads(show(log, "--json"))
    assert logged["cause"]["name"] == "unsafe_access"
    assert "Checkout.readEvictedEntry" in logged["cause"]["evidence"][1]


@pytest.mark.parametrize("fault, name", [
    ("call", "null_call"), ("smash", "buffer_overflow"), ("trap", "deliberate_trap"),
    pytest.param("divide", "division", marks=on_x86),
    pytest.param("instruction", "unsupported_instruction", marks=on_x86),
])
def test_native_faults(tmp_path, fault, name):
    report = Runs(tmp_path).run([CRASHERS / "reading_faults", fault]).report
    assert report.get("cause", {}).get("name") == name


def test_the_exclude_flag_ends_a_jit_crash(tmp_path):
    # C2 gives up on a method past the node limit, and the JVM is told to treat that as fatal.
    failing = ["-XX:TieredStopAtLevel=4", "-XX:-TieredCompilation", "-Xcomp",
               "-XX:CompileCommand=compileonly,Branches::sum", "-XX:+UnlockDiagnosticVMOptions",
               "-XX:+AbortVMOnCompilationFailure", "-XX:MaxNodeLimit=1000",
               "-XX:NodeLimitFudgeFactor=400"]
    program = ["-cp", CRASHERS / "reading.jar", "Branches"]
    cause = Runs(tmp_path / "a").run(java(DEBIAN_JDK, *failing, *program)).report["cause"]
    assert cause["name"] == "jit_crash"
    flag = re.search(r"-XX:\S+", cause["next_step"])[0]
    assert flag == "-XX:CompileCommand=exclude,Branches::sum"
    cured = Runs(tmp_path / "b").run(java(DEBIAN_JDK, *failing, flag, *program))
    assert (cured.status, cured.reports) == (0, [])
