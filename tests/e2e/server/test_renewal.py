"""Tokens and certificates change while the server runs."""

import contextlib
import shutil
import socket
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection

import grpc
import pytest

from support.rpc import Api
from support.server import Server
from support.waiting import wait_for

OLD, NEW = "old-0123456789abcdef-made-up", "new-0123456789abcdef-made-up"


@contextlib.contextmanager
def logging(server, text):
    """Waits, after the block, for one more line of the log with that text."""
    before = server.log().count(text)
    yield
    wait_for(lambda: server.log().count(text) > before, f"'{text}' in the log")


def accepted_tokens(server):
    accepted = []
    for token in (OLD, NEW, None):
        try:
            over_grpc = Api(server.address, token).GetStatus() is not None
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAUTHENTICATED
            over_grpc = False
        with contextlib.closing(HTTPConnection(server.http_address, timeout=60)) as connection:
            connection.request("GET", "/api/v1/GetStatus",
                               headers={"Authorization": f"Bearer {token}"} if token else {})
            assert connection.getresponse().status == (200 if over_grpc else 401)
        accepted += [token] if over_grpc else []
    return accepted


def test_tokens(tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"read {OLD}\n")
    with Server(tmp_path, "--tokens", tokens, http=True) as server:
        for content, reason in [(f"read {OLD}"[:-4], "in the middle of a token"),
                                (f"read {NEW}\nread", "line 2"), ("", "no token")]:
            with logging(server, reason):
                tokens.write_text(content)
            assert accepted_tokens(server) == [OLD]
        with logging(server, "No such file"):
            tokens.unlink()
        assert accepted_tokens(server) == [OLD]

        open_connection = Api(server.address, OLD)
        open_connection.GetStatus()
        with logging(server, "reloaded"):
            tokens.write_text(f"read {NEW}")
        assert accepted_tokens(server) == [NEW]
        with pytest.raises(grpc.RpcError, match="does not know that token"):
            open_connection.GetStatus()
        assert "0123456789" not in server.log()


def test_tokens_from_a_pipe_stay(tmp_path):
    script = f'exec "$@" --tokens <(echo read {OLD})'
    with Server(tmp_path, http=True, prefix=["bash", "-c", script, "bash"]) as server:
        assert accepted_tokens(server) == [OLD]


def issue(directory):
    """A self-signed tls.crt with its tls.key, and itself as ca.crt."""
    directory.mkdir()
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-nodes",
                    "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={directory.name}",
                    "-addext", "subjectAltName=IP:127.0.0.1",
                    "-out", "tls.crt", "-keyout", "tls.key"],
                   cwd=directory, capture_output=True, check=True)
    shutil.copy(directory / "tls.crt", directory / "ca.crt")
    return directory


def assert_shows(server, issued):
    """Each port has that certificate, to a client that trusts no other."""
    context = ssl.create_default_context(cafile=issued / "ca.crt")
    context.set_alpn_protocols(["h2", "http/1.1"])
    for address in (server.address, server.http_address):
        with socket.create_connection(tuple(address.split(":")), timeout=60) as plain:
            context.wrap_socket(plain, server_hostname="127.0.0.1").close()
    assert server.crashctl.json("list", "--tls-ca", issued / "ca.crt") == []


def test_a_certificate_that_is_written_in_place(tmp_path):
    old, new = issue(tmp_path / "old"), issue(tmp_path / "new")
    live = shutil.copytree(old, tmp_path / "live")
    certificate, key = live / "tls.crt", live / "tls.key"
    with Server(tmp_path, "--tls-cert", certificate, "--tls-key", key, http=True) as server:
        chain = (new / "tls.crt").read_text()
        for file, content, reason in [
            (certificate, chain[:200], "the certificate is not a whole"),
            (certificate, chain, "does not match"),
            (key, (new / "tls.key").read_text()[:100], "the key is not a whole"),
            (certificate, chain + chain[:200], "the certificate is not a whole"),
        ]:
            with logging(server, reason):
                file.write_text(content)
            assert_shows(server, old)
        with logging(server, "reloaded"):
            shutil.copytree(new, live, dirs_exist_ok=True)
        assert_shows(server, new)


def accepts_client(server, trusted, own):
    done = server.crashctl.run("list", "--tls-ca", trusted / "ca.crt",
                               "--tls-cert", own / "tls.crt", "--tls-key", own / "tls.key")
    context = ssl.create_default_context(cafile=trusted / "ca.crt")
    context.load_cert_chain(own / "tls.crt", own / "tls.key")
    web = HTTPSConnection(server.http_address, timeout=60, context=context)
    with contextlib.closing(web):
        try:
            web.request("GET", "/api/v1/GetStatus")
            accepted = web.getresponse().status == 200
        except (ssl.SSLError, ConnectionError):
            accepted = False
    assert accepted == (done.returncode == 0), done.stderr
    return accepted


def test_a_secret_that_kubernetes_swaps(tmp_path):
    """Its files are links through the link ..data, which a rename points at a new directory."""
    old, new = issue(tmp_path / "old"), issue(tmp_path / "new")
    (tmp_path / "..data").symlink_to("old")
    flags = []
    for flag, name in ("cert", "tls.crt"), ("key", "tls.key"), ("client-ca", "ca.crt"):
        (tmp_path / name).symlink_to(f"..data/{name}")
        flags += [f"--tls-{flag}", tmp_path / name]
    with Server(tmp_path, *flags, http=True) as server:
        assert accepts_client(server, old, old) and not accepts_client(server, old, new)
        with logging(server, "reloaded"):
            (tmp_path / "..data_tmp").symlink_to("new")
            (tmp_path / "..data_tmp").replace(tmp_path / "..data")
        assert accepts_client(server, new, new) and not accepts_client(server, new, old)

        trusted = shutil.copytree(new, tmp_path / "trusted")
        with logging(server, "the clients' CA is not a whole"):
            (new / "ca.crt").write_text("")
        assert accepts_client(server, trusted, new) and not accepts_client(server, trusted, old)
