"""A JVM's out-of-memory kills under cgroup v2, on Debian's kernel for x86-64."""

import json
import os
import platform
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.foreign import JDK_PACKAGES, sysroot
from support.guests import kernel_of, run_cases
from support.leaks import MIB, PARTS
from support.paths import CLIENT, CRASHERS, EPITAPH
from support.runs import functions, show

ROUNDS = int(os.environ.get("EPITAPH_TEST_ROUNDS", "1"))
KILLS = [(layout, leak, number) for layout in ["group", "pod", "shared"] for leak in PARTS
         for number in range(ROUNDS)]


def command(layout, leak):
    heap = "-Xmx1g -Xms16m" if leak == "heap" else "-Xmx32m -XX:MaxDirectMemorySize=1g"
    return f"root /kill {layout} {heap} -XX:TieredStopAtLevel=1 -cp /leaks.jar Leaks {leak} 9999 50"


@pytest.fixture(scope="module")
def kills(tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("the guest runs this machine's build")
    directory = tmp_path_factory.mktemp("x86_64")
    root = directory / "root"
    for part in (sysroot("amd64", "amd64", JDK_PACKAGES),
                 sysroot("amd64-shell", "amd64", ["busybox-static"])):
        shutil.copytree(part, root, symlinks=True, dirs_exist_ok=True)
    needed = re.findall(r"=> (/\S+)", subprocess.check_output(["ldd", EPITAPH], text=True))
    for file, place in [(EPITAPH, "epitaph/bin"), (CLIENT, "epitaph/lib"),
                        (CRASHERS / "leaks.jar", "."), (Path(__file__).with_name("kill"), "."),
                        *((library, "lib/x86_64-linux-gnu") for library in needed)]:
        (root / place).mkdir(parents=True, exist_ok=True)
        if not (root / place / Path(file).name).exists():
            shutil.copy(file, root / place)
    (root / "bin/java").symlink_to("/usr/lib/jvm/java-17-openjdk-amd64/bin/java")
    cases = {f"{layout}_{leak}_{number}": command(layout, leak) for layout, leak, number in KILLS}
    machine = ["qemu-system-x86_64", "-accel", "tcg", "-smp", "2"]
    return run_cases(directory, cases, machine, "ttyS0", kernel_of("amd64", "amd64"))


@pytest.mark.parametrize("layout, leak, number", KILLS)
def test_a_kill_has_its_kind_and_its_part(kills, layout, leak, number):
    case = kills / f"{layout}_{leak}_{number}"
    assert int((case / "status").read_text()) == 128 + signal.SIGKILL, (case / "output").read_text()
    (path,) = case.glob("spool/*.report")
    report = json.loads(show(path, "--json"))
    memory = report["memory"]
    assert (report["kind"], memory.get("grew")) == ("oom_killed", PARTS[leak]), show(path)
    assert memory["cgroup_limit_bytes"] == 128 * MIB and "17." in report["jvm"]["version"]
    assert any("java.lang.ref.Reference$ReferenceHandler.run" in functions(thread)
               for thread in report["threads"])
