"""Each command of docs/on-call.md is run after a real death, and prints what the page shows."""

import re
import subprocess

from support.cgroups import memory_cgroup
from support.hangs import java_program, kill_program, native_program
from support.jdks import DEBIAN_JDK
from support.leaks import leaks
from support.paths import CRASHCTL, CRASHERS, ROOT
from support.waiting import wait_for

PAGE = (ROOT / "docs/on-call.md").read_text()


def shape(line):
    """Without what differs between runs."""
    varying = r"\b[0-9a-f]{8,}\b|(under )?[\d.]*\d( m?s\b)?"
    return " ".join(re.sub(varying, "N", line).split())


def follow(site, heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n|\n)*)", section, re.MULTILINE)
    assert examples
    env = {**site.env, "PATH": f"{CRASHCTL.parent}:{site.env['PATH']}"}
    for command, shown in examples:
        printed = subprocess.check_output(["bash", "-c", command], env=env, text=True)
        lines = map(shape, printed.splitlines())
        for line in shown.splitlines():
            assert line.strip() in ("", "...") or shape(line) in lines, f"{line}\n{printed}"


def start(site, *steps):
    process = site.start(java_program(site, DEBIAN_JDK, "Hangs", *steps),
                         env={"EPITAPH_SERVICE": "shop"})
    site.said(process, "ready")
    return process


def test_a_kill_for_memory(site):
    options = ["-Xmx32m", "-XX:MaxDirectMemorySize=1g"]
    with memory_cgroup(site, 160 << 20) as cgroup:
        site.settled(site.launch(*cgroup.enter, site.epitaph, "run", "--service", "shop",
                                 *leaks(site, DEBIAN_JDK, "direct", 10000, 25, options=options)))
    follow(site, "Exit 137: out of memory")


def test_a_kill_at_the_end_of_the_grace_period(site):
    process = start(site, "sleeping-hook")
    process.terminate()
    wait_for(lambda: any(b"Hangs.flush" in path.read_bytes() for path in site.pending_deaths()),
             "stacks from the grace period")
    kill_program(site, process, "run")
    site.finish(process)
    follow(site, "Exit 137: the grace period ran out")


def test_a_fault(site):
    site.run([CRASHERS / "frees_native", "file"], env={"EPITAPH_SERVICE": "shop"})
    follow(site, "Exit 139 or 134: a fault or an abort")


def test_a_failed_probe(site):
    process = start(site, "deadlock", "short-hook")
    process.terminate()
    process.wait(60)
    site.finish(process)
    follow(site, "A failed liveness probe")


def test_a_crash_loop(site):
    for _ in range(3):
        site.run(java_program(site, DEBIAN_JDK, "Exits", "db-7"),
                 env={"EPITAPH_SERVICE": "shop", "EPITAPH_RELEASE": "2.5.0"})
    follow(site, "A crash loop")


def test_no_report(site):
    follow(site, "No report at all")


def test_frames_without_names(site):
    program, *steps = native_program(site, "exit")
    subprocess.check_call(["strip", program, "-o", site.directory / "shop"])
    site.run([site.directory / "shop", *steps])
    follow(site, "Frames without names")
