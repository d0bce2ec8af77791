import re
import subprocess
from pathlib import Path

import pytest

from support.waiting import wait_for


@pytest.fixture
def container(root):
    """The start of a command that runs another as PID 1, with mounts of its own."""
    command = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow new namespaces")
    return command


@pytest.fixture
def in_small_cgroup(site):
    """The start of a command that runs another in a new memory cgroup of 64 MiB, beneath ours."""
    lines = Path("/proc/self/cgroup").read_text()
    if version1 := re.search(r"^\d+:memory:(.*)$", lines, re.M):
        parent, limit, swap = f"memory{version1[1]}", "memory.limit_in_bytes", "memory.swappiness"
    else:
        parent = "." + re.search(r"^0::(.*)$", lines, re.M)[1]
        limit, swap = "memory.max", "memory.swap.max"
    cgroup = Path("/sys/fs/cgroup", parent, site.directory.name)
    try:
        cgroup.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a cgroup: {error}")
    try:
        if not (cgroup / limit).exists():
            pytest.skip("our cgroup does not pass the memory controller on")
        (cgroup / limit).write_text(str(64 << 20))
        if (cgroup / swap).exists():
            (cgroup / swap).write_text("0")
        yield ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"]
    finally:
        site.end_all()
        wait_for(lambda: not (cgroup / "cgroup.procs").read_text(), "the cgroup to empty")
        cgroup.rmdir()
