"""Every way that a JVM dies gives one report, and a healthy one is left alone."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
from signal import SIGABRT, SIGKILL, SIGQUIT, SIGSEGV, SIGTERM

import pytest

from support.jdks import DEBIAN_JDK, on_jdks
from support.paths import BUILD, CLIENT, CRASHERS
from support.runs import CHEAP_JVM, JVM_LOADINGS, functions, java, show
from support.waiting import wait_for

JAR = CRASHERS / "client.jar"
PATHS = [f"-Djava.class.path={JAR}:{BUILD}/lib/epitaph.jar", f"-Djava.library.path={CRASHERS}"]
# Preloading by hand takes the same route into the VM as `epitaph run` does.
on_routes = pytest.mark.parametrize("loading", ["agent", "run"])


def deaths(jdk, *words):
    options = [word for word in words if word.startswith("-")]
    return java(jdk, *PATHS, *options, "Deaths", *(word for word in words if word not in options))


def has(thread, name):
    return any(name in function for function in functions(thread))


def hs_err_of(outcome):
    if "hs_err" not in [attachment["name"] for attachment in outcome.report.get("attachments", [])]:
        return None
    return show(outcome.report["path"], "--attachment", "hs_err")


def assert_jni_crash(outcome):
    assert outcome.signal == SIGABRT
    assert (outcome.report["kind"], outcome.report["signal"]) == ("signal", "SIGSEGV")
    assert "dereference_null" in functions(outcome.crashed)[0]
    assert "SIGSEGV" in hs_err_of(outcome)


# The words, the exit status, the kind, a part of the message, a frame, and whether there is hs_err.
DEATHS = [
    ("null", -SIGABRT, "signal", None, "Deaths.main", True),
    ("thread_null", -SIGABRT, "signal", None, "dereference_null", True),
    ("vm_fatal", -SIGABRT, "internal_error", "JVM_GetCPFieldNameUTF: illegal constant",
     "JVM_GetCPFieldNameUTF", True),
    ("fill_heap -XX:+CrashOnOutOfMemoryError", -SIGABRT, "java_oom", "Java heap space",
     "Deaths.fillHeap", True),
    ("limit_memory fill_heap -Xms8m -Xint", 1, "native_oom", "Native memory allocation", "", True),
    ("aborts", -SIGABRT, "signal", None, "Deaths.play", False),
    ("double_free", -SIGABRT, "signal", "double free", "Deaths.play", False),
    ("throws", -SIGABRT, "signal", None, "Deaths.play", False),
    ("fatal_error", -SIGABRT, "internal_error", "the ledger is corrupt", "Deaths.play", False),
    ("fill_heap -XX:+ExitOnOutOfMemoryError", 3, "java_oom", "Java heap space", "Deaths.fillHeap",
     False),
    ("overflow", -SIGSEGV, "signal", None, "Deaths.main", False),
    ("thread_overflow", -SIGSEGV, "signal", None, "recurse", False),
]


@on_jdks()
@on_routes
@pytest.mark.parametrize("words, status, kind, message, frame, writes_hs_err", DEATHS,
                         ids=[death[0].replace(" ", "") for death in DEATHS])
def test_death(runs, jdk, loading, words, status, kind, message, frame, writes_hs_err):
    outcome = runs.run(deaths(jdk, *words.split()), loading)
    report = outcome.report
    assert (outcome.status, report["kind"]) == (status, kind)
    if message:
        assert message in report["message"] and message in outcome.stdout + outcome.stderr
    else:
        assert "message" not in report
    assert report.get("exception_type") == ("std::out_of_range" if words == "throws" else None)
    assert has(outcome.crashed, frame)
    assert "libepitaph" not in outcome.crashed["frames"][0]["module"]
    assert len(list(runs.directory.glob("hs_err_pid*.log"))) == writes_hs_err
    assert (hs_err_of(outcome) is not None) == writes_hs_err
    if writes_hs_err:
        assert "S Y S T E M" in hs_err_of(outcome)


@on_jdks(since=11)
def test_fatal_error_that_exits(runs, jdk):
    outcome = runs.run(deaths(jdk, "fatal_error", "-XX:-CreateCoredumpOnCrash"), "agent")
    assert (outcome.status, outcome.report["kind"]) == (1, "internal_error")
    assert outcome.report["message"] == "FATAL ERROR in native method: the ledger is corrupt"
    assert has(outcome.crashed, "Deaths.play")


@on_jdks(since=11)
def test_crash_that_exits(runs, jdk):
    outcome = runs.run(deaths(jdk, "null", "-XX:-CreateCoredumpOnCrash"), "agent")
    assert (outcome.status, outcome.report["process"]["exit_code"]) == (1, 1)
    assert hs_err_of(outcome)


@on_jdks()
def test_suppressed_error_message(runs, jdk):
    outcome = runs.run(deaths(jdk, "vm_fatal", "-XX:+SuppressFatalErrorMessage"), "agent")
    assert outcome.signal == SIGABRT
    assert has(outcome.crashed, "JVM_GetCPFieldNameUTF")


@on_jdks(since=17)
def test_error_file_on_stderr(runs, jdk):
    outcome = runs.run(deaths(jdk, "vm_fatal", "-XX:+ErrorFileToStderr"), "agent")
    assert "illegal constant" in outcome.report["message"]
    assert "S Y S T E M" in outcome.stderr


@on_jdks()
def test_error_file_in_its_second_place(runs, jdk):
    assert_jni_crash(runs.run(deaths(jdk, "null", "-XX:ErrorFile=/proc/none/hs_err"), "agent"))


def test_report_does_not_wait_for_hs_err(runs):
    """The VM stops to ask a question before it writes hs_err, and is killed."""
    process = runs.start(deaths(DEBIAN_JDK, "null", "-XX:+ShowMessageBoxOnError"), "agent")
    wait_for(lambda: "Do you want to debug" in process.out.read_text() + process.err.read_text(),
             "the VM's question")
    process.kill()
    outcome = runs.finish(process)
    assert outcome.report["signal"] == "SIGSEGV" and has(outcome.crashed, "Deaths.main")


@on_jdks()
@pytest.mark.parametrize("name", ["C1 CompilerThread", "VM Thread", "GC (task )?[Tt]hread#0"],
                         ids=["compiler", "vm", "gc"])
def test_crash_on_a_thread_of_the_vm(runs, jdk, name):
    process = runs.start(deaths(jdk, "wait", "-XX:-UseSerialGC", "-XX:+UseParallelGC"), "agent")
    runs.said(process, "ready")
    process.send_signal(SIGQUIT)
    listed = wait_for(lambda: re.search(name + r".* nid=(\w+) ", process.out.read_text()), name)
    tid = int(listed.groups()[-1], 0)
    assert ctypes.CDLL(None).tgkill(process.pid, tid, SIGSEGV) == 0
    process.wait(120)
    outcome = runs.finish(process)
    assert (outcome.signal, outcome.report["signal"]) == (SIGABRT, "SIGSEGV")
    assert outcome.crashed["tid"] == tid and hs_err_of(outcome)


@on_jdks()
@on_routes
def test_crash_during_start_up(runs, jdk, loading):
    outcome = runs.run(deaths(jdk, f"-agentpath:{CRASHERS}/libclient_jni.so"), loading)
    assert_jni_crash(outcome)
    assert has(outcome.crashed, "Agent_OnLoad")


@on_jdks()
@on_routes
def test_libjsig(runs, jdk, loading):
    env = {"LD_PRELOAD": next(jdk.home.rglob("libjsig.so"))}
    outcome = runs.run(deaths(jdk, "routine_fault", "null"), loading, env)
    assert outcome.stdout.startswith("recovered\n")
    assert_jni_crash(outcome)


@on_jdks()
@on_routes
def test_check_jni(runs, jdk, loading):
    process = runs.start(deaths(jdk, "-Xcheck:jni", "nap", "misuse_jni"), loading)
    outcome = runs.finish(process)
    assert "handler" not in outcome.stdout
    assert (outcome.signal, outcome.report["kind"]) == (SIGABRT, "internal_error")
    assert outcome.report["message"] in outcome.stdout


@on_jdks()
@on_routes
def test_on_error_still_runs(runs, jdk, loading):
    assert_jni_crash(runs.run(deaths(jdk, "null", "-XX:OnError=touch ran"), loading))
    assert (runs.directory / "ran").exists()


@on_jdks()
@pytest.mark.parametrize("loading", ["preload", "linked"], ids=["preload", "agent"])
def test_embedded_jvm(runs, jdk, loading):
    agent = [f"-agentpath:{CLIENT}"] if loading == "linked" else []
    libjvm = next(jdk.home.rglob("server/libjvm.so"))
    outcome = runs.run(
        [CRASHERS / "client_embedder", libjvm, "null", *CHEAP_JVM, *PATHS, *agent], loading)
    assert_jni_crash(outcome)
    assert has(outcome.crashed, "Deaths.main") and has(outcome.crashed, "run_vm")


@on_jdks()
def test_jvm_behind_a_shell_script(runs, jdk):
    command = shlex.join(map(str, deaths(jdk, "null")))
    outcome = runs.run(["bash", "-c", f"yes | head -1; (true); {command}; echo status $?"], "run")
    assert (outcome.status, outcome.stdout.splitlines()[-1]) == (0, "status 134")
    assert has(outcome.crashed, "Deaths.main") and hs_err_of(outcome)


@on_jdks()
def test_loading_into_a_running_jvm(runs, jdk):
    process = runs.start(deaths(jdk, "wait", "routine_fault", "null"), "linked")
    pid = runs.said(process, "ready")
    attach = [jdk.tool("jcmd"), pid, "JVMTI.agent_load", CLIENT] if jdk.major > 8 else java(
        jdk, "-cp", f"{JAR}:{jdk.home}/lib/tools.jar", "Attach", pid, CLIENT)
    subprocess.check_call(attach)
    assert_jni_crash(runs.finish(process))


def test_tool_options_and_agent_options_beside_a_preload(runs):
    env = {"JAVA_TOOL_OPTIONS": f"-agentpath:{CLIENT}=service=cart,colour=red,release=1.4"}
    outcome = runs.run(deaths(DEBIAN_JDK, "null"), "preload", env)
    assert_jni_crash(outcome)
    assert (outcome.report["service"], outcome.report["release"]) == ("cart", "1.4")
    assert "ignored the agent option colour=red" in outcome.stderr


@on_jdks()
@on_routes
def test_a_fault_in_compiled_code_names_the_inlined_method(runs, jdk, loading):
    outcome = runs.run(java(
        jdk, *PATHS, "-XX:TieredStopAtLevel=4", "-Xbatch",
        "-XX:CompileCommand=dontinline,Inlined::outer", "Inlined"), loading)
    ours = [frame for frame in outcome.crashed["frames"]
            if frame.get("function", "").startswith("Inlined.")]
    assert [frame["function"] for frame in ours[:2]] == ["Inlined.culprit", "Inlined.outer"]
    assert ours[0]["inlined"] and ours[1]["compiler"] == "c2"


@on_jdks()
@on_routes
def test_the_users_debug_non_safepoints_stands(runs, jdk, loading):
    outcome = runs.run(java(jdk, "-XX:+UnlockDiagnosticVMOptions", "-XX:-DebugNonSafepoints",
                            "-XX:+PrintFlagsFinal", "-version"), loading)
    assert re.search(r"DebugNonSafepoints +:?= false", outcome.stdout)


def test_two_copies_of_the_library_are_one_client(runs):
    copy = shutil.copy(CLIENT, runs.directory)
    outcome = runs.run(java(DEBIAN_JDK, *PATHS, f"-agentpath:{copy}", "UsesApi", "crash"), "run")
    assert_jni_crash(outcome)
    assert set(outcome.report["annotations"]) == {"tenant", "loader", "side"}
    assert "no handler" not in outcome.stderr


def test_a_jvm_finds_a_restarted_sidecar_before_it_is_killed(runs, sidecar):
    sidecar.start()
    process = runs.start(deaths(DEBIAN_JDK, "wait"), "agent", sidecar.env)
    runs.said(process, "ready")
    sidecar.stop(SIGKILL)
    sidecar.start()
    maps = f"/proc/{sidecar.process.pid}/maps"
    wait_for(lambda: "memfd:epitaph" in open(maps).read(), "the JVM to connect again")
    process.kill()
    assert runs.finish(process, reports=1).report["kind"] in ("killed", "vanished")


def test_ordinary_ends_as_a_sidecar_without_wait_statuses_sees_them(runs, sidecar, unshare):
    sidecar.start(*unshare)
    for words in [[], ["exit"], ["halt"], ["-Xmx1k"]]:
        runs.run(deaths(DEBIAN_JDK, *words), "agent", sidecar.env, reports=0)
    for number, status in [(SIGTERM, 143), (SIGKILL, -SIGKILL)]:
        process = runs.start(deaths(DEBIAN_JDK, "wait"), "agent", sidecar.env)
        runs.said(process, "ready")
        os.kill(process.pid, number)
        assert process.wait(60) == status
    *exits, kill = runs.finish(process, reports=4).reports
    assert [report["kind"] for report in exits] == ["exit"] * 3 and kill["pid"] == process.pid


@on_jdks()
@on_routes
def test_a_healthy_jvm_is_not_harmed(runs, jdk, loading):
    """C1 never stops checking for null by a fault."""
    nulls = 2_000_000 if (jdk, loading) == (DEBIAN_JDK, "agent") else 100_000
    command = java(jdk, *PATHS, "-XX:-StackTraceInThrowable", "-Xss256k",
                   "Healthy", nulls, 200, 200, 1000)
    outcome = runs.run(command, loading)
    assert (outcome.status, outcome.report["title"]) == (5, "Exit status 5 in Healthy.main")
    assert outcome.stdout == f"nulls {nulls}\noverflows 200\ntruncations 200\nthreads 1000\n"


@on_jdks()
@on_routes
def test_a_java_thread_leaves_no_stack_or_descriptor_behind(runs, jdk, loading):
    """Each thread takes over the alternate stack of the one before. Without compiler threads and
    cgroup files, the VM starts no thread and opens no file of its own meanwhile."""
    outcome = runs.run(
        java(jdk, *PATHS, "-Xint", "-XX:-UseContainerSupport", "Churn", 200), loading)
    assert outcome.stdout == "covered true\nstacks 1\ndescriptors 0\n"


@pytest.mark.parametrize("loading", JVM_LOADINGS)
def test_jna_crash_agrees_with_its_hs_err(runs, loading):
    command = java(DEBIAN_JDK, "-cp", f"{JAR}:/usr/share/java/jna.jar", "JnaCrash")
    outcome = runs.run(command, loading)
    assert (outcome.signal, outcome.report["signal"]) == (SIGABRT, "SIGSEGV")
    log = next(runs.directory.glob("hs_err_pid*.log")).read_text(errors="replace")
    frames = [frame for frame in outcome.crashed["frames"] if not frame["inlined"]]
    pc, tid = re.search(r"at pc=(\w+), pid=\d+, tid=(\d+)", log).groups()
    assert (int(frames[0]["address"], 16), outcome.crashed["tid"]) == (int(pc, 16), int(tid))
    top_module = re.search(r"Problematic frame:\n# C  \[(.*?)\+", log)[1]
    assert frames[0]["module"].endswith(top_module)

    # The VM's native walk stops at code without frame pointers, so its Java frames are the oracle.
    listed = log.split("Java frames:")[1].split("\n\n")[0]
    theirs = re.findall(r"^j  (\S+?)(\(\S*)\+(\d+)", listed, re.MULTILINE)
    ours = [(frame["function"], frame["signature"], str(frame.get("bci", 0)))
            for frame in frames if frame["kind"] == "interpreted"]
    assert ours == theirs and ours[-1][0] == "JnaCrash.main"
    kinds = [frame["kind"] for frame in frames]
    assert kinds.index("native") < kinds.index("interpreted") < kinds.index("vm")
    assert has(outcome.crashed, "ffi_call") and has(outcome.crashed, "JavaMain")

    threads = {thread["tid"]: thread for thread in outcome.report["threads"]}
    tids = re.findall(r"\bid=(\d+)", log.split("Java Threads:")[1])
    assert tids and {int(tid) for tid in tids} <= set(threads)
    assert all(thread["end"] == "complete" for thread in threads.values())
    assert sum(has(thread, "JnaCrash.idle") for thread in threads.values()) == 3


@on_jdks()
@on_routes
def test_java_api(runs, jdk, loading):
    outcome = runs.run(java(jdk, *PATHS, "UsesApi", "snapshot"), loading)
    report = outcome.report
    assert (outcome.status, outcome.stdout) == (0, "true true\n")
    assert (report["kind"], report["message"]) == ("snapshot", "asked")
    assert report["annotations"] == {"tenant": "café 😀", "loader": "other"}
    assert outcome.crashed["annotations"] == {"request": "42"}
    assert [(blob["name"], blob["text"]) for blob in report["blobs"]] == [("buffer", "late")]
    assert functions(outcome.crashed)[:3] == [
        "epitaph.Native.snapshot", "epitaph.Epitaph.snapshot", "UsesApi.main"]


@on_jdks()
def test_java_api_is_quiet_without_the_client(runs, jdk):
    outcome = runs.run([jdk.java, *CHEAP_JVM, *PATHS, "UsesApi", "snapshot"], "linked")
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "false false\n", "")


@on_routes
def test_a_jni_library_shares_the_client(runs, loading):
    outcome = runs.run(java(DEBIAN_JDK, *PATHS, "UsesApi", "crash"), loading)
    assert_jni_crash(outcome)
    assert set(outcome.report["annotations"]) == {"tenant", "loader", "side"}
    assert [crumb["text"] for crumb in outcome.report["breadcrumbs"]] == ["from Java", "from C"]
    assert {blob["name"]: blob["text"] for blob in outcome.report["blobs"]} == {
        "buffer": "late", "jni": "in the call"}


@on_jdks(since=21)
def test_scope_of_a_virtual_thread(runs, jdk):
    report = runs.run(java(jdk, *PATHS, "UsesApi", "virtual"), "agent").report
    ((key, value),) = report["annotations"].items()
    assert re.fullmatch(r"virtual-\d+/order", key) and value == "17"
