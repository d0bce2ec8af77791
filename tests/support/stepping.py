"""Single-steps a JVM under tests/step and adds up the scores."""

import functools
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from support.foreign import AARCH64, PPC64LE, ForeignJdk
from support.java_stacks import running
from support.jdks import JDKS
from support.paths import BUILD, CRASHERS, ROOT

COMMON = [
    "-Xmx512m",
    "-Xms512m",
    "-Xmn256m",
    "-Xbatch",
    "-XX:TLABSize=4k",
    "-XX:-ResizeTLAB",
    "-XX:CompileCommand=quiet",
    "-XX:CompileCommand=dontinline,stacks.Stepped*::s*",
    "-XX:CompileCommand=exclude,stacks.Stepped::s1RunLib",
    "-cp",
    CRASHERS / "java_stacks.jar",
]
EAGER_OSR = ["-XX:Tier0BackedgeNotifyFreqLog=2", "-XX:Tier3BackEdgeThreshold=16"]
# Compiled and interpreted methods call each other both ways.
INTERPRETED = [
    f"-XX:CompileCommand=exclude,stacks.Stepped*::{name}"
    for name in ["s2Round", "s4Virtual", "s6Arguments", "s9Callback", "s12Between", "s14Throw"]
]
# A name, the JVM's options, and the rounds of warming up.
MODES = {
    "interpreted": (["-Xint", "-XX:+UseG1GC"], 200),
    "c1": (["-XX:TieredStopAtLevel=3", "-XX:+UseG1GC", *EAGER_OSR], 3000),
    "c2": (["-XX:-TieredCompilation", "-XX:+UseG1GC"], 25000),
    "mixed": (["-XX:+UseParallelGC", *EAGER_OSR, *INTERPRETED], 25000),
}
VIRTUAL = ["-Dvirtual=true", "-Djdk.virtualThreadScheduler.parallelism=1"]
# qemu's stub serves one thread at a time, so no other may run Java code, and it takes a trap for
# its own. Each step costs it time in proportion to the address space.
EMULATED = ["-Dalone=true", "-XX:+UnlockDiagnosticVMOptions", "-XX:+SafepointALot",
            "-XX:GuaranteedSafepointInterval=2000", "-Xmx32m", "-Xms32m", "-Xmn16m",
            "-XX:CompressedClassSpaceSize=16m", "-Xlog:disable", "-XX:ActiveProcessorCount=1"]
EMULATORS = {
    "aarch64": (["-cpu", "neoverse-n1"], []),
    "ppc64le": (["-cpu", "power9"], ["-XX:-UseSIGTRAP", "-XX:ReservedCodeCacheSize=16m"]),
}
# Functions that give a JDK, since a foreign one is downloaded on first use.
JVMS = {f"x86_64-{jdk.major}": lambda jdk=jdk: jdk for jdk in JDKS} | {
    f"{cpu.name}-{major}": functools.partial(cpu.jdk, major)
    for cpu, major in [(AARCH64, 17), (AARCH64, 25), (PPC64LE, 17)]
}


def emulated(jdk, directory):
    """The start of a command that runs a foreign JVM, and what step_check needs to step it."""
    cpu, socket = jdk.cpu, Path(directory, "gdb")
    cpu.compile(ROOT / "tests/crashers/java_stacks/java_stacks.c",
                Path(directory, "libjava_stacks.so"), "-shared", "-fPIC")
    for_qemu, for_java = EMULATORS[cpu.name]
    return [
        f"qemu-{cpu.name}", *for_qemu, "-E", "MALLOC_ARENA_MAX=1", "-L", jdk.root, "-g", socket,
        jdk.java, *COMMON, *EMULATED, *for_java,
        f"-Djava.library.path={directory}"], [cpu.name, socket]


def step(jdk, mode, rounds, options=()):
    """Returns {kind of code: Counter(checked, wrong, unresolved)}, and the first bad walks."""
    mode_options, warm_up = MODES[mode]
    if any(option.endswith("GC") for option in options):
        mode_options = [option for option in mode_options if not option.endswith("GC")]
    with tempfile.TemporaryDirectory() as directory:
        java, stub = emulated(jdk, directory) if isinstance(jdk, ForeignJdk) else (
            [jdk.java, *COMMON, f"-Djava.library.path={CRASHERS}"], [])
        command = [*java, *mode_options, *options, "stacks.Stepped", str(warm_up), str(rounds)]
        with running(command, stderr=subprocess.DEVNULL, cwd=directory) as jvm:
            go = jvm.stdin.fileno()
            checker = subprocess.run(
                [BUILD / "tests/step_check", str(go), *stub], stdin=jvm.stdout, pass_fds=[go],
                capture_output=True, text=True)
    assert checker.returncode == 0, checker.stderr
    scores = defaultdict(Counter)
    for line in checker.stdout.splitlines():
        kind, *figures = line.split("\t")
        scores[kind].update(dict(zip(["checked", "wrong", "unresolved"], map(int, figures))))
    return scores, checker.stderr
