"""Who freed the memory. The oracle is the culprit itself, which prints where it stands."""

import re
import subprocess
from pathlib import Path
from signal import SIGSEGV

import pytest

from support.cores import dump_core, stack
from support.jdks import DEBIAN_JDK, on_jdks
from support.paths import CLIENT, CRASHERS, EPITAPH, ROOT
from support.runs import JVM_LOADINGS, NATIVE_LOADINGS, functions, java, show

NATIVE = CRASHERS / "frees_native"
PLUGIN = CRASHERS / "libfrees_plugin.so"
JARS = Path("/usr/share/java")
CLASS_PATH = ":".join(map(str, [
    CRASHERS / "frees.jar", *JARS.glob("lucene-core-8*.jar"), JARS / "zstd-jni.jar"]))
ZSTD_LIBRARY = next(Path("/usr/lib").glob("*/libzstd-jni.so"), None)


def library(name):
    return next(Path("/usr/lib").glob(f"*/{name}"))


def said(outcome, word):
    return re.findall(rf"^{word} (.*)$", outcome.stdout, re.MULTILINE)


def check_native(outcome, function):
    freed = outcome.report["freed_by"]
    frame = freed["frames"][functions(freed).index(function)]
    assert (Path(frame["file"]).name, str(frame["line"])) == ("frees.c", *said(outcome, "line"))
    for tid in said(outcome, "tid"):
        assert (freed["tid"], freed["name"]) == (int(tid), "closer")
    return freed


def run_java(runs, jdk, *arguments, loading="run", **more):
    command = java(jdk, f"-DZstdNativePath={ZSTD_LIBRARY}", "-cp", CLASS_PATH, *arguments)
    return runs.run(command, loading, **more)


def check_java(outcome):
    """Each of the culprit's callers is in the report, in order and with its line."""
    freed = outcome.report["freed_by"]
    printed = re.findall(r"^at (.*)$", outcome.stdout.rpartition("missed")[2], re.MULTILINE)
    expected = [place for place in printed if not re.search(r":-\d", place)]
    found = [f"{frame['function']}:{frame['line']}" for frame in freed["frames"]
             if "line" in frame and not frame.get("hidden")]
    assert expected and found[-len(expected):] == expected, freed
    assert outcome.report["cause"]["name"] == "use_after_free"
    return freed


@pytest.mark.parametrize("scenario, call, function", [
    ("unmap", "munmap", "unmap"), ("free", "free", "release"), ("trimmed", "free", "release"),
    ("twice", "free", "release"), ("realloc", "realloc", "grow"), ("mremap", "mremap", "shrink"),
    ("by_name", "free", "release_by_name"),
    ("forked", "munmap", "unmap"), ("unmapped_twice", "munmap", "unmap"),
    ("handler", "munmap", "unmap"), ("narrow_storm", "munmap", "unmap"),
    ("after_crowd", "munmap", "unmap"), ("tail", "munmap", "unmap")])
def test_native(runs, scenario, call, function):
    outcome = runs.run([NATIVE, scenario])
    freed = check_native(outcome, function)
    assert (freed["call"], functions(freed)[0], freed["end"]) == (call, function, "complete")
    assert "path" not in freed
    assert outcome.report["cause"]["name"] == "use_after_free"


@pytest.mark.parametrize("loading", NATIVE_LOADINGS)
@pytest.mark.parametrize("scenario, function", [("file", "unmap_all"), ("part_of_file", "unmap")])
def test_the_file_is_named_and_leads_the_text(runs, loading, scenario, function):
    outcome = runs.run([NATIVE, scenario], loading)
    assert outcome.signal == SIGSEGV
    assert check_native(outcome, function)["path"] == str(runs.directory / "segment.idx")
    text = show(outcome.report["path"])
    assert re.fullmatch(
        r'Read by "frees_native" at use \(frees\.c:\d+\), .* after "closer" unmapped segment\.idx '
        rf'at {function} \(frees\.c:{said(outcome, "line")[0]}\)\.', text.splitlines()[1])
    assert re.search(rf'"closer" unmapped segment\.idx, .* earlier\n  C  {function}', text)


def test_a_program_that_a_script_starts(runs):
    check_native(runs.run(["sh", "-c", f"{NATIVE} free; exit 0"]), "release")


@pytest.mark.parametrize("scenario, function", [("file", "unmap_all"), ("free", "release")])
def test_on_musl(runs, scenario, function):
    program = runs.directory / "musl"
    source = ROOT / "tests/crashers/frees/frees.c"
    subprocess.check_call(["musl-gcc", "-g", "-w", source, "-o", program])
    check_native(runs.run([program, scenario]), function)


def test_a_core_gives_the_same_answer(runs):
    core = dump_core([EPITAPH, "run", NATIVE, "file"], runs.directory, env=runs.env)
    from_core, live = stack(core)["freed_by"], runs.reports()[0]["freed_by"]
    assert from_core["summary"].endswith(live["summary"].partition(",")[2])
    assert from_core["frames"] == live["frames"]


def test_a_sandbox_leaves_the_thread_and_the_time(runs):
    outcome = runs.run([NATIVE, "sandboxed"])
    freed = outcome.report["freed_by"]
    assert [str(freed["tid"])] == said(outcome, "tid") and "seccomp" in freed["no_stack"]
    assert abs(freed["time_us"] - outcome.report["time_us"]) < 300e6


def test_in_the_sidecar_layout(runs, sidecar, unshare):
    sidecar.start()
    command = [*unshare, "env", f"LD_PRELOAD={CLIENT}", NATIVE, "file"]
    outcome = runs.run(command, "linked", sidecar.env, reports=1)
    assert check_native(outcome, "unmap_all")["path"].endswith("/segment.idx")


@pytest.mark.parametrize("scenario, name", [
    ("plugin", "libfrees_plugin.so"), ("dependency", "libfrees_part.so")])
def test_an_unloaded_library(runs, scenario, name):
    freed = check_native(runs.run([NATIVE, scenario, PLUGIN]), "unload")
    notes = subprocess.check_output(["readelf", "--notes", CRASHERS / name], text=True)
    assert (freed["call"], freed["path"]) == ("dlclose", str(CRASHERS / name))
    assert f"Build ID: {freed['build_id']}\n" in notes and functions(freed)[0] == "unload"


@pytest.mark.parametrize("scenario", [
    ["wild"], ["protected"], ["unseen"], ["reservation"], ["ended_thread"], ["shared"],
    ["underrun"], ["still_open", PLUGIN]],
    ids=lambda words: words[0])
def test_nobody_is_blamed(runs, scenario):
    report = runs.run([NATIVE, *scenario]).report
    assert report["signal"] == "SIGSEGV" and "freed_by" not in report
    assert not [lack for lack in report["missing"] if "freed" in lack["what"]]


@pytest.mark.parametrize("scenario", ["overrun", "long_copy"])
def test_an_overrun_into_a_hole_is_not_a_use_after_free(runs, scenario):
    report = runs.run([NATIVE, scenario]).report
    assert "freed_by" not in report and report["cause"]["name"] == "buffer_overflow"


GO = """package main
// #include <sys/mman.h>
// static char* take() { return mmap(0, 1 << 16, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
// static int drop(char* p) { return munmap(p, 1 << 16) + 1; }
// static char peek(char* p) { return p[9000]; }
import "C"
func main() { p := C.take(); C.drop(p); println(C.peek(p)) }
"""


@pytest.mark.parametrize("traceback", ["single", "crash"])
def test_c_code_in_a_go_program(runs, traceback):
    (runs.directory / "main.go").write_text(GO)
    subprocess.check_call(["go", "build", "-o", "peek", "main.go"], cwd=runs.directory)
    report = runs.run([runs.directory / "peek"], env={"GOTRACEBACK": traceback}).report
    assert functions(report["freed_by"])[0] == "drop"


def test_an_address_that_was_mapped_again_has_only_its_last_free(runs):
    outcome = runs.run([NATIVE, "second_owner"])
    freed = outcome.report["freed_by"]
    assert (freed["tid"], functions(freed)[0]) == (outcome.report["pid"], "main")


@pytest.mark.parametrize("scenario, function", [
    ("deep", "unmap_deep_down"), ("coroutine", "unmap")])
def test_what_was_not_kept_of_a_stack_is_not_guessed(runs, scenario, function):
    freed = check_native(runs.run([NATIVE, scenario]), "unmap")
    names = functions(freed)
    assert function in names and "work" not in names
    if scenario == "deep":
        assert set(names[1:]) == {function} and len(names) > 10 and "top" in freed["end_detail"]


def test_a_storm_says_what_it_has_cost(tmp_path, runs):
    runs.run([NATIVE, "short_storm"])
    runs.run([NATIVE, "in_storm"])
    without_stack, in_storm, lost = runs.run([NATIVE, "wide_storm"]).reports
    assert without_stack["freed_by"]["frames"] == []
    assert "storm" in without_stack["freed_by"]["no_stack"]
    assert "No stack was kept: a storm" in show(without_stack["path"])
    # A thread that is slow enough gets a stack for every free.
    assert in_storm["freed_by"]["frames"] or "storm" in in_storm["freed_by"]["no_stack"]
    assert "freed_by" not in lost
    assert [lack for lack in lost["missing"] if "freed" in lack["what"] and "storm" in lack["why"]]


@pytest.mark.parametrize("loading", NATIVE_LOADINGS)
@pytest.mark.parametrize("allocator", [
    "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libc_malloc_debug.so.0"])
def test_beside_another_allocator(runs, allocator, loading):
    """`epitaph run` puts the client behind the allocator, and the other loading in front."""
    env = {"LD_PRELOAD": library(allocator), "MALLOC_CHECK_": 3}
    assert "path" in check_native(runs.run([NATIVE, "file"], loading, env), "unmap_all")


def test_a_block_that_jemalloc_unmaps(runs):
    env = {"LD_PRELOAD": library("libjemalloc.so.2"),
           "MALLOC_CONF": "retain:false,dirty_decay_ms:0"}
    check_native(runs.run([NATIVE, "huge"], env=env), "release")


@on_jdks()
@pytest.mark.parametrize("timing", ["race", "late"])
@pytest.mark.parametrize("program", ["lucene", "zstd"])
def test_real_races(runs, jdk, program, timing):
    outcome = run_java(runs, jdk, "Races", program, timing)
    freed = check_java(outcome)
    assert (outcome.crashed["name"], freed["name"]) == ("user", "closer-with-a-long-name")
    assert freed["end"] == "complete"
    method, line = said(outcome, "at")[0].split(":")
    assert freed["summary"].endswith(f" at {method} (Races.java:{line}).")
    assert timing == "race" or freed["before_fault_us"] >= 900_000
    if program == "lucene":
        assert freed["path"] == str(runs.directory / "index/segment.idx")
        assert "org.apache.lucene.store.ByteBufferIndexInput.close" in functions(freed)
    else:
        assert "ZSTD_freeCDict" in functions(freed)


@on_jdks()
def test_compiled_frames(runs, jdk):
    options = ["-XX:TieredStopAtLevel=4", "-XX:-TieredCompilation", "-Xbatch",
               "-XX:CompileCommand=exclude,Frees::culprit"]
    freed = check_java(run_java(runs, jdk, *options, "Frees", "compiled"))
    assert freed["frames"][functions(freed).index("Frees.release")]["compiler"] == "c2"


@pytest.mark.parametrize("loading", JVM_LOADINGS)
@pytest.mark.parametrize("how, call", [
    ("unsafe", "free"), ("direct", "free"), ("mapped", "munmap")])
def test_each_loading_of_a_jvm(runs, loading, how, call):
    assert check_java(run_java(runs, DEBIAN_JDK, "Frees", how, loading=loading))["call"] == call


@pytest.mark.parametrize("loading", ["run", "agent"])
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_jvm_with_another_allocator(runs, allocator, loading):
    check_java(run_java(runs, DEBIAN_JDK, "Frees", "mapped", loading=loading,
                        env={"LD_PRELOAD": library(allocator)}))


def test_a_jni_library_under_the_agent(runs):
    check_java(run_java(runs, DEBIAN_JDK, "Races", "zstd", "race", loading="agent"))


def test_a_cleaner_after_a_collection(runs):
    freed = run_java(runs, DEBIAN_JDK, "Frees", "collected").report["freed_by"]
    assert freed["name"] == "Reference Handler" and freed["path"].endswith("/segment.idx")
    assert "jdk.internal.ref.Cleaner.clean" in functions(freed)


@on_jdks(since=21)
def test_an_arena(runs, jdk):
    check_java(run_java(runs, jdk, "Frees", "arena"))


@on_jdks(since=21)
def test_a_virtual_thread(runs, jdk):
    outcome = run_java(runs, jdk, "Frees", "virtual")
    frames = outcome.report["freed_by"]["frames"]
    assert said(outcome, "at")[0] in [f"{one.get('function')}:{one.get('line')}" for one in frames]
