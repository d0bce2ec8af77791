import ctypes
import os
import signal

import pytest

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


@pytest.fixture(params=["run", "sidecar", "own handler"])
def launch(request, site):
    """Starts a command with the client, in each of the ways that there are."""
    if request.param == "sidecar":
        site.serve()
    return lambda *command, through=(), **env: site.launch(
        *through, *site.wrapper(request.param), *command, **env)
