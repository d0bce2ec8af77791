"""The aarch64 packages under qemu-user, in a root that has only what they say they depend on."""

import json
import re
import signal
import subprocess
import zlib

import pytest

from support.foreign import AARCH64, sysroot
from support.images import SOURCES
from support.paths import ROOT
from support.server import Server, clean_environment


def field(package, name):
    return subprocess.check_output(["dpkg-deb", "--field", package, name], text=True).strip()


@pytest.fixture(scope="module")
def packages():
    subprocess.run([ROOT / "deploy/package", "aarch64"], check=True)
    return {field(path, "Package"): path for path in ROOT.glob("build/packages/aarch64/*.deb")}


@pytest.fixture(scope="module")
def emulated(packages, tmp_path_factory):
    """Gives the command that runs a package's program."""
    files = tmp_path_factory.mktemp("installed")
    roots = {}
    for name, package in packages.items():
        subprocess.run(["dpkg-deb", "--extract", package, files], check=True)
        needed = re.findall(r"(?:^|, )([^ ,]+)", field(package, "Depends"))
        roots[name] = sysroot(f"arm64-{name}-{zlib.crc32(str(needed).encode()):x}", "arm64", needed,
                              with_dependencies=True)
    return lambda package, program: [
        "qemu-aarch64", "-L", roots[package], files / "usr/bin" / program]


def test_they_are_for_arm64_and_name_their_libraries(packages):
    assert sorted(packages) == ["crashctl", "epitaph", "epitaph-server"]
    for package in packages.values():
        assert field(package, "Architecture") == "arm64"
        assert re.search(r"libc6 \(>= 2\.3\d\).*libgrpc", field(package, "Depends"))


def test_a_core_goes_through_all_four_programs(emulated, tmp_path):
    victim = AARCH64.compile(SOURCES / "victim.c", tmp_path / "victim", "-static", "-DSTATIC")
    core = AARCH64.core([victim, "write_to_null"], tmp_path)

    def run(package, program, *arguments, **variables):
        return subprocess.check_output(
            [*emulated(package, program), *arguments], text=True,
            env=clean_environment(EPITAPH_DIR=tmp_path / "state", **variables))

    run("epitaph", "epitaph", "stack", "--save", core, "--exe", victim)
    # The shell drops the path of this machine's server.
    instead = " ".join(map(str, emulated("epitaph-server", "epitaph-server")))
    with Server(tmp_path, prefix=["sh", "-c", f'exec {instead} "$@"']) as server:
        run("epitaph", "epitaph-upload", "--once", EPITAPH_SERVER=server.address)
        report = json.loads(
            run("crashctl", "crashctl", "show", "--last", "--json", EPITAPH_SERVER=server.address))
    assert report["signal"] == signal.SIGSEGV.name
    assert report["threads"][0]["frames"][0]["function"] == "write_to_null"
