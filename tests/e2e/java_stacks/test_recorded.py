"""Recorded walks through generated code, which need no JVM and no emulator."""

import re
import subprocess

import pytest

from support.paths import BUILD, ROOT

RECORDINGS = ROOT / "tests/fixtures/jvms"


def read(path):
    return subprocess.check_output(["zstd", "-dc", path], text=True)


def replay(text):
    """Returns the number of walks, the number that differ, and how they do."""
    output = subprocess.check_output([BUILD / "tests/replay_check"], input=text, text=True)
    return *map(int, output.split()[-2:]), output


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.zst")), ids=lambda path: path.stem)
def test_each_walk_finds_the_recorded_methods(path):
    walks, different, output = replay(read(path))
    assert walks > 200 and different == 0, output[:4000]


def test_a_walk_from_another_place_differs():
    walks, different, _ = replay(
        re.sub(r"^(walk \w+) \w+", r"\1 1000", read(RECORDINGS / "x86_64-17.zst"), flags=re.M))
    assert different > walks * 0.9
