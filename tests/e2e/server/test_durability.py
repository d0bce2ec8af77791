"""No acknowledged report is lost or doubled, whatever happens to the server or its database."""

import concurrent.futures
import contextlib
import os
import random
import secrets
import signal
import sqlite3
import subprocess
import threading
import time
import urllib.request

import grpc
import pytest

from support.alerts import UNDELIVERED, settle
from support.made_up import DAY, report
from support.paths import SERVER
from support.postgres import Cluster
from support.rpc import Api
from support.server import Crashctl, Server
from support.waiting import wait_for


class Load:
    """Uploaders that, like real ones, send each report until it is acknowledged."""

    def __init__(self, address, uploaders=4):
        self.address = address
        self.acknowledged = []
        self.refusals = set()
        self._ending = threading.Event()
        self._threads = [
            threading.Thread(target=self._upload, daemon=True) for _ in range(uploaders)
        ]

    def _upload(self):
        api = Api(self.address)
        while not self._ending.is_set():
            one = report([f"bug_{random.randrange(20)}"], host=secrets.token_hex(1),
                         service=random.choice(["checkout", "search", "billing"]))
            while True:
                try:
                    api.Upload(report=one.SerializeToString())
                    break
                except grpc.RpcError as error:
                    self.refusals.add(error.code())
                    api.channel.close()
                    time.sleep(0.02)
                    api = Api(self.address)
            self.acknowledged.append(one.id)

    def advance(self, count):
        target = len(self.acknowledged) + count
        wait_for(lambda: len(self.acknowledged) >= target, "uploads to go on", 120)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        for thread in self._threads:
            thread.join(60)


def check_holds(server, ids):
    assert sorted(row["id"] for row in server.crashctl.json("list", "--limit", 0)) == sorted(ids)
    groups = server.crashctl.json("groups")
    assert (
        sum(group["total"] for group in groups)
        == sum(group["count"] for group in groups)
        == len(ids)
    )


def copy(*flags):
    return subprocess.run([SERVER, *map(str, flags)], capture_output=True, text=True, check=False)


def test_killing_the_server_a_hundred_times_under_load(tmp_path):
    with Server(tmp_path) as server:
        with Load(server.address) as load:
            for _ in range(100):
                load.advance(random.randrange(1, 60))
                server.kill()
                server.start()
        check_holds(server, load.acknowledged)
    with contextlib.closing(sqlite3.connect(server.database)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_an_upload_is_answered_only_after_the_log_is_synced(tmp_path):
    with Server(tmp_path) as server:
        api = Api(server.address)
        api.upload(report())
        trace = tmp_path / "trace"
        with subprocess.Popen(
            [
                "strace",
                "-fyy",
                "-s",
                "999",
                "-e",
                "fsync,fdatasync,sendmsg",
                "-o",
                trace,
                "-p",
                str(server.process.pid),
            ],
            stderr=subprocess.PIPE,
        ) as tracer:
            try:
                assert b"attached" in tracer.stderr.readline()
                last = api.upload(report())[0].id
                wait_for(lambda: last in trace.read_text(), "the answer to be traced")
            finally:
                tracer.terminate()
    assert "server.db-wal" in trace.read_text().split(last)[0]


@pytest.fixture
def small_disk(tmp_path):
    """A directory, and what to put before a command for which it is a file system of 32 MiB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    with subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c",
         f"mount -t tmpfs -o size=32m none {disk} && echo mounted && exec cat"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
    ) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a small file system in a namespace")
        yield disk, ["nsenter", f"--target={holder.pid}", "--user", "--mount",
                     "--preserve-credentials"]


@pytest.mark.parametrize("way", ["delete", "retention"])
def test_a_full_disk_can_be_freed(small_disk, tmp_path, way):
    disk, inside = small_disk

    def send():
        return Api(server.address).upload(*(
            report(ago=2 * DAY, blobs=[{"data": secrets.token_bytes(4000)}]) for _ in range(100)))

    stored = 0
    with Server(tmp_path, database=disk / "server.db", prefix=inside) as server:
        with pytest.raises(grpc.RpcError, match="disk is full"):
            for _ in range(100):
                stored += len(send())
        server.stop()
        subprocess.run([*inside, "cp", "/dev/zero", disk / "others"], capture_output=True,
                       check=False)
        server.flags = ["--retain-age", "1d"] * (way == "retention")
        server.start()
        if way == "delete":
            assert server.crashctl("delete", "before:1d", "--yes") == f"Deleted {stored} reports\n"
        else:
            assert wait_for(lambda: server.logged(r"retention (.*)\n"), "retention") == (
                f"dropped {stored - 2} reports")
        assert len(server.crashctl.json("list")) == 2 * (way == "retention")
        assert len(send()) == 100


def test_a_full_disk_refuses_uploads_until_there_is_room(small_disk, tmp_path):
    disk, inside = small_disk
    subprocess.check_call([*inside, "fallocate", "-l", "26m", disk / "ballast"])
    with Server(tmp_path, database=disk / "server.db", prefix=inside) as server:
        with Load(server.address) as load:
            wait_for(lambda: load.refusals, "the disk to fill", 120)
            wait_for(lambda: "database or disk is full" in server.log(), "the log to say why")
            known = set(load.acknowledged)
            assert known and known <= {
                row["id"] for row in server.crashctl.json("list", "--limit", 0)
            }
            subprocess.check_call([*inside, "rm", disk / "ballast"])
            load.advance(5)
        assert load.refusals == {grpc.StatusCode.UNAVAILABLE}
        check_holds(server, load.acknowledged)


def test_uploads_wait_out_another_writer(tmp_path):
    with Server(tmp_path) as server, contextlib.closing(
        sqlite3.connect(server.database, timeout=120)
    ) as other:
        with Load(server.address, uploaders=1) as load:
            load.advance(1)
            other.execute("BEGIN IMMEDIATE")
            wait_for(lambda: load.refusals, "the server to stop waiting")
            assert server.crashctl.json("list")
            other.rollback()
            load.advance(1)
        assert load.refusals == {grpc.StatusCode.UNAVAILABLE}
        check_holds(server, load.acknowledged)


def test_a_backup_taken_under_load_restores(server, api, new_database, tmp_path):
    early = [result.id for result in api.upload(*(report() for _ in range(4200)))]
    server.crashctl("ignore", api.GetReport().group.id)
    backup = tmp_path / "backup.db"
    with Load(server.address, uploaders=2) as load:
        load.advance(20)
        before = set(load.acknowledged)
        assert copy("--db", server.database, "--backup", backup).stderr == ""
    assert backup.stat().st_mode & 0o777 == 0o600
    assert copy("--db", server.database, "--restore", backup).returncode == 1
    check_holds(server, early + load.acknowledged)

    restored = Server(tmp_path / "restored", database=new_database())
    assert copy("--db", restored.database, "--restore", backup).stderr == ""
    with restored:
        held = {row["id"] for row in restored.crashctl.json("list", "--limit", 0)}
        assert before | set(early) <= held <= {*early, *load.acknowledged}
        assert restored.crashctl("show", early[0]) == server.crashctl("show", early[0])
        check_holds(restored, [*held, Api(restored.address).upload(report())[0].id])
        assert [group["count"] for group in restored.crashctl.json("groups", "state:ignored")] == [
            4201
        ]


def test_an_interrupted_backup_leaves_nothing_behind(server, api, tmp_path):
    api.upload(*(report(blobs=[{"data": secrets.token_bytes(100_000)}]) for _ in range(150)))
    place = tmp_path / "backups"
    place.mkdir()
    backup, partial = place / "backup.db", place / "backup.db.partial"

    def interrupt(how):
        """Whether it caught the copy under way."""
        with subprocess.Popen([SERVER, "--db", server.database, "--backup", backup]) as process:
            with contextlib.suppress(FileNotFoundError):
                while process.poll() is None and not (partial.exists() and partial.stat().st_size):
                    time.sleep(0.001)
            process.send_signal(how)
        finished = backup.exists()
        backup.unlink(missing_ok=True)
        return not finished

    wait_for(lambda: interrupt(signal.SIGTERM), "a copy to be interrupted")
    assert os.listdir(place) == []
    wait_for(lambda: interrupt(signal.SIGKILL), "a copy to be killed")
    assert copy("--db", server.database, "--backup", backup).returncode == 0
    assert os.listdir(place) == ["backup.db"]
    assert Crashctl().json("--db", backup, "stats")["count"] == 150


def test_a_silent_postgresql_holds_up_no_upload_metrics_or_stop(tmp_path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with Cluster(fsync="off") as own:
        with Server(tmp_path, "--metrics", ":0", database=own.url("postgres")) as server:
            api = Api(server.address)
            api.upload(report())
            with own.frozen(), concurrent.futures.ThreadPoolExecutor(1) as pool:
                page = pool.submit(lambda: opener.open(server.metrics_url).read())
                with pytest.raises(grpc.RpcError, match="UNAVAILABLE(.|\n)*gave no answer"):
                    api.upload(report())
                assert b"epitaph_database_up 0" in page.result()
            api.upload(report())
            with concurrent.futures.ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
                stack.enter_context(own.holding("LOCK TABLE reports", "postgres"))
                pool.submit(api.upload, report())
                wait_for(lambda: own.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1",
                         "an upload to be under way")
                with own.frozen():
                    server.stop()
                assert "gave no answer in 2 s" in server.log()


def test_two_servers_on_one_database_count_and_announce_once(cluster, receiver, tmp_path):
    database = cluster.url(cluster.new_database())
    reports = [report([f"bug_{number % 10}"], host=f"node-{number % 70}") for number in range(300)]
    with Server(tmp_path, "--webhook", receiver.url, database=database) as one, Server(
        tmp_path, "--webhook", receiver.url, database=database
    ) as other:

        def send(server):
            api = Api(server.address)
            for each in reports:
                api.upload(each)

        senders = [threading.Thread(target=send, args=(server,)) for server in (one, other)]
        for sender in senders:
            sender.start()
        for sender in senders:
            sender.join()
        for server in (one, other):
            check_holds(server, [each.id for each in reports])
        settle(one, UNDELIVERED)
    groups = [event["group"] for event in receiver.events if event["event"] == "group.new"]
    assert len(groups) == len(set(groups)) == 10


def test_a_failover_to_a_synchronous_standby_under_load(tmp_path):
    with Cluster() as primary, Cluster(primary) as standby:
        with Server(tmp_path, database=primary.url("postgres", standby)) as server:
            with Load(server.address) as load:
                load.advance(100)
                assert server.crashctl.json("groups")
                primary.crash()
                wait_for(lambda: load.refusals, "uploads to be refused")
                standby.sql("SELECT pg_promote()")
                load.advance(100)
            assert load.refusals == {grpc.StatusCode.UNAVAILABLE}
            check_holds(server, load.acknowledged)


def test_a_database_that_went_back_in_time_labels_later_reports_right(cluster, tmp_path):
    """As after a failover to a standby that was behind."""
    earlier = cluster.new_database()
    with Server(tmp_path, database=cluster.url(earlier)):
        pass
    name = cluster.new_database(earlier)
    with Server(tmp_path, database=cluster.url(name)) as server:
        api = Api(server.address)
        api.upload(report(host="lost"))
        cluster.sql(f"DROP DATABASE {name} WITH (FORCE)")
        cluster.sql(f"CREATE DATABASE {name} TEMPLATE {earlier}")
        api.upload(report(host="new"), report(host="lost"))
        assert [(row.service, row.host) for row in api.ListReports().reports] == [
            ("checkout", "lost"), ("checkout", "new")]
