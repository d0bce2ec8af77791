import contextlib
import http.server
import json
import socket
import threading

import pytest

from support.made_up import DAY, report
from support.postgres import Cluster
from support.rpc import Api
from support.server import Server


@pytest.fixture(scope="session")
def cluster():
    # Autovacuum would change a database's size at moments of its own.
    with Cluster(autovacuum="off", fsync="off") as running:
        yield running


@pytest.fixture(scope="session")
def partitioned(cluster, tmp_path_factory):
    """Makes the name of an empty database that is partitioned by time."""
    template = cluster.new_database()
    with Server(tmp_path_factory.mktemp("template"), database=cluster.url(template)) as server:
        Api(server.address).upload(report(ago=35 * DAY))
        cluster.partition(template)
        server.crashctl("delete", "before:now", "--yes")
    return lambda: cluster.new_database(template)


@pytest.fixture(scope="module", params=["sqlite", "postgresql", "partitioned"])
def new_database(request, tmp_path_factory):
    """Makes a value for --db. Whatever uses this runs on every kind of store."""
    if request.param == "sqlite":
        return lambda: tmp_path_factory.mktemp("store") / "server.db"
    running = request.getfixturevalue("cluster")
    if request.param == "postgresql":
        return lambda: running.url(running.new_database())
    make = request.getfixturevalue("partitioned")
    return lambda: running.url(make())


@pytest.fixture
def server(new_database, tmp_path):
    with Server(tmp_path, database=new_database()) as running:
        yield running


@pytest.fixture
def api(server):
    return Api(server.address)


@pytest.fixture
def receiver():
    """A webhook's receiver, which refuses the first `refusals` events."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            listener.refusals -= 1
            (listener.refused if listener.refusals >= 0 else listener.events).append(event)
            self.send_response(503 if listener.refusals >= 0 else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    def catch_up():
        """It takes one connection at a time, so it closes this one after all earlier ones."""
        with socket.create_connection(listener.server_address) as connection:
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)

    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        listener.events, listener.refused, listener.refusals = [], [], 0
        listener.catch_up = catch_up
        listener.url = f"http://127.0.0.1:{listener.server_port}/hook"
        threading.Thread(target=listener.serve_forever, args=(0.05,)).start()
        stack.callback(listener.shutdown)
        yield listener
