"""Alerts: what routing adds to ingest, and how quickly every report is passed on."""

import time

from bench.rows_fleet import cpu_of
from bench.rows_server import load
from support.alerts import Receiver, sql, write_alerts
from support.server import Server, free_port

STORED, UPLOADS, FORWARDED = 100_000, 20_000, 2000
QUERIES = ["service:checkout", "service:search,ledger", "frame:*rocksdb*", "@tenant:acme",
           "kind:oom_killed", "jvm:21", "-host:canary*", "signal:SIGABRT", "rocksdb"]


def cpu_for(server, count, tables):
    """Seconds, until those tables are empty."""
    before = cpu_of([server.process])
    load("batch", server.address, count)
    while any(sql(server, f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
        time.sleep(0.2)
    return cpu_of([server.process]) - before


def run(bench):
    directory = bench.directory()
    with Server(directory, "--max-rate", 0) as server:
        load("fill", server.address, STORED)

    def ingest(routes):
        copy = bench.directory()
        (copy / "server.db").write_bytes((directory / "server.db").read_bytes())
        down = {"hook": {"webhook": f"http://127.0.0.1:{free_port()}"}}
        flags = ["--alerts", write_alerts(copy, down, routes)] if routes else []
        with Server(copy, "--max-rate", 0, *flags) as server:
            return cpu_for(server, UPLOADS, ["alert_queue"]) / UPLOADS * 1e6

    every = [{"to": "hook"}]
    costs = bench.interleaved({
        "no alerts": lambda: ingest([]), "one route": lambda: ingest(every),
        "ten routes": lambda: ingest(every + [{"to": "hook", "query": one} for one in QUERIES])},
        rounds=3)
    for name in ("one route", "ten routes"):
        bench.compare(f"CPU for each report, with {name}", costs[name], "no alerts",
                      costs["no alerts"], unit="us")

    for kind, url in (("sentry", "http://key@{}/1"), ("otlp", "http://{}")):
        copy = bench.directory()
        with Receiver() as receiver, Server(copy, "--alerts", write_alerts(
                copy, {kind: {kind: url.format(receiver.address)}},
                [{"to": kind, "events": "report"}])) as server:
            taken = cpu_for(server, FORWARDED, ["alert_queue", "outbox"])
        bench.figure(f"CPU for each report, stored and sent to {kind}", taken / FORWARDED * 1e6,
                     "us")
