"""Programs and JVMs for other CPUs, run under qemu-user."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cores import MIXED, dump_core
from support.jdks import DEBIAN_JDK, Jdk
from support.paths import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "epitaph/sysroot"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
LIBRARIES = ["libc6", "libgcc-s1", "libstdc++6", "zlib1g"]
JDK_PACKAGES = ["openjdk-17-jre-headless", *LIBRARIES]


def download_packages(architecture, packages, with_dependencies, state, suite):
    """Uses an apt state of its own, so that the machine gains no foreign architecture."""
    Path(state, "lists/partial").mkdir(parents=True)
    Path(state, "archives/partial").mkdir(parents=True)
    Path(state, "status").touch()
    settings = [
        f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
        f"Dir::State::Lists={state}/lists", f"Dir::State::Status={state}/status",
        f"Dir::Cache={state}", "Acquire::Languages=none", "APT::Sandbox::User=root"]
    if suite:
        mirror = subprocess.check_output(
            ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)",
             "Release: bookworm"], text=True).split()[0]
        Path(state, "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
        settings += [f"Dir::Etc::SourceList={state}/sources.list", "Dir::Etc::SourceParts=-"]
    apt = ["apt-get", "-qq", *(f"-o{setting}" for setting in settings)]
    subprocess.run([*apt, "update"], check=True)
    verb = ["install", "-d", "--no-install-recommends"] if with_dependencies else ["download"]
    subprocess.run([*apt, *verb, *packages], cwd=state, check=True)
    return list(Path(state).rglob("*.deb"))


def sysroot(name, architecture, packages, with_dependencies=False, suite=None):
    """A directory with Debian packages unpacked in it, downloaded on first use.

    They come from this machine's release of Debian, unless `suite` names another.
    """
    root = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock, tempfile.TemporaryDirectory() as state:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if root.exists():
            return root
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        for package in download_packages(architecture, packages, with_dependencies, state, suite):
            subprocess.run(["dpkg-deb", "-x", package, partial], check=True)
        for link in list(partial.rglob("*")):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(partial / target.relative_to("/"), link.parent))
        return partial.rename(root)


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
