"""Measures how exact Java stacks are, and prints the tables of docs/java-stacks.md.

Run after `deploy/build --tests`. EPITAPH_TEST_JDKS lists JDKs to measure besides Debian's.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from support import real_programs, stepping
from support.jdks import DEBIAN_JDK, JDKS

# The interpreter runs many more instructions a round.
ROUNDS = {"interpreted": 2, "c1": 4, "c2": 4, "mixed": 4}


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def steps():
    scores = defaultdict(lambda: defaultdict(Counter))
    for jdk in JDKS:
        runs = [(mode, rounds, []) for mode, rounds in ROUNDS.items()]
        if jdk.major >= 17:
            runs += [("mixed", 2, [f"-XX:+Use{name}GC"]) for name in ("Z", "Shenandoah")]
        for mode, rounds, options in runs:
            by_kind, bad_walks = stepping.step(jdk, mode, rounds, options)
            if bad_walks:
                print(f"JDK {jdk.major}, {mode} {options}:\n{bad_walks}", file=sys.stderr)
            for kind, score in by_kind.items():
                scores[kind][jdk] += score
                scores["~**All**"][jdk] += score
        if jdk.major >= 21:
            by_kind, _ = stepping.step(jdk, "mixed", 2, stepping.VIRTUAL)
            scores["~~A virtual thread that yields, in a run of its own"][jdk] = sum(
                by_kind.values(), Counter()
            )
    print_row("Checked / wrong / unresolved", *(f"JDK {jdk.major}" for jdk in JDKS))
    print_row(*["---"] * (len(JDKS) + 1))
    for kind, by_jdk in sorted(scores.items()):
        print_row(
            kind.lstrip("~"),
            *(
                "{checked:,} / {wrong} / {unresolved}".format_map(by_jdk[jdk])
                if by_jdk[jdk]
                else ""
                for jdk in JDKS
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
    {"steps": steps, "programs": programs}[parser.parse_args().table]()
