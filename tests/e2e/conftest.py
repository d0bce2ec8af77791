import ctypes
import os
import signal
import subprocess

import pytest

from support.cgroups import memory_cgroup
from support.sites import Site

# A run in the background, or under nohup, ignores these, and so would every program under test.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        ctypes.CDLL(None).signal(number, None)  # a worker of xdist may not be the main thread


@pytest.fixture
def site():
    site = Site()
    yield site
    site.remove()


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("only root can run programs as other users")


@pytest.fixture
def container(root):
    """The start of a command that runs another as PID 1, with mounts of its own."""
    command = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow new namespaces")
    return command


@pytest.fixture
def in_small_cgroup(site):
    with memory_cgroup(site, 64 << 20) as cgroup:
        yield cgroup.enter


@pytest.fixture(params=["run", "sidecar", "own handler"])
def launch(request, site):
    """Starts a command with the client, in each of the ways that there are."""
    if request.param == "sidecar":
        site.serve()
    return lambda *command, through=(), **env: site.launch(
        *through, *site.wrapper(request.param), *command, **env)
