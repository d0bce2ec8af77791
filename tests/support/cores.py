"""Making core files, and reading them and live processes with `epitaph stack`."""

import json
import resource
import subprocess
from pathlib import Path

import pytest

from support.paths import CRASHERS, EPITAPH

# The options and the class under which tests/crashers/stacks/Mixed.java has each kind of frame.
MIXED = [
    "-Xmx32m", "-XX:+UseSerialGC", "-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
    "-XX:ReservedCodeCacheSize=16m", "-XX:CompressedClassSpaceSize=16m", "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=exclude,Mixed::warm", "-cp", CRASHERS / "stacks.jar", "Mixed",
]


def run_stack(target, *options, **arguments):
    return subprocess.run(
        [EPITAPH, "stack", str(target), *options], capture_output=True, timeout=120, **arguments)


def stack(target, *options, **arguments):
    """The report, as JSON."""
    result = run_stack(target, "--json", *options, **arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def functions(thread):
    return [frame.get("function") for frame in thread["frames"]]


def allow_cores(coredump_filter):
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    Path("/proc/self/coredump_filter").write_text(hex(coredump_filter))


def skip_without_cores(emulated=False):
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("the hard limit on core files is not unlimited")
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if not emulated and not pattern.startswith("core"):
        pytest.skip("kernel.core_pattern sends cores out of the working directory")


def dump_core(command, directory, coredump_filter=0x33, **arguments):
    """Runs a command that dies, in `directory`, and returns its core: the kernel's or qemu's."""
    emulated = str(command[0]).startswith("qemu-")
    skip_without_cores(emulated)
    result = subprocess.run(
        command, cwd=directory, preexec_fn=lambda: allow_cores(coredump_filter),
        capture_output=True, timeout=240, **arguments)
    cores = list(Path(directory).glob("qemu_*.core" if emulated else "core*"))
    assert len(cores) == 1, result
    return cores[0]
