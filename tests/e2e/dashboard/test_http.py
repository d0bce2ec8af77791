"""The HTTP API and its guards, on a server of our own."""

import gzip
import json
import re
import socket
import ssl
from http.client import HTTPConnection, HTTPSConnection

import pytest

from support.certificates import self_signed
from support.paths import CRASHERS
from support.runs import Runs
from support.server import Server


def ask(server, path, body=None, method=None, **headers):
    """Returns the response, with its content as `data`: parsed, if it is JSON."""
    connection = HTTPConnection(server.http_address, timeout=60)
    connection.request(method or ("GET" if body is None else "POST"), path,
                       json.dumps(body) if isinstance(body, dict) else body,
                       {name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    response.data = response.read()
    connection.close()
    if response.data and response.headers["Content-Type"] == "application/json":
        response.data = json.loads(response.data)
    return response


def connect(server):
    host, port = server.http_address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("http")
    outcome = Runs(directory).run([CRASHERS / "reading_faults"], env={"EPITAPH_SERVICE": "a b&c"})
    with Server(directory, "--http-host", "crashes.test", http=True) as running:
        running.crashctl("import", outcome.report["path"])
        running.report = running.crashctl.json("show", "--last")
        yield running


def test_get_and_post_give_what_crashctl_gives(server):
    by_url = ask(server, "/api/v1/ListGroups?query=service:%22a+b%26c%22&order=last_seen&limit=5")
    by_body = ask(server, "/api/v1/ListGroups", {"query": 'service:"a b&c"', "order": "LAST_SEEN"})
    for response in (by_url, by_body):
        assert [(each["id"], each["count"]) for each in response.data["groups"]] == [
            (server.report["group"], "1")]
    fields = ask(server, "/api/v1/TopValues?fields=signal&fields=kind").data["fields"]
    assert [each["values"][0]["value"] for each in fields] == ["SIGSEGV", "signal"]
    assert sum(row["count"] for row in ask(server, "/api/v1/series?query=since:1h").data) == 1

    prefix = server.report["id"][:8]
    flat = ask(server, f"/api/v1/reports/{prefix}.json").data
    assert flat == server.report
    text = ask(server, f"/api/v1/reports/{prefix}.txt").data.decode()
    assert text == server.crashctl("show", prefix, "--all-threads")


@pytest.mark.parametrize("path, body, status, words", [
    ("ListReports?query=servce:x", None, 400, "service"),
    ("ListReports?limt=1", None, 400, "limt"),
    ("ListReports?limit=many", None, 400, "many"),
    ("ListReports", "{", 400, "ListReportsRequest"),
    ("GetReport?id=ffffffffffff", None, 404, "ffffffffffff"),
    ("reports/x", None, 404, "ID.json"),
    ("Nothing", None, 404, "Nothing"),
    ("Upload", {}, 404, "Upload"),
    ("SetGroupState?id=1&state=IGNORED", None, 405, "POST"),
    ("GetStatus", " " * (1 << 20) + "{}", 413, "1 MiB"),
    ("GetStatus?" + "x" * 40000, None, 431, "32 KiB"),
], ids=lambda value: str(value)[:24])
def test_a_bad_request_is_told_why(server, path, body, status, words):
    response = ask(server, f"/api/v1/{path}", body)
    assert response.status == status
    assert words in response.data["error"]["message"]


def test_another_site_can_neither_read_nor_change(server):
    change = {"id": server.report["group"], "state": "IGNORED"}
    for foreign in ({"Origin": "http://other.test"}, {"Origin": "null"},
                    {"Origin": "http://127.0.0.1:1"}, {"Sec_Fetch_Site": "cross-site"},
                    {"Host": "other.test", "Origin": "http://other.test"},
                    {"Host": "127.0.0.1.other.test"}):
        assert ask(server, "/api/v1/SetGroupState", change, **foreign).status == 403
        assert ask(server, "/api/v1/ListReports", **foreign).status == 403
    assert ask(server, "/api/v1/ListGroups").data["groups"][0]["state"] == "OPEN"
    for own in ({"Origin": server.url}, {"Host": "localhost:1"}, {"Host": "[::1]:1"},
                {"Host": "Crashes.Test"}, {"Origin": "https://crashes.test"}):
        assert ask(server, "/api/v1/ListReports", **own).status == 200


def test_the_bundle_is_small_and_self_contained(server):
    page = ask(server, "/groups/123")
    assert "default-src 'none'; script-src 'self';" in page.headers["Content-Security-Policy"]
    paths = re.findall(r'(?:src|href)="([^"]*)"', page.data.decode())
    assert len(paths) == 3 and all(path.startswith("./../assets/") for path in paths)
    paths = [path.removeprefix("./..") for path in paths]
    packed = [ask(server, path, Accept_Encoding="gzip").data for path in paths]
    assert sum(map(len, packed)) < 150_000
    assert [gzip.decompress(each) for each in packed] == [ask(server, path).data for path in paths]
    assert ask(server, "/groups/1", method="HEAD").headers["Content-Length"] == str(len(page.data))
    assert ask(server, "/assets/../../etc/passwd").status == 404


def test_slow_and_garbled_requests_hold_nothing_up(server):
    stalled = [connect(server) for _ in range(50)]
    for connection in stalled:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n")
    assert ask(server, "/api/v1/GetStatus").status == 200
    with connect(server) as garbled:
        garbled.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert garbled.recv(12) == b"HTTP/1.1 400"
    for connection in stalled:
        with connection:
            assert connection.recv(1) == b""


def test_tokens_have_their_scopes(tmp_path):
    tokens = {scope: scope * 8 for scope in ("ingest", "read", "admin")}
    (tmp_path / "tokens").write_text("".join(f"{a} {b}\n" for a, b in tokens.items()))
    with Server(tmp_path, "--tokens", tmp_path / "tokens", http=True) as server:
        def statuses(token):
            calls = [("GetStatus", None), ("series", None), ("reports/ffff.txt", None),
                     ("GetRules", {})]
            return [ask(server, f"/api/v1/{path}", body, Authorization=f"Bearer {token}").status
                    for path, body in calls]
        assert statuses("") == statuses("unknown") == [401] * 4
        assert statuses(tokens["ingest"]) == [403] * 4
        assert statuses(tokens["read"]) == [200, 200, 404, 403]
        assert statuses(tokens["admin"]) == [200, 200, 404, 200]
        assert ask(server, "/").status == 200


def test_mutual_tls(tmp_path):
    certificate, key, _ = self_signed(tmp_path)
    context = ssl.create_default_context(cafile=certificate)
    with Server(tmp_path, "--tls-cert", certificate, "--tls-key", key, "--tls-client-ca",
                certificate, http=True) as server:
        def status():
            connection = HTTPSConnection(server.http_address, timeout=60, context=context)
            try:
                connection.request("GET", "/api/v1/GetStatus")
                return connection.getresponse().status
            finally:
                connection.close()
        with pytest.raises(OSError):
            status()
        context.load_cert_chain(certificate, key)
        assert status() == 200


def test_an_unknown_path_is_a_page_that_says_so(server):
    for path, status in [("/nowhere", 404), ("/groups/1/2", 404), ("/fleet/", 200)]:
        response = ask(server, path)
        assert (response.status, response.headers.get_content_type()) == (status, "text/html")
    assert "/api/v1/" in ask(server, "/api/v2/GetStatus").data["error"]["message"]
