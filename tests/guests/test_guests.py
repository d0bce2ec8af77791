"""The real handoff, with ptrace, on aarch64 and ppc64le. Yama's ptrace_scope is 1 throughout."""

import json
import signal

import pytest

from support.cores import MIXED, functions
from support.oracles import hs_err_java_frames
from support.runs import show

CLIENT = "/epitaph/lib/libepitaph.so"
JAVA = " ".join([*MIXED[:-2], "/stacks.jar", "Mixed", "/libmixed.so"])
STACK = "mkfifo ready; /victim {} >ready & read word <ready; epitaph stack --json $!; kill $!"
CASES = {
    "run": "root epitaph run /victim write_to_null",
    "run_as_user": "user epitaph run /victim write_to_null",
    "preload_as_user": f"user LD_PRELOAD={CLIENT} /victim write_to_null",
    "abort": "user epitaph run /victim free_twice",
    "overflow": "user ulimit -s 512; epitaph run /victim deep -1",
    "snapshot": "user /snapshot",
    "jvm": f"user epitaph run java {JAVA}",
    "oom": "root echo $$ >/sys/fs/cgroup/small/cgroup.procs; epitaph run tail /dev/zero",
    "signal_frame": "root " + STACK.format("fault_and_park"),
    "clock": "root " + STACK.format("read_the_clock"),
    "refused": "user " + STACK.format("park_ready"),
}
TO_MAIN = ["inlined_call", "inner", "outer", "main"]


def report_of(case, died_of=None):
    output = (case / "output").read_text()
    assert int((case / "status").read_text()) == (128 + died_of if died_of else 0), output
    (path,) = case.glob("spool/*.report")
    report = json.loads(show(path, "--json"))
    assert not report.get("missing") and {one["end"] for one in report["threads"]} == {"complete"}
    return report


def own_functions(thread):
    return [one["function"] for one in thread["frames"] if one.get("module") == "victim"]


@pytest.mark.parametrize("case", ["run", "run_as_user", "preload_as_user"])
def test_a_native_crash_has_every_thread(guest, case):
    report = report_of(guest / case, signal.SIGSEGV)
    crashed, *workers = report["threads"]
    assert guest.name.startswith(report["host_info"]["arch"])
    assert functions(crashed)[:5] == ["write_to_null", *TO_MAIN]
    assert [own_functions(one) for one in workers] == [["park", *TO_MAIN[:3], "worker"]] * 2


def test_an_abort_has_libcs_message(guest):
    report = report_of(guest / "abort", signal.SIGABRT)
    assert "double free" in report["message"]
    assert own_functions(report["threads"][0])[:5] == ["free_twice", *TO_MAIN]


def test_a_stack_overflow_is_labelled(guest):
    report = report_of(guest / "overflow", signal.SIGSEGV)
    assert report["signal_info"]["stack_overflow"] and "main" in functions(report["threads"][0])


def test_a_snapshots_first_frame_is_its_caller(guest):
    assert functions(report_of(guest / "snapshot")["threads"][0])[:2] == ["watchdog", "main"]


def test_a_jvm_crash_agrees_with_its_hs_err(guest):
    report = report_of(guest / "jvm", signal.SIGABRT)
    names = functions(report["threads"][0])
    assert names[:7] == [
        "mixed_fault", "Java_Mixed_crash", "Mixed.crash", "Mixed.inlined", "Mixed.compiled",
        "Mixed.interpreted", "Mixed.main"]
    logged = hs_err_java_frames(next((guest / "jvm").glob("hs_err*")))
    assert [name for _, name in logged] == [names[2], *names[4:7]]
    assert [one["name"] for one in report["attachments"]] == ["hs_err"]
    assert any("Mixed$Sleeper.run" in functions(one) for one in report["threads"])


@pytest.mark.parametrize("case, innermost", [
    ("signal_frame", ["parking_handler", "write_to_null", "fault_and_park"]),
    ("clock", ["read_the_clock"]),
])
def test_a_live_stack_passes_the_kernels_own_code(guest, case, innermost):
    thread = json.loads((guest / case / "output").read_text().splitlines()[0])["threads"][0]
    assert " ".join([*innermost, *TO_MAIN]) in " ".join(own_functions(thread))
    assert thread["end"] == "complete"


def test_an_out_of_memory_kill_under_cgroup_v2(guest):
    assert int((guest / "oom/status").read_text()) == 128 + signal.SIGKILL
    (path,) = guest.glob("oom/spool/*.report")
    report = json.loads(show(path, "--json"))
    memory = report["memory"]
    assert (report["kind"], memory["cgroup_oom_kills"]) == ("oom_killed", 1)
    assert memory["cgroup_limit_bytes"] == 64 << 20
    assert memory["cgroup_peak_bytes"] >= 60 << 20


def test_yama_refuses_a_stranger_and_the_message_says_so(guest):
    assert "kernel.yama.ptrace_scope" in (guest / "refused/output").read_text()
