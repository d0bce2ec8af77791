"""Native stacks of live processes, against eu-stack, libunwind-ptrace and gdb."""

import lzma
import re
import shutil
import subprocess

import pytest

from support.cores import functions, stack
from support.oracles import addresses, eu_stack, gdb, libunwind_ptrace, wait_for_states
from support.paths import CRASHERS, ROOT
from support.waiting import wait_for

TO_MAIN = ["inlined_call", "inner", "outer", "main"]
IN_LIBRARY = ["library_private", "library_entry"]


def when_asleep(process):
    wait_for_states(process.pid, "S")
    return stack(process.pid)


def own_frames(thread):
    return [one for one in thread["frames"] if one.get("file", "").endswith("victim.c")]


def own_functions(thread):
    return [frame["function"] for frame in own_frames(thread)]


def frames_in(thread, module):
    return [frame for frame in thread["frames"] if module in frame.get("module", "")]


@pytest.mark.parametrize("program", ["stacks_victim", "stacks_victim_lld", "stacks_victim_static"])
def test_every_thread_has_the_frames_that_eu_stack_finds(start, program):
    process = start("park_ready", program=CRASHERS / program)
    report = when_asleep(process)
    assert addresses(report) == eu_stack("-p", process.pid)
    assert [thread["end"] for thread in report["threads"]] == ["complete"] * 3
    assert own_functions(report["threads"][0]) == ["park", "park_ready", *TO_MAIN]


@pytest.mark.parametrize("words", [["park_ready"], ["fault_and_park"], ["deep", "500"]])
def test_every_thread_has_the_frames_that_libunwind_ptrace_finds(start, words):
    process = start(*words)
    assert addresses(when_asleep(process)) == libunwind_ptrace(process.pid)


def test_functions_lines_and_inlined_calls_are_those_of_gdb(start):
    process = start("park_ready")
    frames = own_frames(when_asleep(process)["threads"][0])
    expected = re.findall(
        r"^#\d+ +(?:0x\w+ in )?(\w+) .* at .*victim\.c:(\d+)",
        gdb("backtrace", target=["-p", str(process.pid)]), re.M)
    assert [(frame["function"], str(frame["line"])) for frame in frames] == expected
    assert [frame["function"] for frame in frames if frame["inlined"]] == ["inlined_call"]


@pytest.mark.parametrize("compiler", [
    "g++", "g++ -gdwarf-4 -gz", "g++ -flto", "clang++-19", "clang++-19 -gdwarf-4"])
def test_cpp_frames_have_their_names_and_lines(start, tmp_path, compiler):
    source, program = ROOT / "tests/crashers/stacks/templates.cc", tmp_path / "templates"
    subprocess.run([*compiler.split(), "-O2", "-g", source, "-o", program], check=True)
    process = start(program=program)
    frames = frames_in(when_asleep(process)["threads"][0], "templates")[:8]
    del frames[4]  # the lambda's thunk, which has no line of its own
    lines = source.read_text().splitlines()
    calls = ["pause()", "()", "Till::idle", "wait(count)", "action(open)", "Runner<", "total("]
    for call, frame in zip(calls, frames, strict=True):
        assert call in lines[frame["line"] - 1]
    names = [frame["function"] for frame in frames]
    till = r"shop::\(anonymous namespace\)::Till::idle"
    assert re.match(till + r".*::\{?(lambda|\$_).*::operator\(\)", names[0])
    assert re.match(till, names[1]) and names[2] == "shop::Cart::wait(int)"
    assert names[4] == "shop::Runner<void (*)(int)>::operator()(void (*)(int)) const"
    assert names[5].startswith("shop::Cart::total(long) const") and names[6] == "main"


def test_a_walk_passes_a_signal_frame_on_another_stack(start):
    process = start("fault_and_park")
    report = when_asleep(process)
    assert addresses(report) == eu_stack("-p", process.pid)
    assert own_functions(report["threads"][0]) == [
        "park", "park_ready", "parking_handler", "write_to_null", "fault_and_park", *TO_MAIN]


def test_the_caller_of_a_null_pointer_is_found(start):
    thread = when_asleep(start("call_null_and_park"))["threads"][0]
    at = functions(thread).index("call_null")
    assert int(thread["frames"][at - 1]["address"], 16) == 0
    assert thread["frames"][at]["found_by"] == "instructions"
    assert own_functions(thread)[-4:] == TO_MAIN


def test_a_thread_in_the_vdso_has_its_whole_stack(start):
    process = start("read_the_clock")

    def caught_in_vdso():
        thread = stack(process.pid)["threads"][0]
        assert thread["end"] == "complete" and own_functions(thread)[-4:] == TO_MAIN
        return "[vdso]" in thread["frames"][0]["module"]

    wait_for(caught_in_vdso, "a snapshot in the vDSO")


@pytest.mark.parametrize("library, found_by, names", [
    ("libstacks_library.so", "cfi", IN_LIBRARY),
    ("libstacks_library_debug_frame.so", "cfi", IN_LIBRARY),
    ("libstacks_library_frame_pointer.so", "frame_pointer", IN_LIBRARY),
    ("libstacks_library_stripped.so", "guess", [None, "library_entry"]),
])
def test_a_frame_says_how_it_was_found(start, library, found_by, names):
    thread = when_asleep(start("park_in_library", CRASHERS / library))["threads"][0]
    frames = frames_in(thread, library)
    assert [frame.get("function") for frame in frames] == names
    assert frames[1]["found_by"] == found_by
    assert own_functions(thread)[-4:] == TO_MAIN and thread["end"] == "complete"


@pytest.mark.parametrize("damaged", [False, True])
def test_names_that_are_packed_into_a_stripped_library(start, tmp_path, damaged):
    original, library = CRASHERS / "libstacks_library.so", tmp_path / "packed.so"
    subprocess.run(["objcopy", "--only-keep-debug", original, tmp_path / "names"], check=True)
    subprocess.run(["strip", "-K", "library_private", tmp_path / "names"], check=True)
    packed = lzma.compress((tmp_path / "names").read_bytes())
    (tmp_path / "names.xz").write_bytes(packed[:-20] if damaged else packed)
    subprocess.run(["objcopy", "--strip-all", "--add-section", ".gnu_debugdata=names.xz", original,
                    library], cwd=tmp_path, check=True)
    process = start("park_in_library", library)
    frames = frames_in(when_asleep(process)["threads"][0], library.name)
    assert ("in library_private" in gdb("backtrace", target=["-p", str(process.pid)])) != damaged
    assert [frame.get("function") for frame in frames] == (
        [None, "library_entry"] if damaged else IN_LIBRARY)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_library_that_is_gone_still_unwinds(start, tmp_path, replaced):
    library = shutil.copy(CRASHERS / "libstacks_library.so", tmp_path / "lib gone.so")
    process = start("park_in_library", library)
    before = when_asleep(process)
    library.unlink()
    if replaced:
        shutil.copy(CRASHERS / "libstacks_library_other.so", library)
    report = stack(process.pid)
    assert addresses(report) == addresses(before)
    assert frames_in(report["threads"][0], library.name)[1]["function"] == "library_entry"
    module, old = (
        next(one for one in each["modules"] if one["path"] == str(library))
        for each in (report, before))
    assert module["deleted"] and module["build_id"] == old["build_id"]


@pytest.mark.parametrize("damage", ["garbage", "cycle"])
def test_a_smashed_stack_ends_the_walk_with_a_reason(start, damage):
    smashed, *others = when_asleep(start("smash_the_stack", damage))["threads"]
    assert own_functions(smashed)[:3] == ["park", "park_ready", "smash_the_stack"]
    assert len(smashed["frames"]) <= 5
    assert smashed["end"] == "bad_frame" and smashed["end_detail"]
    assert [thread["end"] for thread in others] == ["complete"] * 2


def test_a_very_deep_stack_keeps_both_ends_and_counts_the_rest(start):
    thread = when_asleep(start("deep", "50000"))["threads"][0]
    (gap,) = [frame["gap"] for frame in thread["frames"] if "gap" in frame]
    assert functions(thread).count("recurse") + int(gap.split()[0]) == 50001
    assert own_functions(thread)[0] == "park" and own_functions(thread)[-4:] == TO_MAIN
    assert thread["end"] == "complete"
