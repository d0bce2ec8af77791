"""The server: durable ingest, and queries on 100,000 and on 1,000,000 reports.

It runs on SQLite and on PostgreSQL. Filling the databases takes a few minutes. If
EPITAPH_BENCH_DATABASES names a directory, they are kept there and used again.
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
DEFAULT_MS, ANY_MS = 150, 1000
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


def measure_queries(bench, few, many):
    apis = {server: Api(server.address) for server in (few, many)}
    top = {server: api.ListGroups(limit=1).groups[0] for server, api in apis.items()}

    def command(server, words):
        group = top[server]
        filled_in = [word.format(group=group.id, report=group.latest_report) for word in words]
        # In UTC the days of the totals would fit the bars of a trend exactly.
        environment = clean_environment(TZ="America/New_York")
        return timed(CRASHCTL, "--server", server.address, *filled_in, env=environment)

    def call(method, query):
        group = {"id": top[many].id} if method in ("GetGroup", "CompareGroup") else {}
        return timed_call(getattr(apis[many], method), query=query, **group)

    def figure(label, measure, at_most):
        [taken] = bench.interleaved({label: measure}, rounds=3).values()
        bench.figure(label.replace(NARROW, "(seven terms)"), taken, "ms", at_most=at_most)

    for words in (["list"], ["list", "service:checkout"], ["show", "{report}"], ["show", "--last"]):
        small, large = bench.interleaved(
            {server: functools.partial(command, server, words) for server in apis}).values()
        bench.compare(f"crashctl {' '.join(words)}", large, "at 100,000", small, at_most=2)
    for words in (["groups"], ["stats"], ["group", "{group}"]):
        figure(f"crashctl {' '.join(words)}", functools.partial(command, many, words), DEFAULT_MS)
    figure("crashctl groups --sort hosts",
           functools.partial(command, many, ["groups", "--sort", "hosts"]), ANY_MS)
    for query in ("since:7d", NARROW, "state:unresolved", "since:90d", "-host:canary*",
                  "tenant:acme", "region:region-1,region-2,region-3", "frame:handle", "rocksdb",
                  "timeout"):
        for method in ("ListReports", "ListGroups", "CountOverTime", "TopValues", "CompareGroup"):
            figure(f"{method} {query}", functools.partial(call, method, query),
                   DEFAULT_MS if query == "since:7d" else ANY_MS)
    bench.figure("peak memory while querying", peak_megabytes(many.process), "MB", at_most=256)


def measure_ingest(bench, database):
    def into_server(mode):
        os.sync()
        with Server(bench.directory(), "--max-rate", 0, database=database) as server:
            rate = load(mode, server.address, UPLOADS)
            peaks.append(peak_megabytes(server.process))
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
        bench.compare(f"ingest of 8 KB, {label}", each[mode], "bare SQLite", each["sqlite"],
                      at_most=4, unit="us")
    bench.figure("peak memory while ingesting", max(peaks), "MB", at_most=256)


def measure(bench, name, small, large):
    print(f"  {name}")
    with Server(bench.directory(), database=small) as few:
        with Server(bench.directory(), database=large) as many:
            measure_queries(bench, few, many)
    measure_ingest(bench, large)


def run(bench):
    small, large = (filled(bench, count) for count in (SMALL, LARGE))
    measure(bench, "SQLite", small, shutil.copy(large, bench.directory()))
    with Cluster() as cluster:
        names = [cluster.new_database() for _ in range(2)]
        for name, source in zip(names, (small, large)):
            timed(SERVER, "--db", cluster.url(name), "--restore", source)
            cluster.sql("VACUUM", name)
        measure(bench, "PostgreSQL", *map(cluster.url, names))
