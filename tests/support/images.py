"""Roots like those of common images, each with the archive in /opt and a program that crashes."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

from support.foreign import sysroot
from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS, ROOT

DEBIAN = {"x86_64": "amd64", "aarch64": "arm64"}
SOURCES = ROOT / "tests/crashers/stacks"
# Where UBI and Amazon Linux, and where Alpine and distroless, keep their trusted certificates.
RED_HAT_BUNDLE = "etc/pki/tls/certs/ca-bundle.crt"
DEBIAN_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
SERVER_ADDRESS = "10.0.2.2"


@functools.cache
def archive(cpu):
    made = subprocess.check_output([ROOT / "deploy/archive", cpu], text=True)
    return ROOT / made.split()[-1]


def conda(package, *options):
    command = [ROOT / "deploy/dependencies/conda", package, *options]
    return Path(subprocess.check_output(command, text=True).strip())


def old_glibc(cpu):
    prefix = conda(f"sysroot_linux-{cpu.replace('x86_64', '64')}=2.17")
    return prefix / f"{cpu}-conda-linux-gnu/sysroot"


def compile_for(cpu, source, output, *options):
    subprocess.run([f"{cpu}-linux-gnu-gcc", "-O2", "-g", "-w", source, "-o", output, *options],
                   check=True)


def against_old_glibc(cpu):
    old = old_glibc(cpu)
    return [f"--sysroot={old}", "-isystem", old / "usr/include", f"-B{old}/usr/lib64",
            f"-L{old}/usr/lib64", f"-L{old}/lib64"]


def against_musl(cpu):
    """The options of a compiler, and the loader, which is all of musl."""
    musl = sysroot(f"{DEBIAN[cpu]}-musl", DEBIAN[cpu], ["musl", "musl-dev"])
    libraries = musl / f"usr/lib/{cpu}-linux-musl"
    loader = f"lib/ld-musl-{cpu}.so.1"
    # libgcc's atomics ask glibc what the CPU has.
    atomics = ["-mno-outline-atomics"] if cpu == "aarch64" else []
    return [*atomics, "-isystem", musl / f"usr/include/{cpu}-linux-musl", f"-B{libraries}",
            f"-L{musl}/lib/{cpu}-linux-musl", f"-L{libraries}", "-static-libgcc",
            f"-Wl,--dynamic-linker=/{loader}"], musl / loader


def put(root, path, content):
    """`content` is text, or a file to copy."""
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        (root / path).write_text(content)
    else:
        shutil.copy(content, root / path)


class Images:
    """Makes the roots in `directory`, beside the program that enters them."""

    def __init__(self, cpu, directory):
        self.cpu, self.directory = cpu, directory
        directory.mkdir(parents=True)
        subprocess.run(["tar", "-xf", archive(cpu), "-C", directory], check=True)
        compile_for(cpu, ROOT / "tests/images/enter.c", directory / "enter", "-static")
        put(directory, "nap.c", "int main() { return sleep(8); }\n")
        compile_for(cpu, directory / "nap.c", directory / "nap", "-static")

    def empty(self, name):
        root = self.directory / name
        shutil.copytree(self.directory / "epitaph", root / "opt/epitaph", copy_function=os.link)
        for path in ("dev/null", "proc/empty"):
            put(root, path, "")
        os.link(self.directory / "nap", root / "nap")
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        put(root, "etc/resolv.conf", f"nameserver {SERVER_ADDRESS}\nsearch example.test\n")
        return root

    def glibc(self, name, libraries=("libc.so.6", "libpthread.so.0", "libdl.so.2")):
        root, old = self.empty(name), old_glibc(self.cpu)
        loader = next(old.glob("lib64/ld-linux*"))
        for library in (loader.name, *libraries):
            put(root, f"lib64/{library}", old / "lib64" / library)
        (root / "lib").symlink_to("lib64")
        compile_for(self.cpu, SOURCES / "victim.c", root / "victim", *against_old_glibc(self.cpu),
                    "-DSTATIC", "-pthread")
        # These name libraries of the image, which a static program must not load.
        put(root, "etc/nsswitch.conf", "hosts: myhostname [UNAVAIL=return] files dns\n")
        put(root, "usr/lib/ssl/openssl.cnf",
            "openssl_conf = init\nconfig_diagnostics = 1\n[init]\nproviders = list\n"
            "[list]\nfips = fips\n[fips]\nactivate = 1\n")
        return root

    def musl(self, name):
        root = self.empty(name)
        options, loader = against_musl(self.cpu)
        put(root, f"lib/{loader.name}", loader)
        compile_for(self.cpu, SOURCES / "victim.c", root / "victim", *options)
        return root

    def no_libc(self, name):
        """/victim has no client, and /linked has the archive's static one."""
        root = self.empty(name)
        compile_for(self.cpu, SOURCES / "victim.c", root / "victim", "-static", "-DSTATIC")
        compile_for(self.cpu, ROOT / "tests/e2e/install/consumer/consumer.c", root / "linked",
                    "-static", f"-I{root}/opt/epitaph/include",
                    root / "opt/epitaph/lib/libepitaph.a")
        return root

    def jvm(self, name):
        """conda-forge's JDK 8 on glibc 2.17, for x86-64."""
        root = self.glibc(
            name, ["libc.so.6", "libpthread.so.0", "libdl.so.2", "libm.so.6", "librt.so.1"])
        home = (conda("openjdk=8", "--no-deps") / "bin/java").resolve().parents[1]
        shutil.copytree(home / "jre", root / "jdk")
        put(root, "lib64/libz.so.1", Path("/lib/x86_64-linux-gnu/libz.so.1"))
        put(root, "stacks.jar", CRASHERS / "stacks.jar")
        include = DEBIAN_JDK.home / "include"
        compile_for(self.cpu, SOURCES / "mixed.c", root / "libmixed.so", "-shared", "-fPIC",
                    *against_old_glibc(self.cpu), f"-I{include}", f"-I{include}/linux")
        return root
