"""Each port goes on answering, whatever its other peers do."""

import contextlib
import resource
import socket
import sqlite3
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from support.made_up import report
from support.rpc import Api, message
from support.server import Server, free_port
from support.waiting import wait_for

# HTTP/2's preface and empty settings, after which gRPC waits for minutes.
GRPC_HELLO = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
HALF_A_REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, "--metrics", ":0", http=True,
                prefix=["prlimit", "--nofile=256:256"]) as running:
        yield running


def addresses(server):
    return {"grpc": server.address, "http": server.http_address,
            "metrics": urlsplit(server.metrics_url).netloc}


def connect(stack, address, says=b""):
    host, port = address.split(":")
    peer = stack.enter_context(socket.create_connection((host, int(port)), timeout=60))
    peer.sendall(says)
    return peer


def get(address, path):
    with contextlib.closing(HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status


def assert_all_answer(server):
    assert Api(server.address).upload(report())[0].group
    assert get(server.http_address, "/api/v1/GetStatus") == 200
    assert get(addresses(server)["metrics"], "/metrics") == 200


def read_to_end(peer):
    with contextlib.suppress(ConnectionResetError):
        while peer.recv(4096):
            pass


@pytest.mark.parametrize("port, says", [
    ("grpc", b""), ("grpc", GRPC_HELLO), ("http", b""), ("http", HALF_A_REQUEST),
    ("metrics", b""), ("metrics", HALF_A_REQUEST)], ids=lambda value: f"{value!s:.10}")
def test_idle_and_slow_peers_make_way(server, port, says):
    with contextlib.ExitStack() as stack:
        peers = [connect(stack, addresses(server)[port], says) for _ in range(300)]
        assert_all_answer(server)
        # Room was made by closing the oldest, and not by waiting for their time to run out.
        read_to_end(peers[0])
        assert "closing idle and slow connections" in server.log()
        assert "Too many open files" not in server.log()


def test_every_port_outlasts_a_lack_of_descriptors(server):
    pid = server.process.pid
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, 256))
    with contextlib.ExitStack() as stack:
        for address in addresses(server).values():
            connect(stack, address)
        wait_for(lambda: server.log().count("Too many open files") == 3, "each port's complaint")
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (256, 256))
    assert_all_answer(server)


def test_a_peer_that_waits_for_its_answer_stays(server):
    api = Api(server.address)
    request = message("UploadRequest", report=report().SerializeToString()).SerializeToString()
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(sqlite3.connect(server.database)))
        database.execute("BEGIN IMMEDIATE")
        api.GetStatus()
        upload = api.channel.unary_unary("/epitaph.v1.Ingest/Upload").future(request, timeout=120)
        # This follows the upload on its connection, which is then the oldest.
        api.GetStatus()
        peers = [connect(stack, server.address, GRPC_HELLO) for _ in range(150)]
        read_to_end(peers[0])
        database.rollback()
        # On a slow machine the server gives up on the database first, which is an answer too.
        assert not upload.exception() or "locked" in upload.details()


def test_a_name_is_served_on_each_of_its_addresses(tmp_path):
    server = Server(tmp_path)
    port = free_port()
    server.address = f"localhost:{port}"
    with server:
        for *_, address in socket.getaddrinfo("localhost", port, flags=socket.AI_ADDRCONFIG):
            socket.create_connection(address[:2], timeout=60).close()
        assert server.crashctl.json("list") == []
