"""Each bad exit has one record. The oracle is what the program itself prints."""

import re
import signal
import subprocess

import pytest

from support.hangs import LAYOUTS, java_program, native_program, start_in
from support.jdks import DEBIAN_JDK, on_jdks
from support.runs import JVM_LOADINGS, functions, java, show
from support.waiting import wait_for


def run_java(site, jdk, *words, loading="run", options=()):
    return site.run(java_program(site, jdk, *words, options=options), loading)


def as_java_prints(exception):
    """The lines of printStackTrace, but for the frames that it leaves out."""
    lines = [exception["type"] + (f": {exception['message']}" if "message" in exception else "")]
    return lines + [f"{frame['function']}({frame['file']}:{frame['line']})"
                    for frame in exception["frames"]]


@on_jdks()
@pytest.mark.parametrize("loading", JVM_LOADINGS)
def test_an_uncaught_exception_has_its_causes_and_stacks(site, jdk, loading):
    options = ["-Dfile.encoding=UTF-8", "-Dstderr.encoding=UTF-8"]
    outcome = run_java(site, jdk, "Exits", "db-7", loading=loading, options=options)
    report = outcome.report
    assert (outcome.status, report["kind"], report["exit_code"]) == (1, "exit", 1)
    exception = report["exception"]
    printed = [re.sub(r'^(Exception in thread "main" |Caused by: |\tat )', "", line)
               for line in outcome.stderr.splitlines()]
    assert printed[:-1] == as_java_prints(exception) + as_java_prints(exception["cause"])[:-1]
    assert printed[-1] == "\t... 1 more"
    assert report["title"] == ("Uncaught java.lang.IllegalStateException, caused by "
                               "java.lang.IllegalArgumentException in Exits.connect")
    assert report["cause"]["name"] == "uncaught_exception" and not report.get("missing")
    assert str(jdk.major) in report["jvm"]["version"]
    text = show(report["path"])
    assert text.index("Caused by java.lang.IllegalArgumentException") < text.index("Likely cause")


@on_jdks()
@pytest.mark.parametrize("word, chain", [
    ("worded", [("Exits$Worded", "in its own words")]),
    ("wrapped", [("RuntimeException", "outer"), ("InvocationTargetException", None),
                 ("NoSuchFileException", "a")]),
    ("held", [("IllegalStateException", "held"), ("Exits$Worded", None)]),
    ("held-worded", [("Exits$Worded", None)])])
def test_an_exception_is_read_without_a_lock_that_the_jvm_would_not_take(site, jdk, word, chain):
    command = java_program(site, jdk, "Exits", word, options=["-Xcheck:jni"])
    alone = subprocess.run(command, capture_output=True, text=True, env=site.env)
    outcome = site.run(command)
    assert (outcome.status, outcome.stdout, outcome.stderr) == (1, alone.stdout, alone.stderr)
    exception = outcome.report["exception"]
    for kind, message in chain:
        assert exception["type"].endswith(kind) and exception.get("message") == message
        assert exception["frames"][0]["function"] == "Exits.main"
        exception = exception.get("cause")
    assert exception is None


def test_an_exception_keeps_its_group_when_the_handler_comes_too_late(site):
    sidecar = site.serve()
    command = [*site.wrapper("sidecar"), *java_program(site, DEBIAN_JDK, "Exits", "db")]
    site.launch(*command).wait(60)
    sidecar.send_signal(signal.SIGSTOP)
    site.launch(*command, EPITAPH_TIMEOUT_MS=1).wait(60)
    sidecar.send_signal(signal.SIGCONT)
    wait_for(lambda: len(site.report_files()) == 2, "both records")
    site.stop_sidecar()
    assert len({row["group"] for row in site.rows()}) == 1


def test_scripts_that_fail_at_one_place_in_their_shell_are_apart(site):
    for name in ("backup.sh", "start.sh"):
        (site.directory / name).write_text("exit 1\n")
        site.run(["bash", site.directory / name])
    start, backup = site.rows()
    assert (backup["service"], start["service"]) == ("backup.sh", "start.sh")
    assert backup["group"] != start["group"]


def test_a_program_with_gccs_sanitizer_starts_beside_a_sidecar(site, container):
    (site.directory / "main.c").write_text("int main(void) { return 0; }")
    subprocess.check_call(["gcc", "-fsanitize=address", "main.c"], cwd=site.directory)
    outcome = site.settled(start_in("host", site, container, [site.directory / "a.out"]))
    assert (outcome.status, outcome.stderr, outcome.reports) == (0, "", [])


def test_exceptions_group_by_type_and_site_and_are_masked(site):
    for word in ("db-1", "postgres://shop:hunter2secret@db/shop", "hostile"):
        run_java(site, DEBIAN_JDK, "Exits", word)
    assert not any("hunter2secret" in show(path, "--json") for path in site.report_files())
    hostile, *others = site.rows()
    assert hostile["title"] == "Uncaught Exits$Hostile in Exits.main"
    assert hostile["group"] != others[0]["group"] == others[1]["group"]


@on_jdks()
@pytest.mark.parametrize("words, status, title", [
    (["Exits", "exit"], 3, "Exit status 3 in Exits.giveUp"),
    (["Exits", "halt"], 4, "Exit status 4 in Exits.pullPlug"),
    (["Exits", "overflow"], 1, "Uncaught java.lang.StackOverflowError in Exits.recurse"),
    (["Exits", "handler"], 5, "Uncaught java.lang.IllegalStateException, .* in Exits.connect"),
    (["Exits", "outlive", "6"], 6, r"Exit status 6 in Exits.lambda\$outlive.*"),
    (["Exits", "heap"], 1, "Java OutOfMemoryError.*"),
    (["Exits$Broken"], 1, r"Uncaught java.lang.ExceptionInInitializerError, caused by "
                          r"java.lang.NumberFormatException in Exits\$Broken.<clinit>"),
], ids=lambda value: "-".join(value) if isinstance(value, list) else "")
def test_each_way_out_of_a_jvm_has_one_record(site, jdk, words, status, title):
    outcome = run_java(site, jdk, *words)
    assert outcome.status == status and re.fullmatch(title, outcome.report["title"])


@pytest.mark.parametrize("words", [["well"], ["outlive", "0"]])
def test_a_jvm_that_ends_with_zero_files_nothing(site, words):
    outcome = run_java(site, DEBIAN_JDK, "Exits", *words)
    assert (outcome.status, outcome.reports) == (0, [])


@on_jdks()
@pytest.mark.parametrize("words", [
    ["-XX:+UseNoSuchGC", "Exits"], ["--no-such-option", "Exits"], ["-Xmx1k", "Exits"],
    ["-cp", "nowhere", "Exits"], ["-jar", "no.jar"], ["-agentlib:nosuch", "Exits"]], ids=" ".join)
def test_a_jvm_that_refuses_to_start_gives_its_own_message(site, jdk, words):
    alone = subprocess.run(java(jdk, *words), capture_output=True, text=True, env=site.env)
    outcome = site.run(java(jdk, *words), env={"JAVA_TOOL_OPTIONS": "-Dpicked=up"})
    report = outcome.report
    assert outcome.status == alone.returncode == report["exit_code"]
    said = [line.strip() for line in (alone.stdout + alone.stderr).splitlines()
            if line and not re.search("occurred|Could not create the Java", line)]
    assert report["message"].splitlines() == said
    assert report["title"].startswith("JVM refused to start")
    assert report["cause"]["name"] == "jvm_start"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("step", ["exit", "_exit", "return"])
def test_a_native_exit_has_its_callers_stack(site, container, layout, step):
    outcome = site.settled(start_in(layout, site, container, native_program(site, step)))
    assert (outcome.status, outcome.report["kind"], outcome.report["exit_code"]) == (3, "exit", 3)
    if step == "return":
        assert outcome.report["title"] == "Exit status 3 in hangs_native"
    else:
        assert functions(outcome.crashed)[:2] == ["give_up", "main"]


def test_a_crash_in_an_exit_handler_is_the_only_record(site):
    outcome = site.run(native_program(site, "crash-at-exit", "exit"))
    assert (outcome.signal, outcome.report["kind"]) == (signal.SIGSEGV, "signal")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("script, kind, service", [
    ('"$@" Exits exit; status=$?; rm -f nothing; exit $status', "exit", "Exits"),
    ('"$@" Exits exit || exit 1', "exit", "Exits"),
    ('sh -c \'"$@" Exits exit; exit\' sh "$@"; exit', "exit", "Exits"),
    ('set -e; grep -q nothing /dev/null; "$@"', "exit", "bash"),
    ('grep -q nothing /dev/null; "$@" Exits well; exit', None, None),
], ids=["tidies", "changes", "nested", "helper-fails", "well"])
def test_a_start_script_adds_no_record(site, container, layout, script, kind, service):
    command = ["bash", "-c", script, "bash", *java_program(site, DEBIAN_JDK)]
    reports = site.settled(start_in(layout, site, container, command)).reports
    assert [(one["kind"], one["service"]) for one in reports] == ([(kind, service)] if kind else [])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_script_that_passes_on_a_kill_adds_no_record(site, container, layout):
    script = '"$@" <&0 & echo "pid $!"; wait $!; exit'
    command = ["bash", "-c", script, "bash", *java_program(site, DEBIAN_JDK, "Hangs")]
    process = start_in(layout, site, container, command)
    site.said(process, "ready")
    subprocess.check_call(["kill", "-KILL", site.said(process, "pid")])
    outcome = site.settled(process)
    assert (outcome.status, outcome.report["service"]) == (137, "Hangs")


def test_two_services_of_one_sidecar_both_have_records(site):
    site.serve()
    for _ in range(2):
        site.launch(*site.wrapper("sidecar"), *native_program(site, "exit")).wait(60)
    site.stop_sidecar()
    assert [report["exit_code"] for report in site.reports()] == [3, 3]


@pytest.mark.parametrize("where", ["run", "client", "sidecar"])
def test_a_setting_turns_exit_records_off(site, where):
    if where != "run":
        site.serve(*(["--exits", "off"] if where == "sidecar" else []))
    wrapper = [site.epitaph, "run", "--exits", "off"] if where == "run" else site.wrapper("sidecar")
    env = {"EPITAPH_EXITS": "off"} if where == "client" else {}
    outcome = site.settled(site.launch(*wrapper, *native_program(site, "exit"), **env))
    assert (outcome.status, outcome.reports) == (3, [])


def test_the_crash_loop_limit_applies(site):
    for _ in range(5):
        site.run(native_program(site, "exit"), env={"EPITAPH_LOOP_LIMIT": 2})
    assert sorted(report.get("suppressed", 0) for report in site.reports()) == [0, 0, 2]


def test_a_static_program_has_its_status_filed(site):
    outcome = site.run(["/sbin/ldconfig", "--no-such-option"])
    assert outcome.report["exit_code"] == outcome.status != 0


GO = """package main
// #include <stdlib.h>
import "C"
import "os"
type order struct{ total int }
//go:noinline
func total(of *order) int { return of.total }
func survive() { defer func() { recover() }(); total(nil) }
func main() {
    C.rand()
    survive()
    if len(os.Args) > 1 { total(nil) }
}
"""


def test_a_fault_that_go_turns_into_an_exit_is_in_the_record(site):
    (site.directory / "main.go").write_text(GO)
    subprocess.check_call(["go", "build", "-o", "orders", "main.go"], cwd=site.directory)
    assert site.run([site.directory / "orders"]).reports == []
    outcome = site.run([site.directory / "orders", "panic"])
    report = outcome.report
    assert (outcome.status, report["kind"], report["signal"]) == (2, "exit", "SIGSEGV")
    assert functions(outcome.crashed)[:2] == ["main.total", "main.main"]
    assert report["cause"]["name"] == "null_dereference"
