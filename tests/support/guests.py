"""Runs commands under Debian's kernel, in qemu-system."""

import base64
import io
import re
import shutil
import subprocess
import tarfile

from support.foreign import sysroot
from support.paths import ROOT


def kernel_of(debian, flavour, suite=None):
    name = f"{debian}-{suite}-kernel" if suite else f"{debian}-kernel"
    meta = sysroot(f"{name}-name", debian, [f"linux-image-{flavour}"], suite=suite)
    package = meta.joinpath(f"usr/share/doc/linux-image-{flavour}").readlink().name
    return next(sysroot(name, debian, [package], suite=suite).glob("boot/vmlinu*"))


def run_cases(directory, cases, machine, console, kernel):
    """Boots `directory`/root, and runs {name: "USER COMMAND"}. Each case leaves its files in a
    directory of its name."""
    shutil.copy(ROOT / "tests/guests/init", directory / "root")
    (directory / "root/cases").write_text(
        "".join(f"{name} {line}\n" for name, line in cases.items()))
    subprocess.run("find . | cpio -o -H newc -R 0:0 --quiet > ../initrd", shell=True,
                   cwd=directory / "root", check=True)
    output = subprocess.run(
        [*machine, "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
         "-kernel", kernel, "-initrd", directory / "initrd",
         "-append", f"console={console} quiet loglevel=1 panic=-1"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, errors="replace",
        timeout=1800, check=True).stdout
    shutil.rmtree(directory / "root")
    (directory / "initrd").unlink()
    found = dict(re.findall(r"CASE (\w+) (\S+)", output))
    assert found.keys() == cases.keys(), output[-4000:]
    for name, text in found.items():
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode(text))) as files:
            files.extractall(directory / name)
    return directory
