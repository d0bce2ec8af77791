"""A memory cgroup of our own, beneath the one that the tests run in."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.waiting import wait_for


@dataclass
class Cgroup:
    path: Path
    version1: bool

    @property
    def enter(self):
        """The start of a command that runs another in it."""
        return ["sh", "-c", f'echo $$ >{self.path}/cgroup.procs && exec "$@"', "sh"]

    @property
    def limit_file(self):
        return self.path / ("memory.limit_in_bytes" if self.version1 else "memory.max")

    def held(self):
        """What the kernel could not reclaim."""
        stat = dict(line.split() for line in (self.path / "memory.stat").read_text().splitlines())
        usage = self.path / ("memory.usage_in_bytes" if self.version1 else "memory.current")
        return int(usage.read_text()) - int(stat["active_file"]) - int(stat["inactive_file"])


@contextlib.contextmanager
def memory_cgroup(site, limit):
    lines = Path("/proc/self/cgroup").read_text()
    if version1 := re.search(r"^\d+:memory:(.*)$", lines, re.M):
        parent, swap = f"memory{version1[1]}", "memory.swappiness"
    else:
        parent, swap = "." + re.search(r"^0::(.*)$", lines, re.M)[1], "memory.swap.max"
    cgroup = Cgroup(Path("/sys/fs/cgroup", parent, site.directory.name), bool(version1))
    try:
        cgroup.path.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not cgroup.limit_file.exists():
            pytest.skip("our cgroup does not pass the memory controller on")
        cgroup.limit_file.write_text(str(limit))
        if (cgroup.path / swap).exists():
            (cgroup.path / swap).write_text("0")
        yield cgroup
    finally:
        site.end_all()
        wait_for(lambda: not (cgroup.path / "cgroup.procs").read_text(), "the cgroup to empty")
        cgroup.path.rmdir()
