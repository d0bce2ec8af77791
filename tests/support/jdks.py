"""The JDKs under test: Debian's, and those that EPITAPH_TEST_JDKS lists, separated by colons."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Jdk:
    home: Path
    major: int

    @staticmethod
    def at(home):
        banner = subprocess.check_output(
            [Path(home) / "bin/java", "-fullversion"], stderr=subprocess.STDOUT, text=True)
        return Jdk(Path(home), int(re.search(r'version "(?:1\.)?(\d+)', banner)[1]))

    def tool(self, name):
        return self.home / "bin" / name

    @property
    def java(self):
        return self.tool("java")


DEBIAN_JDK = Jdk.at(next(Path("/usr/lib/jvm").glob("java-17-openjdk-*")))
OTHER_JDKS = [Jdk.at(home) for home in os.environ.get("EPITAPH_TEST_JDKS", "").split(":") if home]
JDKS = sorted([DEBIAN_JDK, *OTHER_JDKS], key=lambda jdk: jdk.major)


def on_jdks(since=8):
    """Runs a test once for each JDK from `since` on, given as its argument `jdk`."""
    absent = pytest.param(
        None, marks=pytest.mark.skip(reason=f"EPITAPH_TEST_JDKS names no JDK {since} or later"))
    chosen = [pytest.param(jdk, id=f"jdk{jdk.major}") for jdk in JDKS if jdk.major >= since]
    return pytest.mark.parametrize("jdk", chosen or [absent])
