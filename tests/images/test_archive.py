"""What the archive holds, and what its static handler does in another way than the ordinary one."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support.cores import stack
from support.images import archive
from support.java_stacks import freeze, is_java, is_whole, named, parked
from support.jdks import DEBIAN_JDK
from support.paths import ROOT
from support.runs import Runs
from support.waiting import wait_for


def unpack(cpu, directory):
    subprocess.run(["tar", "-xf", archive(cpu), "-C", directory], check=True)
    return directory / "epitaph"


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return unpack("x86_64", tmp_path_factory.mktemp("archive"))


@pytest.mark.parametrize("cpu, machine", [("x86_64", "X86-64"), ("aarch64", "AArch64")],
                         ids=["x86_64", "aarch64"])
def test_it_needs_nothing_but_the_applications_libc(cpu, machine, tmp_path):
    tree = unpack(cpu, tmp_path)
    programs = [*tree.glob("bin/*"), *tree.glob("libexec/*")]
    assert len(programs) == 4
    for program in programs:
        headers = subprocess.check_output(["readelf", "-hld", program], text=True)
        assert machine in headers and "INTERP" not in headers and "NEEDED" not in headers
    client = subprocess.check_output(["readelf", "-dV", tree / "lib/libepitaph.so"], text=True)
    assert set(re.findall(r"library: \[(.*)]", client)) <= {
        "libc.so.6", "libdl.so.2", "libpthread.so.0"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", client))) <= 17


def test_each_library_that_is_linked_has_its_licence(tree):
    build = ROOT / "build-archive"
    libraries = set()
    for program in ("bin/epitaph", "bin/epitaph-upload"):
        link = subprocess.check_output(["ninja", "-t", "commands", "-s", f"archive/{program}"],
                                       cwd=build, text=True)
        traced = subprocess.check_output(
            link.replace(f"-o archive/{program}", f"-o {tree}/relinked -Wl,--trace"), shell=True,
            cwd=build, text=True, stderr=subprocess.DEVNULL)
        libraries |= {os.path.realpath(path) for path in re.findall(r"^/usr/\S+", traced, re.M)}
    owners = subprocess.check_output(["dpkg-query", "--search", *libraries], text=True)
    packages = {line.split(":")[0] for line in owners.splitlines()}
    assert {"libc6-dev", "libdw-dev", "libssl-dev"} <= packages
    licences = tree / "share/licenses"
    for package in packages:
        assert "opyright" in (licences / f"{package}.txt").read_text()
        listed = (licences / "README").read_text()
        assert re.search(rf"^{re.escape(package)} +\S+=\S+$", listed, re.M)
    assert (licences / "common-licenses/LGPL-2.1").stat().st_size > 0


def test_it_decodes_generated_code_as_the_ordinary_handler_does(tree):
    with parked(DEBIAN_JDK.java, "-Dspin=true") as (jvm, _):
        def stops_outside_a_safepoint():
            jvm.send_signal(signal.SIGCONT)
            freeze(jvm)
            return is_java(named(stack(jvm.pid), "spinning")["frames"][0])

        wait_for(stops_outside_a_safepoint, "the thread to spin")
        static = json.loads(subprocess.check_output(
            [tree / "bin/epitaph", "stack", "--json", str(jvm.pid)]))
        assert static["threads"] == stack(jvm.pid)["threads"]
        assert is_whole(named(static, "spinning"))


def test_a_signal_to_every_process_of_the_program_reaches_the_command(tree, tmp_path):
    """That is what `killall` sends."""
    runs, handler = Runs(tmp_path), tree / "bin/epitaph"
    process = runs.start([handler, "run", "sleep", "1000"], "linked")

    def children(program):
        pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        return [int(pid) for pid in pids if Path(f"/proc/{pid}/exe").resolve() == program]

    try:
        wait_for(lambda: children(tree / "libexec/signal-witness"), "the witness")
        for pid in [*children(handler), process.pid]:
            os.kill(pid, signal.SIGTERM)
        assert runs.finish(process).signal == signal.SIGTERM
    finally:
        runs.end_all()
