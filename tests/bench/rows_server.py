"""The server: durable ingest, and queries on 100,000 and on 1,000,000 reports.

Filling the databases takes a few minutes. If EPITAPH_BENCH_DATABASES names a directory, they are
kept there and used again.
"""

import functools
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from bench.table import timed
from support.paths import BUILD, CRASHCTL, SERVER
from support.postgres import Cluster
from support.rpc import Api
from support.server import Server, clean_environment

SMALL, LARGE = 100_000, 1_000_000
UPLOADS = 20_000
NARROW = (
    "service:checkout signal:SIGSEGV frame:*rocksdb* jvm:21* since:7d -host:canary* tenant:acme"
)


def load(mode, where, count):
    """Reports a second."""
    return float(
        subprocess.check_output([BUILD / "tests/bench/server_load", mode, where, str(count)])
    )


@functools.cache
def filled(bench, count):
    directory = Path(os.environ.get("EPITAPH_BENCH_DATABASES") or bench.directory())
    database = directory / f"reports-{count}.db"
    if not database.exists():
        partial = directory / "partial.db"
        for stale in directory.glob("partial.db*"):
            stale.unlink()
        with Server(bench.directory(), "--max-rate", 0, database=partial) as server:
            load("fill", server.address, count)
        partial.rename(database)
    return database


def peak_megabytes(process):
    """Zero once it has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def timed_call(method, **fields):
    start = time.perf_counter()
    method(**fields)
    return (time.perf_counter() - start) * 1000


def measure_queries(bench, servers):
    apis = {server: Api(server.address) for server in servers}
    top = {server.database: api.ListGroups(limit=1).groups[0] for server, api in apis.items()}

    def compare(label, measure):
        small, large = bench.interleaved(
            {server: functools.partial(measure, server) for server in servers}
        ).values()
        bench.compare(label, large, "at 100,000", small, at_most=2)

    def first_and_again(label, measure):
        """The first time is on a server that has just started, and so remembers nothing."""

        def first(server):
            with Server(server.directory, database=server.database) as fresh:
                apis[fresh] = Api(fresh.address)
                apis[fresh].GetRules()
                taken = measure(fresh)
                apis.pop(fresh).channel.close()
            return taken

        compare(f"{label}, first time", first)
        compare(label, measure)

    def command(*words, local=False):
        def measure(server):
            group = top[server.database]
            filled_in = [word.format(group=group.id, report=group.latest_report) for word in words]
            where = ["--db", server.database] if local else ["--server", server.address]
            return timed(CRASHCTL, *where, *filled_in, env=clean_environment())

        label = f"crashctl {' '.join(words).replace(NARROW, '(seven terms)')}"
        if local:
            compare(f"{label}, local", measure)
        else:
            first_and_again(label, measure)

    def call(method, of_group=False, **fields):
        def measure(server):
            group = {"id": top[server.database].id} if of_group else {}
            return timed_call(getattr(apis[server], method), **fields, **group)

        first_and_again(f"{method} {fields.get('query', '')}".strip(), measure)

    for words in (["list", NARROW], ["groups", "since:24h"], ["groups", NARROW],
                  ["groups", "-host:canary*"], ["groups", "--sort", "hosts"]):
        command(*words)
    for words in (["list"], ["list", "timeout"], ["show", "{report}"], ["groups"],
                  ["groups", "service:checkout"], ["stats"], ["group", "{group}"]):
        command(*words)
        command(*words, local=True)
    for method in ("ListReports", "GetReport", "GetStatus"):
        call(method)
    call("GetGroup", of_group=True)
    call("CompleteQuery", query="host:")
    for query in ("", "since:24h", "-host:canary*"):
        for method in ("ListGroups", "CountOverTime", "TopValues"):
            call(method, query=query)
        call("CompareGroup", of_group=True, query=query)


def measure_ingest(bench, database):
    def into_server(mode):
        directory = bench.directory()
        shutil.copy(database, directory / "server.db")
        os.sync()
        with Server(directory, "--max-rate", 0) as server:
            rate = load(mode, server.address, UPLOADS)
            peaks.append(peak_megabytes(server.process))
        shutil.rmtree(directory)
        return 1e6 / rate

    peaks = []
    each = bench.interleaved(
        {
            "sqlite": lambda: 1e6 / load("sqlite", bench.directory() / "bare.db", UPLOADS),
            "upload": lambda: into_server("upload"),
            "batch": lambda: into_server("batch"),
        },
        rounds=3,
    )
    for mode, label in (("upload", "one report a call"), ("batch", "64 reports a call")):
        bench.compare(
            f"ingest of 8 KB, {label}",
            each[mode],
            "bare SQLite",
            each["sqlite"],
            at_most=3,
            unit="us",
        )
    bench.figure("peak memory while ingesting", max(peaks), "MB", at_most=256)


def measure_postgresql(bench, database):
    """In an empty database, most reports bring a stack or a value that is new."""
    with Cluster() as cluster:
        for label, source in (("empty", None), ("with 100,000", database)):
            url = cluster.url(cluster.new_database())
            if source:
                timed(SERVER, "--db", url, "--restore", source)
            with Server(bench.directory(), "--max-rate", 0, database=url) as server:
                rate = load("upload", server.address, UPLOADS)
            bench.figure(f"ingest of 8 KB on PostgreSQL, {label}", 1e6 / rate, "us")


def run(bench):
    small, large = (filled(bench, count) for count in (SMALL, LARGE))
    with Server(bench.directory(), database=small) as few, Server(
        bench.directory(), database=large
    ) as many:
        measure_queries(bench, [few, many])
        bench.figure("peak memory while querying", peak_megabytes(many.process), "MB", at_most=256)
    measure_ingest(bench, large)
    measure_postgresql(bench, small)
