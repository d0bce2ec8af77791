"""The server: durable ingest, and queries on 100,000 and on 1,000,000 reports.

Filling the databases takes a few minutes. If EPITAPH_BENCH_DATABASES names a directory, they are
kept there and used again.
"""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from bench.table import timed
from support.paths import BUILD, CRASHCTL
from support.postgres import Cluster
from support.rpc import Api
from support.server import Server, clean_environment

SMALL, LARGE = 100_000, 1_000_000
UPLOADS = 20_000
# The server remembers sums, so the first time is shown too, unless it is quicker than this.
SLOW_FIRST_MS = 10
NARROW = (
    "service:checkout signal:SIGSEGV frame:*rocksdb* jvm:21* since:7d -host:canary* tenant:acme"
)


def load(mode, where, count):
    """Reports a second."""
    return float(
        subprocess.check_output([BUILD / "tests/bench/server_load", mode, where, str(count)])
    )


def filled(directory, count):
    database = directory / f"reports-{count}.db"
    if not database.exists():
        partial = directory / "partial.db"
        for stale in directory.glob("partial.db*"):
            stale.unlink()
        with Server(directory, "--max-rate", 0, database=partial) as server:
            load("fill", server.address, count)
        partial.rename(database)
    return database


def peak_megabytes(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def measure_queries(bench, servers):
    apis = {server: Api(server.address) for server in servers}
    top = {server: api.ListGroups(limit=1).groups[0] for server, api in apis.items()}

    def compare(label, measure):
        first = [measure(server) for server in servers]
        if first[1] > SLOW_FIRST_MS:
            bench.compare(f"{label}, first time", first[1], "at 100,000", first[0], at_most=2)
        small, large = bench.interleaved(
            {server: lambda server=server: measure(server) for server in servers}
        ).values()
        bench.compare(label, large, "at 100,000", small, at_most=2)

    def command(*words, local=False):
        def measure(server):
            filled_in = [
                word.format(group=top[server].id, report=top[server].latest_report)
                for word in words
            ]
            where = ["--db", server.database] if local else ["--server", server.address]
            return timed(CRASHCTL, *where, *filled_in, env=clean_environment())

        shown = " ".join(words).replace(NARROW, "(seven terms)")
        compare(f"crashctl {shown}{', local' if local else ''}", measure)

    def call(method, query="", of_group=False):
        def measure(server):
            group = {"id": top[server].id} if of_group else {}
            start = time.perf_counter()
            getattr(apis[server], method)(query=query, **group)
            return (time.perf_counter() - start) * 1000

        compare(f"{method} {query}".strip(), measure)

    for words in (
        ["list"],
        ["list", NARROW],
        ["list", "timeout"],
        ["show", "{report}"],
        ["groups"],
        ["groups", "since:24h"],
        ["groups", NARROW],
        ["stats"],
        ["group", "{group}"],
    ):
        command(*words)
    for words in (["list"], ["show", "{report}"], ["groups"]):
        command(*words, local=True)
    for query in ("", "since:24h", "-host:canary*"):
        for method in ("ListGroups", "CountOverTime", "TopValues"):
            call(method, query)
        call("CompareGroup", query, of_group=True)


def measure_ingest(bench, database):
    def into_server(mode):
        directory = bench.directory()
        shutil.copy(database, directory / "server.db")
        os.sync()
        with Server(directory, "--max-rate", 0) as server:
            rate = load(mode, server.address, UPLOADS)
            peaks.append(peak_megabytes(server))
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


def measure_postgresql(bench):
    with Cluster() as cluster:
        with Server(bench.directory(), "--max-rate", 0, database=cluster.url("postgres")) as server:
            rate = load("upload", server.address, UPLOADS)
    bench.figure("ingest of 8 KB on PostgreSQL, one report a call", 1e6 / rate, "us")


def run(bench):
    directory = Path(os.environ.get("EPITAPH_BENCH_DATABASES") or bench.directory())
    small, large = (filled(directory, count) for count in (SMALL, LARGE))
    with Server(bench.directory(), database=small) as few, Server(
        bench.directory(), database=large
    ) as many:
        measure_queries(bench, [few, many])
        bench.figure("peak memory while querying", peak_megabytes(many), "MB", at_most=256)
    measure_ingest(bench, large)
    measure_postgresql(bench)
