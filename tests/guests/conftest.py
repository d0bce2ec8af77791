"""Builds for another CPU, and runs commands on it under Debian's kernel."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support.foreign import AARCH64, PPC64LE, sysroot
from support.guests import kernel_of, run_cases
from support.paths import CRASHERS, ROOT

HERE = Path(__file__).parent
SOURCES = ROOT / "tests/crashers/stacks"
MACHINES = {
    AARCH64: ("arm64", "ttyAMA0", ["qemu-system-aarch64", "-M", "virt",
                                   "-cpu", "max,pauth-impdef=on,sve=off"]),
    PPC64LE: ("powerpc64le", "hvc0", ["qemu-system-ppc64", "-M", "pseries,x-vof=on",
                                      "-cpu", "power9"]),
}


def cross_build(cpu):
    """Unoptimized, since compiling takes far longer than the guest runs."""
    build = ROOT / f"build-{cpu.name}"
    libraries = subprocess.check_output(
        [ROOT / "deploy/dependencies/libraries", cpu.debian], text=True).strip()
    subprocess.run(
        ["cmake", "--preset", "release", "-B", build, "--toolchain", "cmake/toolchains/cross.cmake",
         f"-DCMAKE_SYSTEM_PROCESSOR={cpu.name}", f"-DCMAKE_SYSROOT={libraries}",
         "-DEPITAPH_SERVER=OFF", "-DEPITAPH_TESTS=OFF", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"],
        cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", build, "--target", "epitaph", "epitaph_client"], check=True)
    return build


def make_root(cpu, root):
    build = cross_build(cpu)
    for part in (cpu.jdk_root(), sysroot(f"{cpu.debian}-shell", cpu.debian, ["busybox-static"])):
        shutil.copytree(part, root, symlinks=True, dirs_exist_ok=True)
    for built in ("bin/epitaph", "lib/libepitaph.so"):
        (root / "epitaph" / built).parent.mkdir(parents=True)
        shutil.copy(build / built, root / "epitaph" / built)
    (root / "bin/java").symlink_to(f"/usr/lib/jvm/java-17-openjdk-{cpu.debian}/bin/java")
    signing = ["-mbranch-protection=standard"] if cpu == AARCH64 else []
    cpu.compile(SOURCES / "victim.c", root / "victim", *signing)
    cpu.compile(SOURCES / "mixed.c", root / "libmixed.so", "-shared", "-fPIC", *signing)
    cpu.compile(HERE / "snapshot.c", root / "snapshot", f"-I{ROOT}/client/include",
                f"-L{build}/lib", "-lepitaph", "-Wl,-rpath,/epitaph/lib")
    shutil.copy(CRASHERS / "stacks.jar", root)


@pytest.fixture(scope="module", params=MACHINES, ids=lambda cpu: cpu.name)
def guest(request, tmp_path_factory):
    """Runs the module's CASES, {name: "USER COMMAND"}. Gives a directory with each one's files."""
    cpu = request.param
    directory = tmp_path_factory.mktemp(cpu.name)
    make_root(cpu, directory / "root")
    flavour, console, machine = MACHINES[cpu]
    kernel = kernel_of(cpu.debian, flavour)
    return run_cases(directory, request.module.CASES, machine, console, kernel)
