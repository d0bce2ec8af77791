"""Heartbeats: what 100,000 handlers cost the server, and what each costs its host.

It runs on SQLite and on PostgreSQL. First every handler sends its first heartbeat, over one
connection. Then some send their next at the fleet's pace, each over a new TLS connection.
"""

import concurrent.futures
import functools
import hashlib
import os
import subprocess
import time
import urllib.request
from pathlib import Path

import grpc

from bench.rows_memory import family
from bench.rows_server import peak_megabytes, timed_call
from bench.rows_watching import cpu_seconds
from support.heartbeats import heartbeat, watch
from support.paths import EPITAPH
from support.postgres import Cluster
from support.rpc import Api, message
from support.server import Server, clean_environment

HANDLERS = 100_000
SERVICES = 500
INTERVAL = 300
PACED_SECONDS = 20
PATH = "/epitaph.v1.Ingest/Heartbeat"


def request(number, sequence):
    """One pod in twenty is a canary. All have run for a day."""
    service = f"service-{number % SERVICES}"
    pod = f"{service}-7d9f8b6c5-{number:05x}"
    watched = watch(service, "2.5.0" if number // SERVICES % 20 == 0 else "2.4.1",
                    hours=24 + sequence * INTERVAL / 3600, pod=pod, pod_namespace="production",
                    node=f"node-{number // 30}")
    fields = heartbeat(watched, handler=hashlib.md5(pod.encode()).hexdigest(), sequence=sequence,
                       host=pod, interval_seconds=3600)
    return message("HeartbeatRequest", **fields).SerializeToString()


def cpu_of(processes):
    """Seconds, with all their threads and children."""
    def ticks(pid):
        try:
            fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
            return sum(map(int, fields[11:15]))
        except OSError:
            return 0
    total = sum(ticks(pid) for top in processes for pid in family(top.pid))
    return total / os.sysconf("SC_CLK_TCK")


def certificate(directory):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-nodes", "-subj", "/CN=bench",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-out", "tls.crt", "-keyout", "tls.key"],
                   cwd=directory, capture_output=True, check=True)
    return directory / "tls.crt", directory / "tls.key"


def measure_server(bench, name, database, *others):
    directory = bench.directory()
    public, private = certificate(directory)
    credentials = grpc.ssl_channel_credentials(public.read_bytes())
    flags = ("--tls-cert", public, "--tls-key", private, "--metrics", "127.0.0.1:0")
    with Server(directory, *flags, database=database) as server:
        def connect():
            return grpc.secure_channel(server.address, credentials, [
                ("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)])

        def send_alone(number):
            with connect() as channel:
                channel.unary_unary(PATH)(request(number, 2), timeout=60)

        api = Api(server.address)
        api.channel = connect()
        processes = (server.process, *others)
        before, size = cpu_of(processes), api.GetStatus().database_bytes
        send = api.channel.unary_unary(PATH)
        for first in range(0, HANDLERS, 100):
            for call in [send.future(request(number, 1)) for number in range(first, first + 100)]:
                call.result()
        bench.figure(f"{name}: CPU for all to send their first", cpu_of(processes) - before, "s")

        count = HANDLERS * PACED_SECONDS // INTERVAL
        before, start = cpu_of(processes), time.monotonic()
        with concurrent.futures.ThreadPoolExecutor(32) as pool:
            calls = []
            for number in range(count):
                time.sleep(max(0, start + number * PACED_SECONDS / count - time.monotonic()))
                calls.append(pool.submit(send_alone, number * 7919 % HANDLERS))
            for call in calls:
                call.result()
        each = (cpu_of(processes) - before) / count
        bench.figure(f"{name}: heartbeats sent", count / (time.monotonic() - start), "a second")
        bench.figure(f"{name}: CPU for each, with its TLS handshake", each * 1000, "ms")
        bench.figure(f"{name}: of one core, for the fleet", each * HANDLERS / INTERVAL * 100, "%")

        assert api.GetFleet().coverage.processes == HANDLERS
        times = bench.interleaved({
            "the whole fleet": functools.partial(timed_call, api.GetFleet),
            "one service": functools.partial(timed_call, api.GetFleet, query="service:service-7"),
            "a scrape": functools.partial(
                timed_call, lambda: urllib.request.urlopen(server.metrics_url).read())}, rounds=5)
        for label, taken in times.items():
            bench.figure(f"{name}: {label}", taken, "ms", at_most=1000)
        bench.figure(f"{name}: database", (api.GetStatus().database_bytes - size) / 2**20, "MB")
        bench.figure(f"{name}: peak memory", peak_megabytes(server.process), "MB", at_most=256)


def measure_handler(bench):
    directory = bench.directory()
    public, private = certificate(directory)
    with Server(directory, "--tls-cert", public, "--tls-key", private) as server:
        environment = clean_environment(
            EPITAPH_DIR=directory, EPITAPH_SERVER=server.address, EPITAPH_TLS_CA=public,
            EPITAPH_HEARTBEAT_SECONDS=1)
        with subprocess.Popen([EPITAPH, "serve", "--socket", directory / "socket"],
                              env=environment, stderr=subprocess.DEVNULL) as sidecar:
            time.sleep(1.5)
            before = cpu_seconds(sidecar.pid)
            time.sleep(10)
            each = (cpu_seconds(sidecar.pid) - before) / 10
            sidecar.terminate()
    bench.figure("a sidecar: CPU for each heartbeat", each * 1000, "ms")
    bench.figure("a sidecar: of one core", each / INTERVAL * 100, "%", at_most=0.1)


def run(bench):
    measure_handler(bench)
    measure_server(bench, "SQLite", None)
    with Cluster() as cluster:
        measure_server(bench, "PostgreSQL", cluster.url(cluster.new_database()), cluster.process)
