"""What the client adds to a fork, an exec and a script, beside an empty preloaded library."""

import contextlib
import statistics
import subprocess

from bench import crashes
from bench.table import timed
from support.paths import BUILD, CLIENT, EPITAPH

PROGRAMS = BUILD / "tests/bench"
TARGET = 1.15
TURNS = 200
SCRIPT = "for n in $(seq 2000); do /bin/true; done"
EXECS_ITSELF = '[ $1 = 0 ] || exec sh -c "$0" "$0" $(($1 - 1))'


def measure_children(bench, label, empty, ours):
    """Two parents that are already running take short turns, and each turn gives one ratio."""
    def turn(parent, how):
        parent.stdin.write(how)
        return int(parent.stdout.readline()) / 1000

    with contextlib.ExitStack() as stack:
        parents = [stack.enter_context(subprocess.Popen(
            [*wrapper, PROGRAMS / "client_spawns"], env=env, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, bufsize=0)) for wrapper, env in (empty, ours)]
        for name, how in [("fork and exit", b"f\n"), ("fork and exec", b"e\n")]:
            turns = [[turn(parent, how) for parent in parents] for _ in range(TURNS)]
            theirs = statistics.median(us[0] for us in turns)
            ratio = statistics.median(us[1] / us[0] for us in turns)
            bench.compare(f"{name}, {label}", theirs * ratio, "empty", theirs, TARGET, unit="us")


def measure_command(bench, label, empty, ours, target, *command):
    ms = bench.interleaved({
        name: lambda wrapper=wrapper, env=env: timed(*wrapper, *command, env=env)
        for name, (wrapper, env) in {"empty": empty, "ours": ours}.items()})
    bench.compare(label, ms["ours"], "empty", ms["empty"], target)


def run(bench):
    directory = bench.directory()
    alone = crashes.clean_environment(EPITAPH_DIR=directory)
    empty = [], {**alone, "LD_PRELOAD": PROGRAMS / "libclient_empty.so"}
    with crashes.sidecar(directory) as (_, variables):
        for label, ours in {"epitaph run": ([EPITAPH, "run"], alone),
                            "own handler": ([], {**alone, "LD_PRELOAD": CLIENT}),
                            "sidecar": ([], {**alone, "LD_PRELOAD": CLIENT, **variables})}.items():
            measure_children(bench, label, empty, ours)
            measure_command(bench, f"a script of 2,000 commands, {label}", empty, ours, TARGET,
                            "bash", "-c", SCRIPT)
            measure_command(bench, f"a service that execs 500 times, {label}", empty, ours, None,
                            "sh", "-c", EXECS_ITSELF, EXECS_ITSELF, "500")
