"""PostgreSQL clusters of a test's own, on loopback."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.server import free_port
from support.waiting import wait_for

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=Path("postgres")).parent
# PostgreSQL refuses to run as root.
AS_OWNER = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}


class Cluster:
    """For a `with` block. With a `primary`, it is that cluster's synchronous standby."""

    def __init__(self, primary=None, **settings):
        self.primary = primary
        self.settings = [f"--{name}={value}" for name, value in settings.items()]
        self.port = free_port()
        self.directory = self.process = None
        self._names = (f"test{number}" for number in itertools.count())

    def tool(self, name, *arguments):
        return subprocess.run(
            [PROGRAMS / name, *map(str, arguments)],
            capture_output=True,
            text=True,
            check=False,
            **AS_OWNER,
        )

    def sql(self, statement, database="postgres"):
        done = self.tool("psql", "-XAtc", statement, self.url(database))
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @contextlib.contextmanager
    def holding(self, statement, database):
        """Keeps a transaction open that has run the statement."""
        with subprocess.Popen(
            [PROGRAMS / "psql", "-XAtq", "-vON_ERROR_STOP=1", self.url(database)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **AS_OWNER,
        ) as session:
            print(f"BEGIN; {statement}; SELECT 'held';", file=session.stdin, flush=True)
            assert "held\n" in session.stdout
            yield

    def url(self, database, *others):
        hosts = ",".join(f"127.0.0.1:{cluster.port}" for cluster in (self, *others))
        return f"postgresql://epitaph@{hosts}/{database}"

    def new_database(self, template="template1"):
        name = next(self._names)
        self.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def __enter__(self):
        self.directory = tempfile.mkdtemp(prefix="epitaph-postgres-")
        if AS_OWNER:
            shutil.chown(self.directory, AS_OWNER["user"])
        if self.primary:
            made = self.tool(
                "pg_basebackup",
                "-D",
                self.directory,
                "-R",
                "-N",
                "-c",
                "fast",
                "-d",
                self.primary.url("postgres"),
            )
        else:
            made = self.tool(
                "initdb",
                "-D",
                self.directory,
                "-U",
                "epitaph",
                "-A",
                "trust",
                "-N",
                "-E",
                "UTF8",
                "--locale",
                "C.UTF-8",
            )
        assert made.returncode == 0, made.stderr
        self.process = subprocess.Popen(
            [
                PROGRAMS / "postgres",
                "-D",
                self.directory,
                "-p",
                str(self.port),
                "-h",
                "127.0.0.1",
                "-k",
                "",
                *self.settings,
            ],
            stderr=subprocess.DEVNULL,
            **AS_OWNER,
        )
        wait_for(
            lambda: self.tool("pg_isready", "-d", self.url("postgres")).returncode == 0,
            "PostgreSQL to start",
        )
        if self.primary:
            self.primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
            self.primary.sql("SELECT pg_reload_conf()")
            wait_for(
                lambda: self.primary.sql("SELECT sync_state FROM pg_stat_replication") == "sync",
                "the standby to catch up",
            )
        return self

    def crash(self):
        """Stops it at once, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.directory)
