"""Programs and JVMs for other CPUs, run under qemu-user."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cores import MIXED, dump_core
from support.jdks import DEBIAN_JDK, Jdk
from support.paths import ROOT

LIBRARIES = ["libc6", "libgcc-s1", "libstdc++6", "zlib1g"]
JDK_PACKAGES = ["openjdk-17-jre-headless", *LIBRARIES]


def sysroot(name, architecture, packages, with_dependencies=False, suite=None):
    """A directory with Debian packages unpacked in it, downloaded on first use.

    They come from this machine's release of Debian, unless `suite` names another.
    """
    options = ["--dependencies"] * with_dependencies + (["--suite", suite] if suite else [])
    unpack = [ROOT / "deploy/dependencies/unpack", *options, name, architecture, *packages]
    return Path(subprocess.check_output(unpack, text=True).strip())


@dataclass(frozen=True)
class Foreign:
    name: str  # as in a report, and in the name of its qemu
    triple: str
    debian: str = None  # the architecture, where Debian has a JDK for it

    @property
    def libc_root(self):
        """The sysroot of what compile() makes."""
        return Path("/usr") / self.triple

    def require(self):
        for program in (f"qemu-{self.name}", f"{self.triple}-gcc"):
            if not shutil.which(program):
                pytest.skip(f"{program} is not installed; see deploy/dependencies/test-cores.txt")

    def compile(self, source, output, *options):
        self.require()
        include = DEBIAN_JDK.home / "include"
        subprocess.run(
            [f"{self.triple}-gcc", "-O2", "-g", "-w", f"-I{include}", f"-I{include}/linux",
             source, "-o", output, *options], check=True)
        return output

    def core(self, command, directory, root=None):
        """Runs a program that dies, and returns its core."""
        emulated = [f"qemu-{self.name}", "-L", root or self.libc_root, *command]
        # The filter applies to the core that qemu itself leaves afterwards.
        return dump_core(emulated, directory, coredump_filter=0)

    def jdk_root(self):
        """A sysroot with Debian's JDK 17."""
        self.require()
        return sysroot(self.debian, self.debian, JDK_PACKAGES)

    def jdk(self, major):
        """JDK 17, or a later one from Debian 13."""
        self.require()
        root = self.jdk_root() if major == 17 else sysroot(
            f"{self.debian}-jdk{major}", self.debian,
            [f"openjdk-{major}-jre-headless", *LIBRARIES], suite="trixie")
        if not (root / "lib").exists():
            # Debian 13's packages take these links for granted.
            for name in ("lib", "lib64"):
                (root / name).symlink_to(f"usr/{name}")
        home = root / f"usr/lib/jvm/java-{major}-openjdk-{self.debian}"
        return ForeignJdk(home, major, self, root)

    def jvm_crash(self, directory, options=(), program=None):
        """Crashes a JVM, and returns its core and its hs_err. Open the core with jdk_root().

        `program` is the JVM's last arguments; by default, those that run Mixed.java.
        """
        root = self.jdk_root()
        if program is None:
            library = self.compile(
                ROOT / "tests/crashers/stacks/mixed.c", directory / "libmixed.so", "-shared",
                "-fPIC")
            program = [*MIXED, library]
        core = self.core([self.jdk(17).java, *options, *program], directory, root)
        return core, next(directory.glob("hs_err_pid*.log"))


@dataclass(frozen=True)
class ForeignJdk(Jdk):
    cpu: Foreign
    root: Path


AARCH64 = Foreign("aarch64", "aarch64-linux-gnu", "arm64")
PPC64LE = Foreign("ppc64le", "powerpc64le-linux-gnu", "ppc64el")
PPC64 = Foreign("ppc64", "powerpc64-linux-gnu")


def on_cpus(*cpus):
    """Runs a test once for each CPU, given as its argument `cpu`."""
    return pytest.mark.parametrize("cpu", cpus, ids=lambda cpu: cpu.name)
