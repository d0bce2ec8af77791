"""Safe defaults, tokens, TLS and metrics."""

import contextlib
import sqlite3
import subprocess
import urllib.request

import grpc
import pytest

from support.made_up import report
from support.paths import SERVER
from support.rpc import Api, definitions
from support.server import Crashctl, Server, clean_environment

TOKENS = {scope: f"{scope}-0123456789abcdef" for scope in ("ingest", "read", "symbols", "admin")}


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(
        "\ufeff# The fleet.\r\n"
        + "".join(f"{scope} {token}\r\n" for scope, token in TOKENS.items())
    )
    return path


def refusal(tmp_path, *flags, database="server.db"):
    listen = [] if "--listen" in flags else ["--listen", ":0"]
    done = subprocess.run(
        [SERVER, "--db", tmp_path / database, *listen, *flags],
        capture_output=True,
        text=True,
        timeout=60,
        env=clean_environment(),
        check=False,
    )
    assert done.returncode == 1
    return done.stderr


def test_it_refuses_to_face_a_network_unprotected(tmp_path, tokens):
    # The database cannot be made, so a server that missed the check would still bind nothing.
    for flag in ("--listen", "--http"):
        flags = [flag, "0.0.0.0:0"]
        assert "needs --tokens" in refusal(tmp_path, *flags, database="absent/server.db")
        assert "needs --tls-cert" in refusal(
            tmp_path, *flags, "--tokens", tokens, database="absent/server.db"
        )
        assert "cannot create" in refusal(
            tmp_path, *flags, "--tokens", tokens, "--behind-tls-proxy", database="absent/server.db"
        )


@pytest.mark.parametrize(
    "content, reason",
    [("", "no token"), ("read short", "at least 16"), ("s3cret-0123456789abcdef read", "line 1")],
)
def test_a_bad_tokens_file_is_refused_without_showing_a_secret(tmp_path, tokens, content, reason):
    tokens.write_text(content)
    message = refusal(tmp_path, "--tokens", tokens)
    assert reason in message and "s3cret" not in message


def test_a_second_server_cannot_take_the_port(tmp_path):
    with Server(tmp_path) as server:
        assert f"cannot listen on {server.address}" in refusal(tmp_path, "--listen", server.address)


def test_foreign_and_later_databases_are_left_alone(tmp_path):
    with Server(tmp_path) as server:
        assert server.database.stat().st_mode & 0o777 == 0o600
    for name, change in (
        ("server.db", "INSERT INTO migrations VALUES (99)"),
        ("other.db", "CREATE TABLE t (x)"),
    ):
        with contextlib.closing(sqlite3.connect(tmp_path / name)) as database:
            database.executescript(change)
    foreign = (tmp_path / "other.db").read_bytes()
    assert "version 99, from a later Epitaph" in refusal(tmp_path)
    assert "not a database of Epitaph" in refusal(tmp_path, database="other.db")
    assert (tmp_path / "other.db").read_bytes() == foreign


def test_each_method_needs_its_scope(tmp_path, tokens):
    needed = {"Ingest": "ingest", "Query": "read", "Admin": "admin",
              "UploadSymbols": "symbols", "ListSymbols": "symbols"}
    with Server(tmp_path, "--tokens", tokens) as server:
        for scope, token in [*TOKENS.items(), (None, None), (None, TOKENS["admin"] * 2)]:
            api = Api(server.address, token)
            for name, (service, _) in definitions()[1].items():
                try:
                    getattr(api, name)()
                    code = None
                except grpc.RpcError as error:
                    code = error.code()
                assert (code == grpc.StatusCode.UNAUTHENTICATED) == (scope is None), name
                assert (code == grpc.StatusCode.PERMISSION_DENIED) == (
                    scope not in (None, "admin", needed.get(name, needed[service]))
                ), name
        assert "set EPITAPH_TOKEN" in server.crashctl.error("list")
        (tmp_path / "token").write_text(TOKENS["read"] + "\r\n")
        assert (
            Crashctl(EPITAPH_SERVER=server.address, EPITAPH_TOKEN_FILE=tmp_path / "token").json(
                "list"
            )
            == []
        )


def certificate(directory, name, issuer=None):
    signed = (
        [
            "-CA",
            f"{issuer}.pem",
            "-CAkey",
            f"{issuer}.key",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]
        if issuer
        else []
    )
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            f"/CN={name}",
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.pem",
            *signed,
        ],
        cwd=directory,
        check=True,
        capture_output=True,
    )
    return ["--tls-cert", directory / f"{name}.pem", "--tls-key", directory / f"{name}.key"]


def test_tls_and_mutual_tls(tmp_path):
    for authority in ("ca", "other"):
        certificate(tmp_path, authority)
    own, client, stranger = (
        certificate(tmp_path, *names)
        for names in (("server", "ca"), ("client", "ca"), ("stranger", "other"))
    )
    trust = ["--tls-ca", tmp_path / "ca.pem"]
    with Server(tmp_path, *own) as server:
        assert server.crashctl.json("list", *trust) == []
        assert "if it uses TLS, write https://" in server.crashctl.error("list")
        assert "unavailable" in server.crashctl.error("list", "--tls-ca", tmp_path / "other.pem")
    with Server(tmp_path, *own, "--tls-client-ca", tmp_path / "ca.pem") as server:
        assert server.crashctl.json("list", *trust, *client) == []
        for flags in ([], stranger):
            assert "unavailable" in server.crashctl.error("list", *trust, *flags)


def test_metrics(new_database, tmp_path):
    with Server(tmp_path, "--metrics", ":0", database=new_database()) as server:
        one = report(suppressed=2)
        Api(server.address).upload(one, one, report(id="bad"))
        server.crashctl.error("list", "since:never")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            server.metrics_url
        ) as page:
            values = dict(
                line.rsplit(" ", 1) for line in page.read().decode().splitlines() if line[0] != "#"
            )
    assert (
        values.items()
        >= {
            'epitaph_reports_total{outcome="stored"}': "1",
            'epitaph_reports_total{outcome="duplicate"}': "1",
            'epitaph_reports_total{outcome="rejected"}': "1",
            'epitaph_groups{state="open"}': "1",
            'epitaph_requests_total{code="invalid_argument",method="ListReports"}': "1",
            'epitaph_request_seconds_count{method="UploadBatch"}': "1",
            "epitaph_crashes": "3",
            "epitaph_database_up": "1",
        }.items()
    )
