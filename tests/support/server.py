"""Starting epitaph-server and running crashctl."""

import json
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from support.paths import CRASHCTL, SERVER
from support.waiting import wait_for


def clean_environment(**variables):
    """This process's environment without Epitaph's own variables, and with the given ones."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("EPITAPH_")}
    return kept | {name: str(value) for name, value in variables.items()}


def reserve_port():
    """A socket that keeps the kernel from giving its port to anyone else. It refuses connections,
    and a server that is told the port can still listen there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def free_port():
    """A port that stays reserved until this process ends."""
    holder = reserve_port()
    port = holder.getsockname()[1]
    holder.detach()
    return port


class Crashctl:
    """crashctl with some variables set: EPITAPH_DIR for local mode, or EPITAPH_SERVER."""

    def __init__(self, **variables):
        self.environment = clean_environment(**variables)

    def run(self, *arguments, **options):
        """Returns the finished process, whatever its status."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(
            [CRASHCTL, *map(str, arguments)],
            env=self.environment,
            text=True,
            capture_output=True,
            timeout=120,
            check=False,
            **options,
        )

    def __call__(self, *arguments, **options):
        """Returns the output of a command that must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments, **options):
        """Returns the message of a command that must fail."""
        done = self.run(*arguments, **options)
        assert done.returncode in (1, 2), (done.returncode, done.stdout, done.stderr)
        return done.stderr


class Server:
    """A server on loopback, for a `with` block. It keeps its ports when it is started again.

    `address` is for EPITAPH_SERVER, `url` is the dashboard's if `http` is set, and `crashctl` runs
    against it. A `port` can be chosen beforehand, for a server that is to be down at first.
    """

    def __init__(self, directory, *flags, http=False, port=0, database=None, prefix=()):
        Path(directory).mkdir(parents=True, exist_ok=True)
        self.directory = Path(directory)
        self.database = database or self.directory / "server.db"
        self.flags = [str(flag) for flag in flags]
        self.prefix = prefix
        self._reserved = [reserve_port(), reserve_port()]
        rpc_port, http_port = (holder.getsockname()[1] for holder in self._reserved)
        self.address = f"127.0.0.1:{port or rpc_port}"
        self.http_address = f"127.0.0.1:{http_port}" if http else None
        self.url = self.metrics_url = self.process = self.log_path = None

    def start(self):
        http = ["--http", self.http_address] if self.http_address else []
        descriptor, self.log_path = tempfile.mkstemp(".log", "server-", self.directory)
        with open(descriptor, "wb") as log:
            self.process = subprocess.Popen(
                [
                    *self.prefix,
                    SERVER,
                    "--db",
                    self.database,
                    "--listen",
                    self.address,
                    *http,
                    *self.flags,
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=clean_environment(),
            )
        try:
            wait_for(
                lambda: "listening on" in self.log() or self.process.poll() is not None,
                "the server to start",
            )
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.kill()
            raise
        self.url = self.logged(r"dashboard at (\S+)/\n")
        self.metrics_url = self.logged(r"metrics at (\S+)\n")
        return self

    def __del__(self):
        for holder in self._reserved:
            holder.close()

    def log(self):
        return Path(self.log_path).read_text(errors="replace")

    def logged(self, pattern):
        found = re.search(pattern, self.log())
        return found and found[1]

    @property
    def crashctl(self):
        return Crashctl(EPITAPH_SERVER=self.address)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Ends it as a service manager would, and checks that it ends well."""
        self.process.terminate()
        try:
            assert self.process.wait(timeout=60) == 0, self.log()
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, failure, *_):
        if failure:
            self.kill()
        elif self.process.returncode is None:
            self.stop()
