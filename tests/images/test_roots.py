"""Real crashes under the archive's handler, which reach a server by name and over TLS."""

import signal

import pytest

from support.cores import MIXED
from support.runs import functions

CRASH = "epitaph run /victim write_to_null"
PRELOAD = "LD_PRELOAD=/opt/epitaph/lib/libepitaph.so"
JAVA = " ".join(["/jdk/bin/java", *MIXED[:-2], "/stacks.jar", "Mixed", "/libmixed.so"])
WHOLE = {
    "glibc": f"glibc {CRASH}",
    "musl": f"musl {CRASH}",
    "short_name": f"musl EPITAPH_SERVER=crashes:{{port}} {CRASH}",
    "libc_resolver": f"glibc GRPC_DNS_RESOLVER=native {CRASH}",
    "glibc_preloaded": f"glibc {PRELOAD} /victim write_to_null",
    "musl_preloaded": f"musl {PRELOAD} /victim write_to_null",
}
HEARTBEATS = {f"{root}_heartbeat": f"{root} EPITAPH_HEARTBEAT_SECONDS=3 epitaph run /nap"
              for root in ("glibc", "musl", "no_libc")}
CASES = WHOLE | HEARTBEATS | {
    "jvm": f"jvm epitaph run {JAVA}",
    "linked": "no_libc epitaph run /linked",
    "static": f"no_libc {CRASH}",
    "no_libdl": f"no_libdl {CRASH}",
    "script": "no_libdl epitaph run /script",
    "no_libdl_preloaded": f"no_libdl {PRELOAD} /victim write_to_null",
    "check": "scratch EPITAPH_SERVER=in-hosts:{port} EPITAPH_TLS_CA=/ca.pem epitaph check",
    "nothing_trusted": "scratch EPITAPH_SERVER=in-hosts:{port} epitaph check",
}
# The last system call that each of these versions of Linux has on x86-64.
KERNELS = {"linux_3_17": 321, "linux_4_14": 332, "linux_4_18": 334, "linux_5_4": 435}
HOST_CASES = {name: f"glibc LAST_SYSTEM_CALL={last} {CRASH}" for name, last in KERNELS.items()}
TO_MAIN = ["inlined_call", "inner", "outer", "main"]


def case_of(cases, name):
    if name not in cases:
        pytest.skip("this machine has no such case")
    return cases[name]


def report_of(case, died_of=signal.SIGSEGV):
    assert (case.status, len(case.reports)) == (128 + died_of, 1), case.output
    return case.reports[0]


@pytest.mark.parametrize("name", [*WHOLE, *KERNELS])
def test_a_crash_arrives_with_its_stacks(cases, name):
    case = case_of(cases, name)
    report = report_of(case)
    assert not report.get("missing") and case.output == ""
    crashed, *workers = report["threads"]
    assert functions(crashed)[:5] == ["write_to_null", *TO_MAIN]
    assert len(workers) == 2 and all("worker" in functions(worker) for worker in workers)


@pytest.mark.parametrize("name", HEARTBEATS)
def test_heartbeats_arrive(cases, name):
    assert (cases[name].status, cases[name].reports) == (0, [])
    assert cases[name].process_hours * 3600 > 2


def test_a_jvm_on_the_oldest_glibc_has_its_java_stack(cases):
    report = report_of(case_of(cases, "jvm"), signal.SIGABRT)
    names = functions(report["threads"][0])
    assert names[0] == "mixed_fault" and {"Mixed.crash", "Mixed.main"} <= set(names)
    assert not report.get("missing")
    assert [attachment["name"] for attachment in report["attachments"]] == ["hs_err"]


def test_a_static_program_that_links_the_client_needs_no_libc(cases):
    report = report_of(cases["linked"])
    assert functions(report["threads"][0])[0] == "main" and cases["linked"].output == ""
    assert report["annotations"] == {"tenant": "acme"}


@pytest.mark.parametrize("name, said", [
    ("static", "/victim is static and loads no client"),
    ("no_libdl", "/victim cannot load the client"),
    ("script", "/victim cannot load the client")])
def test_a_program_that_cannot_have_the_client_runs_and_is_recorded(cases, name, said):
    report = report_of(cases[name])
    assert report["signal"] == "SIGSEGV" and not report.get("threads")
    assert cases[name].output.startswith(f"epitaph: {said}")


def test_that_program_would_not_have_started_with_the_client(cases):
    assert cases["no_libdl_preloaded"].status == 127
    assert "libdl.so.2" in cases["no_libdl_preloaded"].output
    assert "libdl.so.2" in cases["no_libdl"].output


def test_check_passes_in_an_empty_root(cases):
    check = cases["check"]
    assert (check.status, len(check.reports)) == (0, 1), check.output


def test_nothing_is_sent_where_no_certificate_is_trusted(cases):
    check = cases["nothing_trusted"]
    assert check.status == 1 and "FAILED  server" in check.output
    assert "this system has no CA certificates" in check.output
