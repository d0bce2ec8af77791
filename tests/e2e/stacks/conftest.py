import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import CRASHERS


@pytest.fixture
def start():
    """Starts tests/crashers/stacks/victim.c in a mode, and waits until it is ready."""
    started = []

    def run(*words, program=CRASHERS / "stacks_victim", wrapper=(), **arguments):
        process = subprocess.Popen(
            [*wrapper, program, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            start_new_session=True, **arguments)
        started.append(process)
        assert process.stdout.readline() == b"ready\n"
        return process

    yield run
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def public_directory():
    """A directory that other users can reach, as pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)
