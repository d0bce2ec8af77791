"""Measures how exact Java stacks are, and prints the tables of docs/java-stacks.md.

Run after `deploy/build --tests`. EPITAPH_TEST_JDKS lists JDKs to measure besides Debian's.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from support import real_programs, stepping
from support.foreign import ForeignJdk
from support.jdks import DEBIAN_JDK

# The interpreter runs many more instructions a round.
ROUNDS = {"interpreted": 2, "c1": 4, "c2": 4, "mixed": 4}
EMULATED_ROUNDS = {"interpreted": 1, "c1": 2, "c2": 2, "mixed": 2}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def runs_for(jdk):
    if isinstance(jdk, ForeignJdk):
        return [(mode, rounds, []) for mode, rounds in EMULATED_ROUNDS.items()]
    collectors = ["Z", "Shenandoah"] if jdk.major >= 17 else []
    return [(mode, rounds, []) for mode, rounds in ROUNDS.items()] + [
        ("mixed", 2, [f"-XX:+Use{name}GC"]) for name in collectors]


def vector_level(jdk):
    if isinstance(jdk, ForeignJdk):
        return stepping.EMULATORS[jdk.cpu.name][0][-1]
    flags = subprocess.run(
        [jdk.java, "-XX:+PrintFlagsFinal", "-version"], capture_output=True, text=True).stdout
    return "UseAVX=" + re.search(r" UseAVX +:?= (\d)", flags)[1]


def steps(names):
    scores = defaultdict(lambda: defaultdict(Counter))
    jdks = {name: stepping.JVMS[name]() for name in names}
    for name, jdk in jdks.items():
        for mode, rounds, options in runs_for(jdk):
            by_kind, bad_walks = stepping.step(jdk, mode, rounds, options)
            if bad_walks:
                print(f"{name}, {mode} {options}:\n{bad_walks}", file=sys.stderr)
            for kind, score in by_kind.items():
                scores[kind][name] += score
                scores["~**All**"][name] += score
        # A virtual thread has other threads run Java code, which qemu's stub cannot bear.
        if jdk.major >= 21 and not isinstance(jdk, ForeignJdk):
            by_kind, _ = stepping.step(jdk, "mixed", 2, stepping.VIRTUAL)
            scores["~~A virtual thread that yields, in a run of its own"][name] = sum(
                by_kind.values(), Counter()
            )
    print_row("Checked / wrong / unresolved",
              *(f"{name}, {vector_level(jdk)}" for name, jdk in jdks.items()))
    print_row(*["---"] * (len(jdks) + 1))
    for kind, by_name in sorted(scores.items()):
        print_row(
            kind.lstrip("~"),
            *(
                "{checked:,} / {wrong} / {unresolved}".format_map(by_name[name])
                if by_name[name]
                else ""
                for name in jdks
            ),
        )


def programs():
    columns = ["snapshots", "threads", "in Java code", "whole"]
    print_row("Program", *columns)
    print_row(*["---"] * (len(columns) + 1))
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        for name, counts in [
            ("javac", real_programs.javac(DEBIAN_JDK, 1000, Path(one), ("java.desktop/",))),
            ("Tomcat", real_programs.tomcat(DEBIAN_JDK, 1000, Path(other))),
        ]:
            print_row(name, *(f"{counts[column]:,}" for column in columns))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["steps", "programs"])
    parser.add_argument(
        "jvms", nargs="*", help=f"for steps, some of {', '.join(stepping.JVMS)}; by default all")
    arguments = parser.parse_args()
    if arguments.table == "steps":
        steps(arguments.jvms or stepping.JVMS)
    else:
        programs()
