"""Builds for another CPU, and runs commands on it under Debian's kernel."""

import base64
import io
import re
import shutil
import subprocess
import tarfile
import zlib
from pathlib import Path

import pytest

from support.foreign import AARCH64, PPC64LE, sysroot
from support.paths import CRASHERS, ROOT

HERE = Path(__file__).parent
SOURCES = ROOT / "tests/crashers/stacks"
LIBRARIES = re.findall(r"^\S+-dev$", (ROOT / "deploy/dependencies/build.txt").read_text(), re.M)
MACHINES = {
    AARCH64: ("arm64", "ttyAMA0", ["qemu-system-aarch64", "-M", "virt",
                                   "-cpu", "max,pauth-impdef=on,sve=off"]),
    PPC64LE: ("powerpc64le", "hvc0", ["qemu-system-ppc64", "-M", "pseries,x-vof=on",
                                      "-cpu", "power9"]),
}


def cross_build(cpu):
    """Unoptimized, since compiling takes far longer than the guest runs."""
    build = ROOT / f"build-{cpu.name}"
    name = f"{cpu.debian}-libraries-{zlib.crc32(str(LIBRARIES).encode()):x}"
    libraries = sysroot(name, cpu.debian, LIBRARIES, with_dependencies=True)
    subprocess.run(
        ["cmake", "--preset", "release", "-B", build, "--toolchain", HERE / "toolchain.cmake",
         f"-DCMAKE_SYSTEM_PROCESSOR={cpu.name}", f"-DCMAKE_SYSROOT={libraries}",
         "-DEPITAPH_SERVER=OFF", "-DEPITAPH_TESTS=OFF", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"],
        cwd=ROOT, check=True)
    subprocess.run(["cmake", "--build", build, "--target", "epitaph", "epitaph_client"], check=True)
    return build


def kernel_of(cpu):
    flavour = MACHINES[cpu][0]
    meta = sysroot(f"{cpu.debian}-kernel-name", cpu.debian, [f"linux-image-{flavour}"])
    package = meta.joinpath(f"usr/share/doc/linux-image-{flavour}").readlink().name
    return next(sysroot(f"{cpu.debian}-kernel", cpu.debian, [package]).glob("boot/vmlinu*"))


def make_root(cpu, root, cases):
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
    shutil.copy(HERE / "init", root)
    (root / "cases").write_text("".join(f"{name} {line}\n" for name, line in cases.items()))


@pytest.fixture(scope="module", params=MACHINES, ids=lambda cpu: cpu.name)
def guest(request, tmp_path_factory):
    """Runs the module's CASES, {name: "USER COMMAND"}. Gives a directory with each one's files."""
    cpu = request.param
    directory = tmp_path_factory.mktemp(cpu.name)
    make_root(cpu, directory / "root", request.module.CASES)
    subprocess.run("find . | cpio -o -H newc -R 0:0 --quiet > ../initrd", shell=True,
                   cwd=directory / "root", check=True)
    _, console, machine = MACHINES[cpu]
    output = subprocess.run(
        [*machine, "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
         "-kernel", kernel_of(cpu), "-initrd", directory / "initrd",
         "-append", f"console={console} quiet loglevel=1 panic=-1"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace",
        timeout=1800, check=True).stdout
    shutil.rmtree(directory / "root")
    (directory / "initrd").unlink()
    found = dict(re.findall(r"CASE (\w+) (\S+)", output))
    assert found.keys() == request.module.CASES.keys(), output[-4000:]
    for name, text in found.items():
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(text))) as files:
            files.extractall(directory / name)
    return directory
