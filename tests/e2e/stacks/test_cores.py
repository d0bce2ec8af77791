"""`epitaph stack CORE` on this CPU."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support.cores import MIXED, dump_core, functions, run_stack, stack
from support.jdks import on_jdks
from support.oracles import addresses, eu_stack, gdb, hs_err_java_frames, wait_for_states
from support.paths import CRASHCTL, CRASHERS, EPITAPH

VICTIM = CRASHERS / "stacks_victim"
FAULT = ["write_to_null", "inlined_call", "inner", "outer", "main"]


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    return dump_core(
        [VICTIM, "write_to_null", "--password=canary-1", "x" * 200],
        tmp_path_factory.mktemp("core"), env={"API_TOKEN": "canary-2"})


@pytest.fixture
def moved(tmp_path):
    """A core whose program and library have since gone from the directory `old`."""
    old = tmp_path / "old"
    old.mkdir()
    program = shutil.copy(VICTIM, old / "program")
    library = shutil.copy(CRASHERS / "libstacks_library.so", old / "library.so")
    made = dump_core([program, "fault_in_library", library], tmp_path)
    program.unlink()
    library.unlink()
    return made, program, library


def lacks(report):
    return " ".join(f"{entry['what']}: {entry['why']}" for entry in report.get("missing", []))


def test_a_kernel_core_gives_the_crash_and_every_thread(core):
    report = stack(core)
    assert (report["kind"], report["signal"]) == ("signal", "SIGSEGV")
    assert report["signal_info"]["code_name"] == "SEGV_MAPERR"
    assert int(report["signal_info"]["fault_address"], 16) == 0
    assert report["signal_info"]["instruction"].startswith("mov")
    assert report["threads"][0]["crashed"] and functions(report["threads"][0])[:5] == FAULT
    assert addresses(report) == eu_stack("--core", core, "-e", VICTIM)
    assert report["process"]["arguments"][3] == "x" * 200
    assert "canary" not in str(report) and not lacks(report)


@pytest.mark.parametrize("program", ["stacks_victim_lld", "stacks_victim_static"])
@pytest.mark.parametrize("coredump_filter", [0x33, 0x23])
def test_other_linkers_and_cores_without_elf_headers(tmp_path, program, coredump_filter):
    report = stack(dump_core([CRASHERS / program, "write_to_null"], tmp_path, coredump_filter))
    assert functions(report["threads"][0])[:5] == FAULT
    assert [thread["end"] for thread in report["threads"]] == ["complete"] * 3
    assert ("no build ids" in lacks(report)) == (coredump_filter == 0x23)


def test_a_core_from_gdb_gives_the_same_stacks_as_the_live_process(start, tmp_path):
    process = start("park_in_library", CRASHERS / "libstacks_library.so")
    wait_for_states(process.pid, "S")
    live = stack(process.pid)
    gdb(f"generate-core-file {tmp_path}/core", target=["-p", str(process.pid)])
    dumped = stack(tmp_path / "core")
    assert dumped["kind"] == "snapshot" and not lacks(dumped)
    for key in ("pid", "modules"):
        assert dumped[key] == live[key]
    assert dumped["process"]["arguments"] == live["process"]["arguments"]
    assert [one["frames"] for one in dumped["threads"]] == [
        one["frames"] for one in live["threads"]]


def test_a_fault_that_a_handler_turned_into_an_abort_starts_at_the_fault(tmp_path):
    report = stack(dump_core([VICTIM, "fault_and_abort"], tmp_path))
    assert report["signal"] == "SIGSEGV"
    assert functions(report["threads"][0])[:2] == ["write_to_null", "fault_and_abort"]


def test_an_abort_has_libcs_message(tmp_path):
    report = stack(dump_core([VICTIM, "free_twice"], tmp_path))
    assert report["signal"] == "SIGABRT" and "double free" in report["message"]
    assert report["signal_info"]["sender_pid"] == report["pid"]
    assert "free_twice" in functions(report["threads"][0])


def test_a_stack_overflow_is_labelled_and_nothing_else_is(tmp_path, core):
    report = stack(dump_core(["sh", "-c", 'ulimit -s 2048; exec "$0" deep -1', VICTIM], tmp_path))
    assert report["signal_info"]["stack_overflow"]
    assert "main" in functions(report["threads"][0])
    assert not stack(core)["signal_info"].get("stack_overflow")


@on_jdks()
def test_a_jvm_core_starts_at_the_fault_and_agrees_with_hs_err(jdk, tmp_path):
    made = dump_core([jdk.java, *MIXED, CRASHERS / "libstacks_mixed.so"], tmp_path)
    report = stack(made)
    made.unlink()
    crashed = report["threads"][0]
    assert report["signal"] == "SIGSEGV" and crashed["name"] == "main"
    assert functions(crashed)[:7] == [
        "mixed_fault", "Java_Mixed_crash", "Mixed.crash", "Mixed.inlined", "Mixed.compiled",
        "Mixed.interpreted", "Mixed.main"]
    letters = {"interpreted": "j", "compiled": "J"}
    assert hs_err_java_frames(next(tmp_path.glob("hs_err*"))) == [
        (letters[frame["kind"]], frame["function"]) for frame in crashed["frames"]
        if frame["kind"] in letters and not frame["inlined"]]
    sleeper = next(one for one in report["threads"] if one.get("name", "").startswith("a sleeper"))
    assert "Mixed$Sleeper.run" in functions(sleeper)
    assert {thread["end"] for thread in report["threads"]} == {"complete"}


@pytest.mark.parametrize("command", [
    'cat "$1" | "$0" stack - --json',
    '"$0" stack - --json < "$1"',
    'zstd -q "$1" -o packed && "$0" stack packed --json',
    'zstd -qc "$1" | "$0" stack - --json',
    '"$0" stack <(cat "$1") --json',
])
def test_a_pipe_or_zstd_gives_the_same_threads(core, tmp_path, command):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    output = subprocess.check_output(
        ["bash", "-c", command, EPITAPH, core], cwd=tmp_path, env={**os.environ, "TMPDIR": scratch})
    assert json.loads(output)["threads"] == stack(core)["threads"]
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("piped", [False, True])
def test_memory_use_does_not_follow_the_cores_size(tmp_path, piped):
    made = dump_core([VICTIM, "fill_memory", "200"], tmp_path)
    command = 'cat "$1" | "$0" stack -' if piped else '"$0" stack "$1"'
    limited = f"ulimit -d 50000; {command}"
    assert b"fill_memory" in subprocess.check_output(["sh", "-c", limited, EPITAPH, made])
    made.unlink()


@pytest.mark.parametrize("packed", [False, True])
def test_a_truncated_core_gives_what_is_there(core, tmp_path, packed):
    whole = stack(core)
    data = core.read_bytes()[:-200_000]  # the main thread's stack comes last
    if packed:
        data = subprocess.check_output(["zstd", "-qc"], input=data)[:-4]
    (tmp_path / "cut").write_bytes(data)
    report = stack(tmp_path / "cut")
    assert "the core is truncated" in lacks(report)
    assert functions(report["threads"][0]) == ["write_to_null"]
    assert report["threads"][0]["end"] == "unreadable_memory"
    assert report["threads"][1:] == whole["threads"][1:]


def test_binaries_that_moved_are_named_and_found_by_exe_and_sysroot(moved, tmp_path):
    made, program, library = moved
    report = stack(made)
    assert re.search(f"{program}: the file .build id .* was not found; --exe", lacks(report))
    assert re.search(f"{library}: the file .build id .* was not found; --sysroot", lacks(report))

    root = tmp_path / "root"
    (root / library.parent.relative_to("/")).mkdir(parents=True)
    (root / "real").mkdir()
    shutil.copy(CRASHERS / "libstacks_library.so", root / "real/one.so")
    (root / library.relative_to("/")).symlink_to("/real/one.so")
    report = stack(made, "--exe", VICTIM, "--sysroot", root)
    assert functions(report["threads"][0])[:2] == ["write_to_null", "library_private"]
    assert "main" in functions(report["threads"][0]) and not lacks(report)


def test_a_binary_is_found_by_its_build_id(moved, tmp_path):
    made, program, _ = moved
    wanted = next(one for one in stack(made)["modules"] if one["path"] == str(program))["build_id"]
    directory = tmp_path / "root/usr/lib/.build-id" / wanted[:2]
    directory.mkdir(parents=True)
    shutil.copy(VICTIM, directory / wanted[2:])
    assert functions(stack(made, "--sysroot", tmp_path / "root")["threads"][0])[0] == FAULT[0]


def test_a_binary_with_another_build_id_is_refused_by_name(moved):
    made, _, library = moved
    shutil.copy(CRASHERS / "libstacks_library_other.so", library)
    report = stack(made, "--exe", VICTIM)
    assert f"{library} is refused: its build id is" in lacks(report)
    assert "library_private" not in functions(report["threads"][0])

    result = run_stack(made, "--exe", CRASHERS / "stacks_victim_lld")
    assert result.returncode == 1 and b"stacks_victim_lld is refused" in result.stderr


def test_save_files_the_report(core, tmp_path):
    environment = {**os.environ, "EPITAPH_DIR": str(tmp_path)}
    environment.pop("EPITAPH_SERVER", None)
    report = stack(core, "--save", env=environment)
    (saved,) = tmp_path.glob("spool/*.report")
    shown = json.loads(subprocess.check_output([CRASHCTL, "show", saved, "--json"]))
    assert (shown["id"], shown["service"]) == (report["id"], "stacks_victim")
    assert shown["threads"] == report["threads"]


@pytest.mark.parametrize("content, message", [
    (lambda core: b"", "is empty"),
    (lambda core: b"# A fatal error has been detected\n" * 9, "is not a core file"),
    (lambda core: VICTIM.read_bytes(), "it is a program"),
    (lambda core: core[:30], "cut off within its header"),
    (lambda core: core[:1500], "its list of threads is among those lost"),
    (lambda core: core[:4] + b"\1" + core[5:4096], "32-bit"),
    (lambda core: core[:18] + b"\x16" + core[19:4096], "ELF machine 22"),
    (lambda core: b"\x1f\x8b" + core[:99], "gzip -dc"),
    (lambda core: b"\x28\xb5\x2f\xfd" + b"\xff" * 99, "damaged zstd"),
])
def test_any_other_file_gets_a_clear_error(core, tmp_path, content, message):
    data = content(core.read_bytes())
    (tmp_path / "file").write_bytes(data)
    for result in (run_stack(tmp_path / "file"), run_stack("-", input=data)):
        assert result.returncode == 1 and message in result.stderr.decode()


def test_wrong_paths_are_named(core, tmp_path):
    for words, message in [
        ([tmp_path / "absent"], "No such file"),
        ([tmp_path], "Is a directory"),
        (["/dev/zero"], "is not a core file"),
        ([core, "--exe", tmp_path / "absent"], "absent is not there"),
        ([core, "--sysroot", tmp_path / "absent"], "absent is not a directory"),
    ]:
        result = run_stack(*words)
        assert result.returncode == 1 and message in result.stderr.decode()
