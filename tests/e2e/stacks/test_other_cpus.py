"""Native frames from cores of aarch64, ppc64le and big-endian ppc64, made under qemu-user."""

import pytest

from support.cores import functions, run_stack, stack
from support.foreign import AARCH64, PPC64, PPC64LE, on_cpus
from support.paths import ROOT

SOURCES = ROOT / "tests/crashers/stacks"
TO_MAIN = ["inlined_call", "inner", "outer", "main"]
ALL = on_cpus(AARCH64, PPC64LE, PPC64)


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    built = {}

    def build(cpu, *options):
        if (cpu, options) not in built:
            output = tmp_path_factory.mktemp(cpu.name) / "victim"
            built[cpu, options] = cpu.compile(SOURCES / "victim.c", output, *options)
        return built[cpu, options]

    return build


def crash(cpu, directory, *command):
    report = stack(cpu.core(command, directory), "--sysroot", cpu.libc_root)
    assert report["host_info"]["arch"] == cpu.name
    assert [thread["end"] for thread in report["threads"]] == ["complete"] * 3
    for worker in report["threads"][1:]:
        assert "park inlined_call inner outer worker" in " ".join(map(str, functions(worker)))
    return report


@ALL
def test_a_fault_in_a_library_is_named_all_the_way_to_main(cpu, victim, tmp_path):
    library = cpu.compile(SOURCES / "library.c", tmp_path / "library.so", "-shared", "-fPIC")
    report = crash(cpu, tmp_path, victim(cpu), "fault_in_library", library)
    assert report["signal"] == "SIGSEGV"
    assert report["process"]["arguments"][1] == "fault_in_library"
    assert functions(report["threads"][0])[:8] == [
        "write_to_null", "library_private", "library_entry", "call_library", *TO_MAIN]
    source = (SOURCES / "victim.c").read_text().splitlines()
    assert "*nowhere = 1" in source[report["threads"][0]["frames"][0]["line"] - 1]


@ALL
def test_an_abort_in_a_handler_starts_at_the_fault(cpu, victim, tmp_path):
    report = crash(cpu, tmp_path, victim(cpu), "fault_and_abort")
    assert (report["signal"], report["signal_info"]["code_name"]) == ("SIGSEGV", "SEGV_MAPERR")
    assert report["signal_info"]["instruction"].startswith("st")
    assert functions(report["threads"][0])[:6] == ["write_to_null", "fault_and_abort", *TO_MAIN]


@on_cpus(AARCH64, PPC64LE)
def test_the_caller_of_a_null_pointer_is_in_the_link_register(cpu, victim, tmp_path):
    report = crash(cpu, tmp_path, victim(cpu), "call_null")
    assert functions(report["threads"][0])[:6] == [None, "call_null", *TO_MAIN]


@on_cpus(AARCH64, PPC64LE)
def test_a_frame_that_needs_dwarf_expressions(cpu, tmp_path):
    program = cpu.compile(SOURCES / "realigned.c", tmp_path / "realigned")
    [thread] = stack(cpu.core([program], tmp_path), "--sysroot", cpu.libc_root)["threads"]
    assert functions(thread)[:3] == ["fault", "realigned", "main"]
    assert thread["frames"][2]["found_by"] == "cfi" and thread["end"] == "complete"


@pytest.mark.parametrize("options", [
    ["-mbranch-protection=standard"], ["-static", "-DSTATIC"], ["-no-pie"]], ids=lambda one: one[0])
def test_signed_return_addresses_and_other_builds_on_aarch64(victim, tmp_path, options):
    report = crash(AARCH64, tmp_path, victim(AARCH64, *options), "free_twice")
    assert " ".join(["free_twice", *TO_MAIN]) in " ".join(map(str, functions(report["threads"][0])))


def test_without_build_ids_a_program_that_does_not_fit_is_still_refused(victim, tmp_path):
    core = AARCH64.core([victim(AARCH64), "write_to_null"], tmp_path)
    for program, message in [
        (victim(AARCH64, "-no-pie"), b"laid out differently"),
        (victim(PPC64LE), b"is not an ELF file for aarch64"),
    ]:
        result = run_stack(core, "--exe", program)
        assert result.returncode == 1 and message in result.stderr
    assert any("libc.so.6" in entry["what"] for entry in stack(core)["missing"])
