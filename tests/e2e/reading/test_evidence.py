"""Causes that rest on a fault's access, on a loaded library or on a runtime's own finding."""

import json
import platform
import re
import subprocess

import pytest

from support.jdks import on_jdks
from support.paths import CRASHERS, ROOT
from support.runs import Runs, functions, java, show

SOURCES = ROOT / "tests/crashers/causes"
BUGS = CRASHERS / "causes_bugs"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it takes x86's faults")


def crash(directory, *command, **variables):
    return Runs(directory).run(command, env=variables)


def guest(directory, jdk, *bug, options=()):
    return crash(directory, *java(jdk, *options, "-cp", CRASHERS / "causes.jar", "Guests",
                                  CRASHERS / "libcauses_jni.so", *bug))


def x86_case(*values):
    return pytest.param(*values, marks=on_x86)


@pytest.mark.parametrize("bug, name, words", [
    ("null", "null_dereference", "8 bytes past null"),
    ("junk", "poisoned_pointer", "jemalloc's junk for freed memory"),
    ("perturbed", "poisoned_pointer", "one byte repeated"),
    x86_case("text", "wild_pointer", "overwritten with text"),
    x86_case("garbage", "wild_pointer", "0x1234c0de9876f010"),
    ("flipped", "bit_flip", "With bit 55 changed, it points into the stack"),
    ("constant", "read_only_memory", "credit"),
    x86_case("negative", "bad_index", "-2 in 32 bits"),
    x86_case("added", "bad_index", "-2 in 32 bits"),
    ("overrun", "buffer_overflow", "3 bytes past the end"),
    ("runaway", "buffer_overflow", "0 bytes past the end"),
    ("into_program", "buffer_overflow", "0 bytes past the end"),
    ("map_failed", "null_dereference", "a failed mmap"),
    ("before_null", "null_dereference", "just below null"),
    x86_case("misaligned", "misaligned_access", "multiple of 16"),
    ("jump", "wild_jump", "The caller is call"),
    ("data", "not_executable", "causes_bugs+0x"),
    x86_case("return", "buffer_overflow", "copy_name"),
    ("assert", "failed_check", "total == 0"),
    ("raise", "raised_signal", "no fault"),
    ("ended", "ended_thread", "time_ended_thread"),
    ("unloaded", "unloaded_library", "libcauses_plugin.so, which had been unloaded"),
    ("unmapped", None, ""),
    ("abort", None, ""),
])
def test_native_bugs(tmp_path, bug, name, words):
    report = crash(tmp_path, BUGS, bug, CRASHERS / "libcauses_plugin.so").report
    assert report.get("cause", {}).get("name") == name
    assert words in " ".join(map(str, report.get("cause", {}).values())).replace("\\'", "'")
    assert "heap corruption" not in report["title"]


@on_x86
def test_the_true_address_and_its_register(tmp_path):
    outcome = crash(tmp_path, BUGS, "junk")
    address = outcome.stdout.split()[1]
    assert "fault_address" not in outcome.report["signal_info"]
    assert outcome.report["signal_info"]["access"] == {
        "kind": "read", "address": address, "size": 4, "base_register": "rdi", "displacement": 8,
        "non_canonical": True}
    places = outcome.crashed["points_into"]
    assert "rdi" not in places
    assert places["rsp"] == {"kind": "stack", "tid": outcome.crashed["tid"]}
    assert places["rip"] == {"kind": "module", "path": str(BUGS),
                             "offset": outcome.crashed["frames"][0]["module_offset"]}
    text = show(outcome.report["path"])
    assert f"a read of 4 bytes at {address} (rdi + 0x8)" in text
    assert re.search(rf"rsp.* into the stack of thread {outcome.crashed['tid']}\n", text)


@on_x86
def test_an_address_does_not_give_away_a_secret(tmp_path):
    report = crash(tmp_path, BUGS, "text", DB_PASSWORD="invocation-9").report
    assert "rdi" not in report["threads"][0]["registers"]
    assert "6f697461636f76" not in str(report) + show(report["path"])


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="no lazy slots known")
def test_a_glibc_library_on_musl(tmp_path):
    source = SOURCES / "fortified.c"
    subprocess.check_call(["gcc", "-O2", "-D_FORTIFY_SOURCE=2", "-shared", "-fPIC", source, "-o",
                           tmp_path / "libcopy.so"])
    subprocess.check_call(["musl-gcc", "-DLOADER", source, "-o", tmp_path / "loader"])
    cause = crash(tmp_path, tmp_path / "loader", tmp_path / "libcopy.so").report["cause"]
    assert cause["name"] == "missing_symbol"
    assert cause["summary"].startswith("libcopy.so was built for glibc, and calls __memcpy_chk,")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_sanitizers_findings(tmp_path, compiler):
    program = tmp_path / "sanitized"
    subprocess.check_call([compiler, "-g", "-O1", "-fsanitize=address", SOURCES / "sanitized.c",
                           "-o", program])
    for function, arguments in [("read_freed", []), ("write_past_end", ["past"])]:
        outcome = crash(tmp_path / function, program, *arguments,
                        ASAN_OPTIONS="abort_on_error=1:symbolize=0")
        sort = re.search(r"ERROR: AddressSanitizer: (\S+)", outcome.stderr)[1]
        access, size = re.search(r"(\w+) of size (\d+)", outcome.stderr).groups()
        assert outcome.report["title"] == f"SIGABRT in {function}"
        assert outcome.report["cause"]["summary"] == (
            f"AddressSanitizer found: {size}-byte-{access.lower()}-{sort}.")


def test_a_check_of_glog(tmp_path):
    subprocess.check_call(["g++", "-g", SOURCES / "checked.cc", "-lglog", "-o", tmp_path / "app"])
    report = crash(tmp_path, tmp_path / "app").report
    assert report["signature"] == ["SIGABRT", "load_index", "main (app)"]
    assert report["cause"]["name"] == "failed_check"


@pytest.mark.parametrize("arguments, words", [([], "joined"), (["index"], "standard library")])
def test_checks_of_the_standard_library(tmp_path, arguments, words):
    subprocess.check_call(["g++", "-g", "-D_GLIBCXX_ASSERTIONS", "-pthread", SOURCES / "misused.cc",
                           "-o", tmp_path / "app"])
    cause = crash(tmp_path, tmp_path / "app", *arguments).report["cause"]
    assert cause["name"] == "failed_check" and words in cause["summary"]


@on_x86
def test_go_faults_and_panics(tmp_path):
    subprocess.check_call(["go", "build", "-o", tmp_path / "app", SOURCES / "panics.go"],
                          env={"PATH": "/usr/bin:/bin", "GOCACHE": str(tmp_path / "cache"),
                               "GO111MODULE": "off"})
    for bug, title, cause in [("panic", "SIGABRT in main.reject", "failed_check"),
                              ("nil", "SIGSEGV in main.follow", "null_dereference"),
                              ("cgo", "SIGSEGV in parse", "null_dereference")]:
        outcome = crash(tmp_path / bug, tmp_path / "app", bug, GOTRACEBACK="crash")
        assert (outcome.report["title"], outcome.report["cause"]["name"]) == (title, cause)
        if told := re.search(r"\[signal SIGSEGV.* pc=(\w+)", outcome.stderr):
            assert outcome.crashed["frames"][0]["address"] == told[1]
            assert functions(outcome.crashed)[1] in ("main.main", "enter")


@on_jdks()
@pytest.mark.parametrize("how, words", [("0", "libcauses_jni.so replaced"),
                                        ("1", "libcauses_jni.so replaced"), ("2", "removed")])
def test_a_library_takes_the_jvms_handler(tmp_path, jdk, how, words):
    cause = guest(tmp_path, jdk, "handler", how, options=["-Xint"]).report["cause"]
    assert cause["name"] == "replaced_handler"
    assert words in cause["summary"]


@pytest.mark.parametrize("bug", [("3",), ("0", "no null check")])
@on_jdks(since=17)
def test_a_handler_is_not_blamed_for_a_real_fault(tmp_path, jdk, bug):
    report = guest(tmp_path, jdk, "handler", *bug, options=["-Xint"]).report
    assert report["title"] == "SIGSEGV in Java_Guests_writeToNull"
    assert report["cause"]["name"] == "null_dereference"


@on_jdks()
@pytest.mark.parametrize("bug, options, name, words", [
    ("fatal", [], "failed_check", "ledger is corrupt"),
    ("reference", [], "jni_misuse", "jni_GetArrayLength"),
    ("sample", [], "profiler_crash", "AsyncGetCallTrace"),
    ("heap", [], "collector_crash", "heap: libcauses_jni.so."),
    ("heap", ["-XX:-UseSerialGC", "-XX:+UseG1GC"], "collector_crash", "heap: libcauses_jni.so."),
    ("none", [f"-agentpath:{CRASHERS}/libcauses_agent.so"], "agent_crash", "libcauses_agent.so"),
])
def test_a_jvms_guests_in_a_capture_and_in_its_log(tmp_path, jdk, bug, options, name, words):
    report = guest(tmp_path, jdk, bug, options=options).report
    assert report["cause"]["name"] == name
    assert words in str(report["cause"])
    assert "heap corruption" not in report["title"]
    if bug == "fatal":
        return
    logged = json.loads(show(tmp_path / f"hs_err_pid{report['pid']}.log", "--json"))
    assert logged["cause"]["name"] == name
    assert logged["signal_info"]["instruction"] == report["signal_info"]["instruction"]
    stack_pointer = {"x86_64": "rsp", "aarch64": "sp"}.get(platform.machine(), "r1")
    for each in (report, logged):
        assert each["threads"][0]["points_into"][stack_pointer]["kind"] == "stack"
