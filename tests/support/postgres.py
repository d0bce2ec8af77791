"""PostgreSQL clusters of a test's own, on loopback."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.paths import ROOT
from support.server import free_port
from support.waiting import wait_for

DEBIANS = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=Path("postgres")).parent
PROGRAMS = Path(os.environ.get("EPITAPH_TEST_POSTGRES", DEBIANS))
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

    def partition(self, database):
        self.sql((ROOT / "server/postgres/partition.sql").read_text(), database)

    @contextlib.contextmanager
    def frozen(self):
        """Its connections stay open, and get no answer."""
        os.kill(self.process.pid, signal.SIGSTOP)
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")
        pids = [*map(int, children.read_text().split()), self.process.pid]
        try:
            for pid in pids:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    @contextlib.contextmanager
    def pooler(self, database):
        """Yields the URL of a PgBouncer in transaction mode, which takes its sessions in turns."""
        port = free_port()
        settings, users = Path(self.directory, "pgbouncer.ini"), Path(self.directory, "users")
        users.write_text('"epitaph" ""\n')
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n")
        url = f"postgresql://epitaph@127.0.0.1:{port}/{database}"
        with subprocess.Popen(["/usr/sbin/pgbouncer", "-q", settings], **AS_OWNER) as process:
            try:
                wait_for(lambda: self.tool("pg_isready", "-d", url).returncode == 0, "PgBouncer")
                yield url
            finally:
                process.terminate()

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
