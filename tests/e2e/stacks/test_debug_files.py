"""Names and lines from each place where tools put them, against addr2line on the plain build."""

import os
import subprocess

import pytest

from support.cores import dump_core, functions, stack
from support.oracles import addresses, eu_stack, wait_for_states
from support.paths import CRASHERS, ROOT
from support.runs import Runs

SOURCE = ROOT / "tests/crashers/stacks/victim.c"
NOBODY = 65534


def sh(directory, script):
    subprocess.run(script, shell=True, cwd=directory, check=True, capture_output=True)


def build(directory, flags="", then="true", compiler="gcc"):
    """Makes `app`, and `plain` with the same code and ordinary DWARF."""
    compile_it = f"{compiler} -O2 -g -w -D_GNU_SOURCE {SOURCE}"
    plain_flags = " ".join(flag for flag in flags.split() if "build-id" in flag)
    sh(directory, f"{compile_it} {plain_flags} -o plain && {compile_it} {flags} -o app && {then}")
    return directory / "app"


def snapshot(start, program, **arguments):
    process = start("park_ready", program=program, **arguments)
    wait_for_states(process.pid, "S")
    return stack(process.pid)


def assert_named_as_by_addr2line(report, program):
    module = next(one for one in report["modules"] if one["path"] == str(program))
    frames = [one for one in report["threads"][0]["frames"] if one.get("module") == program.name]
    calls = [hex(int(one["address"], 16) - 1 - int(module["load_bias"], 16))
             for one in frames if not one["inlined"] and one["function"] != "_start"]
    words = subprocess.check_output(
        ["addr2line", "-fis", "-e", program.with_name("plain"), *calls], text=True)
    lines = [line.split()[0] for line in words.splitlines()]
    assert [(one["function"], f"victim.c:{one.get('line')}") for one in frames[:-1]] == list(
        zip(lines[::2], lines[1::2]))
    assert "inlined_call" in functions(report["threads"][0])
    assert not report.get("missing")


def reason(report, program):
    (missing,) = report["missing"]
    assert missing["what"] == f"debug information of {program}"
    assert "inlined_call" not in functions(report["threads"][0])
    return missing["why"]


SEPARATE = "objcopy --only-keep-debug app app.debug && strip app"
LINKED = SEPARATE + " && objcopy --add-gnu-debuglink=app.debug app"
DWZ = "cp app twin && dwz -m shared.debug -M {} app twin"


@pytest.mark.parametrize("compiler, flags, then", [
    ("gcc", "-Wl,--compress-debug-sections=zstd", "true"),
    ("gcc", "-Wl,--compress-debug-sections=zlib-gnu", "true"),
    ("gcc", "-gsplit-dwarf", "true"),
    ("gcc", "-gsplit-dwarf -gdwarf-4", "true"),
    ("clang-19", "-gsplit-dwarf", "true"),
    ("gcc", "", SEPARATE),
    ("gcc", "", LINKED),
    ("gcc", "", LINKED + " && mkdir .debug && mv app.debug .debug"),
    ("gcc", "-Wl,--build-id=none", LINKED),
    ("gcc", "", SEPARATE + " && objcopy --compress-debug-sections=zstd app.debug"),
    ("gcc", "", DWZ.format("$PWD/shared.debug")),
    ("gcc", "", DWZ.format("shared.debug") + " && " + LINKED),
])
def test_lines_and_inlined_calls(start, tmp_path, compiler, flags, then):
    program = build(tmp_path, flags, then, compiler)
    assert_named_as_by_addr2line(snapshot(start, program), program)


@pytest.mark.parametrize("flags, then, why", [
    ("-gsplit-dwarf", "rm *.dwo", ".dwo was not found"),
    ("-gsplit-dwarf", "for f in *.dwo; do rm $f; mkfifo $f; done", "is not a plain file"),
    ("-gsplit-dwarf", f"cp app a && gcc -w -g -gsplit-dwarf -D_GNU_SOURCE {SOURCE} -o app"
     " && mv a app", "from another build"),
    ("", LINKED + " && cp /bin/true app.debug", "app.debug is from another build"),
    ("-Wl,--build-id=none", LINKED + " && echo >>app.debug", "app.debug is from another build"),
    ("", DWZ.format("shared.debug") + " && rm shared.debug", "which dwz made, was not found"),
    ("", "cp app twin && dwz -5 -m shared.debug app twin", "dwz --dwarf-5"),
])
def test_what_cannot_be_read_is_listed(start, tmp_path, flags, then, why):
    program = build(tmp_path, flags, then)
    assert why in reason(snapshot(start, program), program)


def test_damaged_zstd_is_listed(start, tmp_path):
    program = build(tmp_path, "-Wl,--compress-debug-sections=zstd")
    program.write_bytes(program.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"\0\0\0\0"))
    assert "zstd compressed is damaged" in reason(snapshot(start, program), program)


def test_a_crash_is_named_from_a_file_beside_the_program(tmp_path):
    outcome = Runs(tmp_path).run([build(tmp_path, then=LINKED), "write_to_null"])
    assert "inlined_call" in functions(outcome.crashed) and outcome.crashed["frames"][0]["line"]


def test_a_core_is_named_from_a_file_beside_its_moved_program(tmp_path):
    core = dump_core([build(tmp_path, then=LINKED), "write_to_null"], tmp_path)
    sh(tmp_path, "mkdir moved && mv app app.debug moved")
    assert "inlined_call" in functions(stack(core, "--exe", tmp_path / "moved/app")["threads"][0])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a process as another user")
@pytest.mark.parametrize("closing, readable", [
    ("true", True),
    ("chmod 600 app.debug", False),
    ("mkdir -m 700 .debug && mv app.debug .debug", False),
    ("mkdir -m 700 closed && mv app.debug closed && ln -s closed/app.debug", False),
])
def test_no_file_is_read_that_the_process_could_not_read(
        start, public_directory, closing, readable):
    program = build(public_directory, then=f"{LINKED} && chmod 644 app.debug && {closing}")
    report = snapshot(start, program, user=NOBODY, group=NOBODY, extra_groups=[])
    assert ("inner" in functions(report["threads"][0])) == readable


@pytest.mark.parametrize("mangling", [[], ["-C", "symbol-mangling-version=v0"]])
def test_rust_frames_are_demangled(start, tmp_path, mangling):
    subprocess.run(["/usr/bin/rustc", "-g", *mangling, ROOT / "tests/crashers/stacks/till.rs",
                    "-o", tmp_path / "till"], check=True)
    names = functions(snapshot(start, tmp_path / "till")["threads"][0])
    at = names.index("till::main")
    assert names[at - 1].startswith("<till::Till<") and names[at - 1].endswith("till::Wait>::wait")
    assert not [name for name in names if name and (name.startswith(("_R", "_Z")) or "$" in name)]


def with_moved_headers(directory):
    """A library as patchelf leaves it when it has no room for its program headers in front."""
    library = directory / "libmoved.so"
    data = bytearray((CRASHERS / "libstacks_library.so").read_bytes())
    table, count = int.from_bytes(data[32:40], "little"), int.from_bytes(data[56:58], "little")
    data += bytes(-len(data) % 4096)
    offset, size = len(data), (count + 1) * 56
    load = [1 | 4 << 32, offset, offset + (1 << 20), offset + (1 << 20), size, size, 4096]
    data += data[table:table + count * 56] + b"".join(n.to_bytes(8, "little") for n in load)
    data[32:40], data[56:58] = offset.to_bytes(8, "little"), (count + 1).to_bytes(2, "little")
    data[table:table + count * 56] = bytes(count * 56)
    library.write_bytes(data)
    return library


def test_a_library_whose_program_headers_were_moved(start, tmp_path):
    process = start("park_in_library", with_moved_headers(tmp_path))
    wait_for_states(process.pid, "S")
    live = stack(process.pid)
    assert addresses(live) == eu_stack("-p", process.pid)
    subprocess.run(["gcore", "-o", tmp_path / "core", str(process.pid)], check=True,
                   capture_output=True)
    for report in (live, stack(tmp_path / f"core.{process.pid}")):
        frames = report["threads"][0]["frames"]
        assert [one["function"] for one in frames if one["module"] == "libmoved.so"] == [
            "library_private", "library_entry"]
        assert report["threads"][0]["end"] == "complete"
