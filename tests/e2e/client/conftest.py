import os
import signal
import socket
import subprocess

import pytest

from support.paths import EPITAPH
from support.runs import Runs
from support.waiting import wait_for


@pytest.fixture
def runs(tmp_path):
    runs = Runs(tmp_path)
    yield runs
    runs.end_all()


class Sidecar:
    """`epitaph serve`, on the EPITAPH_DIR of `runs`."""

    def __init__(self, runs):
        self.runs = runs
        # Relative, since a socket's path holds only 108 bytes.
        self.env = {"EPITAPH_SOCKET": "sidecar"}
        self.process = None

    def listens(self):
        directory = os.open(self.runs.directory, os.O_PATH)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
            error = probe.connect_ex(f"/proc/self/fd/{directory}/sidecar")
        os.close(directory)
        return error == 0

    def start(self, *wrapper):
        self.process = subprocess.Popen(
            [*wrapper, EPITAPH, "serve", "--socket", "sidecar"], cwd=self.runs.directory,
            env=self.runs.env, start_new_session=True)
        wait_for(self.listens, "the sidecar")

    def stop(self, how=signal.SIGTERM):
        """SIGTERM lets it finish what is in flight."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGCONT)
            os.killpg(self.process.pid, how)
            self.process.wait(60)
        wait_for(lambda: not self.runs.handlers(), "the sidecar's workers to end")


@pytest.fixture
def sidecar(runs):
    sidecar = Sidecar(runs)
    yield sidecar
    sidecar.stop(signal.SIGKILL)


@pytest.fixture
def unshare():
    """The start of a command that runs another as init of a new PID namespace."""
    command = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*command, "true"], capture_output=True).returncode != 0:
        pytest.skip("this system does not allow new PID namespaces")
    return command
