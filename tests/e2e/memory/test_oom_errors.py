"""A JVM's OutOfMemoryErrors, with no flag set. The oracle is the same JVM without the client."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK, on_jdks
from support.leaks import MIB, leaks
from support.runs import JVM_LOADINGS, functions

SMALL = ["-Xmx32m", "-XX:MaxMetaspaceSize=32m", "-XX:MaxDirectMemorySize=16m"]
SORTS = {"heap": ("Java heap space", "java_heap"), "classes": ("Metaspace", "metaspace"),
         "direct": ("Direct buffer memory", "direct_buffers")}


def printed(outcome):
    """Without the stack, which differs from run to run."""
    errors = [line for line in outcome.stderr.splitlines() if "OutOfMemoryError" in line]
    return outcome.status, outcome.stdout, bool(errors)


@on_jdks()
@pytest.mark.parametrize("leak", SORTS)
def test_an_error_that_ends_the_jvm(site, jdk, leak):
    command = leaks(site, jdk, leak, 10000, 0, options=[*SMALL, "-XX:+UseSerialGC"])
    alone = site.run(command, "linked")
    outcome = site.run(command, JVM_LOADINGS[(jdk.major + len(leak)) % len(JVM_LOADINGS)])
    assert printed(outcome) == printed(alone) == (1, "", True)
    words, part = SORTS[leak]
    report = outcome.report
    assert (report["kind"], report["cause"]["name"]) == ("java_oom", part)
    assert report["title"] == f"Java OutOfMemoryError in Leaks: {words}"
    assert outcome.crashed["name"] == "main" and "Leaks.leakOnce" in functions(outcome.crashed)
    assert report["memory"]["parts"][part] > 15 * MIB
    assert "may be a bystander" in report["cause"]["evidence"][-1]
    if leak == "heap":
        assert report["memory"]["classes"][0]["name"] == "Leaks$Order"


@on_jdks()
def test_the_collector_that_a_small_machine_gets(site, jdk):
    report = site.run(["taskset", "-c", min(os.sched_getaffinity(0)),
                       *leaks(site, jdk, "heap", 10000, 0, options=["-Xmx24m"])]).report
    assert report["jvm"]["collector"] == "Serial"
    assert report["memory"]["classes"][0]["name"] == "Leaks$Order"


@on_jdks()
def test_no_more_threads(site, jdk):
    options = ["-XX:+UseSerialGC", "-Xmx32m", "-Xss128m"]
    command = leaks(site, jdk, "threads", 10000, 0, options=options)
    outcome = site.run(["prlimit", f"--as={12 << 30}", *command], env={"MALLOC_ARENA_MAX": 1})
    assert (outcome.status, outcome.report["kind"]) == (1, "java_oom")
    assert outcome.report["title"].endswith(": unable to create native thread")
    assert 'threads are named "session-N"' in str(outcome.report["cause"]["evidence"])


@on_jdks()
@pytest.mark.parametrize("leak", ["heap", "direct"])
def test_a_jvm_that_limps_on_files_the_first(site, jdk, leak):
    outcome = site.run(leaks(site, jdk, "limp", leak, options=[*SMALL, "-XX:+UseSerialGC"]))
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "caught\n" * 5, "")
    assert outcome.report["kind"] == "java_oom"


def test_a_kill_after_an_error_has_its_own_record(site):
    command = leaks(site, DEBIAN_JDK, "limp", "heap", "wait", options=[*SMALL, "-XX:+UseSerialGC"])
    process = site.start(command)
    os.kill(site.ready(process), signal.SIGKILL)
    process.wait(60)
    assert [report["kind"] for report in site.finish(process).reports] == ["java_oom", "killed"]


@on_jdks()
def test_a_healthy_program_sees_nothing_and_files_nothing(site, jdk):
    command = leaks(site, jdk, "construct", "flag", options=["-Xcheck:jni"])
    alone = site.run(command, "linked")
    outcome = site.run(command)
    assert (outcome.status, outcome.stdout) == (0, alone.stdout)
    assert outcome.stdout.endswith("command of 0 characters\n")
    assert (outcome.stderr, outcome.reports) == ("", [])


@on_jdks()
@pytest.mark.parametrize("loading", JVM_LOADINGS)
def test_the_jvm_prints_its_flag_as_unset(site, jdk, loading):
    outcome = site.run([jdk.java, "-XX:+PrintFlagsFinal", "-version"], loading)
    assert re.search(r" OnOutOfMemoryError += +{product}", outcome.stdout)


@on_jdks(since=11)
def test_a_client_that_is_loaded_late_hears_of_it(site, jdk):
    command = leaks(site, jdk, "wait", "heap", 10000, 0, options=[*SMALL, "-XX:+UseSerialGC"])
    process = site.start(command, "linked")
    subprocess.run([jdk.tool("jcmd"), str(site.ready(process)), "JVMTI.agent_load", site.client],
                   check=True, capture_output=True)
    assert site.finish(process).report["kind"] == "java_oom"


@on_jdks()
@pytest.mark.parametrize("option, status", [
    ("-XX:+ExitOnOutOfMemoryError", 3), ("-XX:OnOutOfMemoryError=kill -9 %p", -9),
    ("-XX:OnOutOfMemoryError=true", 1)])
def test_the_users_own_option_works_and_adds_no_record(site, jdk, option, status):
    command = leaks(site, jdk, "heap", 10000, 0, options=[*SMALL, "-XX:+UseSerialGC", option])
    alone = site.run(command, "linked")
    outcome = site.run(command)
    assert outcome.status == alone.status == status
    assert outcome.stdout.splitlines()[:3] == alone.stdout.splitlines()[:3]
    assert outcome.report["kind"] == "java_oom"
    assert outcome.report["memory"]["classes"][0]["name"] == "Leaks$Order"


@on_jdks()
def test_a_heap_dump_is_named_and_not_advised(site, jdk):
    options = [*SMALL, "-XX:+UseSerialGC", "-XX:+HeapDumpOnOutOfMemoryError"]
    report = site.run(leaks(site, jdk, "heap", 10000, 0, options=options)).report
    (dump,) = site.directory.glob("*.hprof")
    assert Path(report["jvm"]["heap_dump"]) == dump
    assert report["cause"]["next_step"].startswith(f"Open the heap dump {dump} ")


@pytest.mark.parametrize("options", [["-XX:StartFlightRecording=filename=flight.jfr"],
                                     ["-XX:StartFlightRecording", "-XX:+CrashOnOutOfMemoryError"]])
def test_a_flight_recording_is_named(site, options):
    report = site.run(leaks(site, DEBIAN_JDK, "huge", options=["-Xmx64m", *options])).report
    assert (site.directory / report["jvm"]["flight_recording"]).stat().st_size > 0
    assert report["cause"]["summary"].startswith("One allocation was too large")
