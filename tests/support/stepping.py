"""Single-steps a JVM under tests/step and adds up the scores."""

import subprocess
from collections import Counter, defaultdict

from support.paths import BUILD, CRASHERS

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
    f"-Djava.library.path={CRASHERS}",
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


def step(jdk, mode, rounds, options=()):
    """Returns {kind of code: Counter(checked, wrong, unresolved)}, and the first bad walks."""
    mode_options, warm_up = MODES[mode]
    if any(option.endswith("GC") for option in options):
        mode_options = [option for option in mode_options if not option.endswith("GC")]
    command = [
        jdk.java,
        *COMMON,
        *mode_options,
        *options,
        "stacks.Stepped",
        str(warm_up),
        str(rounds),
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as jvm:
        try:
            tid, shadow = jvm.stdout.readline().split()
            go = jvm.stdin.fileno()
            checker = subprocess.run(
                [BUILD / "tests/step_check", tid, shadow, str(go)],
                pass_fds=[go],
                capture_output=True,
                text=True,
            )
        finally:
            jvm.kill()
    assert checker.returncode == 0, checker.stderr
    scores = defaultdict(Counter)
    for line in checker.stdout.splitlines():
        kind, *figures = line.split("\t")
        scores[kind].update(dict(zip(["checked", "wrong", "unresolved"], map(int, figures))))
    return scores, checker.stderr
