import os
import subprocess

import pytest

from support.sites import Site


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
