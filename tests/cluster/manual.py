"""The commands of docs/deploy.md."""

import re
import subprocess
import textwrap

from support.paths import ROOT


def blocks(heading):
    """The indented blocks of one section, in order."""
    section = (ROOT / "docs/deploy.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(r"(?<=\n)(?:    .*\n)+", section)]


def follow(block, directory):
    """Runs a block as a reader would, and returns what it prints."""
    return subprocess.check_output(["bash", "-euo", "pipefail", "-c", block], cwd=directory,
                                   text=True)
