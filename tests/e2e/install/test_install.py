"""Epitaph outside its checkout: installed, packaged, fetched, and built for other C libraries."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import BUILD, ROOT
from support.runs import Runs, functions, java
from support.server import Server

CONSUMER = Path(__file__).parent / "consumer"
pytestmark = pytest.mark.timeout(3600)
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
needs_micromamba = pytest.mark.skipif(
    not shutil.which("micromamba"), reason="glibc 2.17 comes from conda-forge, through micromamba"
)


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert result.returncode == 0, result.stdout[-5000:]
    return result.stdout


def assert_main_job(prefix, directory):
    """A JVM crashes in JNA under the installed handler, and the installed crashctl shows it."""
    source = directory / "Crash.java"
    source.write_text(
        """class Crash {
      public static void main(String[] args) { new com.sun.jna.Pointer(8).setInt(0, 1); }
    }"""
    )
    runs = Runs(directory)
    command = java(
        DEBIAN_JDK,
        "-Djna.boot.library.name=jnidispatch.system",
        "-cp",
        "/usr/share/java/jna.jar",
        source,
    )
    assert runs.run([prefix / "bin/epitaph", "run", *command], "linked").signal == signal.SIGABRT
    report = json.loads(run(prefix / "bin/crashctl", "show", "--last", "--json", env=runs.env))
    assert {"Java_com_sun_jna_Native_setInt", "Crash.main"} <= set(functions(report["threads"][0]))
    assert str(prefix / "lib/libepitaph.so") in [module["path"] for module in report["modules"]]


def assert_reports_its_crash(program, directory, **env):
    outcome = Runs(directory).run([program], "linked", env)
    assert outcome.signal == signal.SIGSEGV
    assert functions(outcome.crashed)[0] == "main"
    assert outcome.report["annotations"] == {"tenant": "acme"}


def path_with(directory):
    return f"{directory}:{os.environ['PATH']}"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", first)
    return first.rename(first.with_name("moved"))


def test_a_moved_installation_does_the_main_job(prefix, tmp_path):
    assert_main_job(prefix, tmp_path)
    for name in [
        "bin/epitaph-server",
        "bin/epitaph-upload",
        "share/java/epitaph.jar",
        "share/epitaph/pns.py",
        "include/epitaph/v1/report.proto",
        "share/bash-completion/completions/crashctl",
    ]:
        assert (prefix / name).stat().st_size > 0
    for section, name in (
        ["1", "epitaph"],
        ["3", "epitaph"],
        ["1", "crashctl"],
        ["1", "epitaph-server"],
    ):
        assert f"{name} - " in run(
            "man", "-M", prefix / "share/man", section, name, env={"LANG": "C"}
        )


def test_find_package(prefix, tmp_path):
    run("cmake", "-S", CONSUMER, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert_reports_its_crash(tmp_path / "with_client", tmp_path / "shared")
    assert_reports_its_crash(
        tmp_path / "with_client_static", tmp_path / "static", PATH=path_with(prefix / "bin")
    )


def test_pkg_config(prefix, tmp_path):
    flags = run("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/epitaph.pc").split()
    run("cc", CONSUMER / "consumer.c", "-o", tmp_path / "program", *flags)
    assert_reports_its_crash(tmp_path / "program", tmp_path, LD_LIBRARY_PATH=prefix / "lib")


def test_a_static_program_whose_threads_are_those_of_libstdcxx(prefix, tmp_path):
    source = tmp_path / "threads.cc"
    source.write_text("""#include <epitaph/epitaph.h>
        #include <thread>
        int main() { epitaph_start(nullptr); std::thread([] {}).join(); }""")
    flags = run("pkg-config", "--static", "--cflags", "--libs", prefix / "lib/pkgconfig/epitaph.pc")
    run("c++", "-static", source, "-o", tmp_path / "program", *flags.split())
    runs = Runs(tmp_path)
    assert runs.run([tmp_path / "program"], "linked", {"PATH": prefix / "bin"}).status == 0


@needs_git
def test_fetch_content_needs_only_a_compiler(tmp_path):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    run(
        "cmake",
        "-S",
        CONSUMER,
        "-B",
        tmp_path,
        "-GNinja",
        f"-DEPITAPH_URL=file://{ROOT}",
        f"-DEPITAPH_COMMIT={commit}",
    )
    run("cmake", "--build", tmp_path)
    assert not re.search(
        "grpc|protobuf|boost|node",
        (tmp_path / "CMakeCache.txt").read_text().replace(str(tmp_path), "").replace(str(ROOT), ""),
        re.IGNORECASE,
    )
    assert_reports_its_crash(
        tmp_path / "with_client", tmp_path / "run", PATH=path_with(BUILD / "bin")
    )


def test_musl(tmp_path):
    run("cmake", "--preset", "client-musl", "-B", tmp_path, cwd=ROOT)
    run("cmake", "--build", tmp_path, "--target", "epitaph_client")
    run(
        "musl-gcc",
        CONSUMER / "consumer.c",
        "-o",
        tmp_path / "program",
        f"-I{ROOT}/client/include",
        f"-L{tmp_path}/lib",
        "-lepitaph",
        f"-Wl,-rpath,{tmp_path}/lib",
    )
    assert_reports_its_crash(tmp_path / "program", tmp_path / "run", PATH=path_with(BUILD / "bin"))


@needs_git
@needs_micromamba
def test_packages_from_a_clone(tmp_path):
    clone, root = tmp_path / "clone", tmp_path / "root"
    run("git", "clone", f"file://{ROOT}", clone)
    run(clone / "deploy/package")
    packages = {path.name.split("_")[0]: path for path in clone.glob("build/packages/*.deb")}
    assert sorted(packages) == ["crashctl", "epitaph", "epitaph-server"]
    assert "epitaph-server" not in run("dpkg-deb", "--contents", packages["epitaph"])
    for package in packages.values():
        run("dpkg-deb", "--extract", package, root)
    run(clone / "deploy/archive")
    run("tar", "-xf", next(clone.glob("build/packages/*.tar.gz")), "-C", tmp_path)
    shutil.rmtree(clone)

    static = tmp_path / "epitaph/bin"
    assert "NEEDED" not in run("readelf", "-d", static / "epitaph", static / "epitaph-upload")
    with Server(tmp_path / "server") as server:
        run(static / "epitaph", "check", "--dir", tmp_path / "check", "--server", server.address)
        assert [one["service"] for one in server.crashctl.json("list")] == ["epitaph-check"]

    assert_main_job(root / "usr", tmp_path)
    client = root / "usr/lib/libepitaph.so"
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-T", client)))) <= 17

    # It works on that glibc too.
    conda = Path(run(ROOT / "deploy/dependencies/conda", "sysroot_linux-64=2.17").strip())
    old = conda / "x86_64-conda-linux-gnu/sysroot"
    run(
        "cc",
        CONSUMER / "consumer.c",
        "-o",
        tmp_path / "old",
        f"--sysroot={old}",
        f"-B{old}/usr/lib64",
        f"-L{old}/usr/lib64",
        f"-I{root}/usr/include",
        client,
        f"-Wl,-rpath,{old}/lib64:{client.parent}",
        f"-Wl,--disable-new-dtags,--dynamic-linker={old}/lib64/ld-linux-x86-64.so.2",
    )
    assert_reports_its_crash(tmp_path / "old", tmp_path / "on-old")
