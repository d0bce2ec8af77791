"""From the spool to the server."""

import signal
import socket
import subprocess

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS
from support.runs import java
from support.server import Crashctl, Server, free_port
from support.sites import assert_whole, crashes_in
from support.waiting import wait_for

TOKEN = "0123456789abcdef0123456789abcdef"


def delivered(site):
    wait_for(lambda: not site.handlers("epitaph-upload") and not site.report_files(),
             "the upload", 120)


def log_of(site):
    log = site.state / "handler.log"
    return log.read_text() if log.exists() else ""


def crash_a_jvm(site, *wrapper, **env):
    command = java(DEBIAN_JDK, f"-agentpath:{site.client}", "-cp", CRASHERS / "handler.jar",
                   "Extracts", CRASHERS / "libhandler_jni.so")
    process = site.launch(*wrapper, *command, **env)
    process.stdin.close()
    process.wait(120)


@pytest.mark.parametrize("handler", ["run", "own handler", "sidecar"])
def test_a_report_made_while_the_server_was_down_arrives_once_it_is_up(site, tmp_path, handler):
    server = Server(tmp_path, port=free_port())
    if handler == "sidecar":
        site.serve("--server", server.address)
    start = {"run": site.under_run, "own handler": site.preloaded, "sidecar": site.with_sidecar}
    process = start[handler]("threads", 2, "crash", EPITAPH_SERVER=server.address)
    assert process.wait(60) == -signal.SIGSEGV
    wait_for(site.report_files, "the report")
    [waiting] = site.reports()
    # Reading it here does not take it from the server.
    assert [row["id"] for row in site.rows()] == [waiting["id"]]
    with server:
        delivered(site)
        assert [row["id"] for row in server.crashctl.json("list")] == [waiting["id"]]
        assert_whole(server.crashctl.json("show", "--last"), 2)


def test_the_next_handler_resumes_the_upload(site, tmp_path):
    site.finish(site.under_run("crash"))
    with Server(tmp_path) as server:
        site.serve("--server", server.address)
        delivered(site)
        assert len(server.crashctl.json("list")) == 1


def test_hs_err_joins_a_report_that_the_server_already_has(site, tmp_path):
    with Server(tmp_path) as server:
        gate = site.directory / "gate"
        options = f"-XX:OnError='until [ -e {gate} ]\ndo sleep 0.1\ndone'"
        command = java(DEBIAN_JDK, "-cp", CRASHERS / "handler.jar", "Extracts",
                       CRASHERS / "libhandler_jni.so")
        process = site.launch(site.epitaph, "run", *command, EPITAPH_SERVER=server.address,
                              JAVA_TOOL_OPTIONS=options)
        process.stdin.close()
        try:
            wait_for(lambda: server.crashctl.json("list"), "the first copy")
            assert not server.crashctl.json("show", "--last").get("attachments")
        finally:
            gate.touch()
        assert process.wait(120) == -signal.SIGABRT
        delivered(site)
        assert crashes_in(server.crashctl.json("list")) == 1
        assert "Extracts.crash" in server.crashctl("show", "--last", "--attachment", "hs_err")


@pytest.mark.parametrize("under_run", [True, False])
def test_it_arrives_before_its_container_ends(site, tmp_path, container, under_run):
    with Server(tmp_path) as server:
        wrapper = [*container, site.epitaph, "run"] if under_run else container
        crash_a_jvm(site, *wrapper, EPITAPH_SERVER=server.address)
        assert not site.handlers()
        assert crashes_in(server.crashctl.json("list")) == 1
        assert server.crashctl.json("show", "--last")["attachments"][0]["name"] == "hs_err"


def test_a_silent_server_does_not_keep_a_container(site, container):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        process = site.preloaded("crash", through=container, EPITAPH_TIMEOUT_MS=600000,
                                 EPITAPH_SERVER=f"127.0.0.1:{silent.getsockname()[1]}")
        assert process.wait(60) == 128 + signal.SIGSEGV
    assert_whole(site.finish(process).report, 0)


def test_the_second_server_is_tried(site, tmp_path):
    with Server(tmp_path) as server:
        site.under_run("crash", EPITAPH_SERVER=f"127.0.0.1:1, {server.address}",
                       http_proxy="http://127.0.0.1:1").wait(60)
        delivered(site)
        assert len(server.crashctl.json("list")) == 1


def test_two_uploaders_and_a_lost_acknowledgement_count_once(site, tmp_path):
    for _ in range(5):
        site.under_run("crash").wait(60)
    copies = {file: file.read_bytes() for file in site.report_files()}
    with Server(tmp_path) as server:
        for _ in range(2):
            for file, content in copies.items():
                file.write_bytes(content)
            uploaders = [site.launch(site.uploader, EPITAPH_SERVER=server.address)
                         for _ in range(2)]
            assert [uploader.wait(60) for uploader in uploaders] == [0, 0]
            assert not site.report_files()
        assert crashes_in(server.crashctl.json("list")) == 5


def test_a_rejected_report_does_not_block_the_others(site, tmp_path):
    (site.state / "spool").mkdir(parents=True)
    packed = subprocess.run(["zstd", "--stream-size=3"], input=b"\x32\x01x",
                            capture_output=True, check=True)
    (site.state / "spool/nameless.report").write_bytes(b"EPITAPH\x01" + packed.stdout)
    with Server(tmp_path) as server:
        site.under_run("crash", EPITAPH_SERVER=server.address).wait(60)
        delivered(site)
        assert len(server.crashctl.json("list")) == 1
    reason = (site.state / "spool/rejected/nameless.report.why").read_text()
    assert "the server rejected it" in reason


def test_a_crash_loop_reaches_a_busy_server_with_its_count(site, tmp_path):
    with Server(tmp_path, "--max-rate", 2) as server:
        site.serve("--server", server.address, "--loop-limit", 6)
        for _ in range(40):
            site.with_sidecar("crash").wait(60)
        wait_for(lambda: crashes_in(server.crashctl.json("list")) >= 40, "the count", 120)
        delivered(site)
        rows = server.crashctl.json("list")
        assert crashes_in(rows) == 40 and len(rows) < 40


def test_a_full_disk_sends_it_straight_to_the_server(site, tmp_path, container):
    site.state.mkdir()
    script = 'mount -t tmpfs -o size=4k none state && head -c 4096 /dev/zero >state/x && exec "$@"'
    with Server(tmp_path) as server:
        outcome = site.finish(site.launch(*container, "sh", "-c", script, "sh", site.epitaph, "run",
                                          site.victim, "crash", EPITAPH_SERVER=server.address))
        assert "No space left on device" in outcome.stderr
        assert_whole(server.crashctl.json("show", "--last"), 0)


def certificate(directory, name):
    pair = directory / f"{name}.pem", directory / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec",
                    "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-out", pair[0], "-keyout", pair[1]], capture_output=True, check=True)
    return pair


def test_mutual_tls_and_a_token_that_is_put_right_later(site, tmp_path):
    (server_cert, server_key), (cert, key) = (certificate(tmp_path, name)
                                              for name in ("server", "host"))
    tokens, token = tmp_path / "tokens", tmp_path / "token"
    tokens.write_text(f"admin {TOKEN}\n")
    token.write_text("wrong\n")
    with Server(tmp_path, "--tokens", tokens, "--tls-cert", server_cert, "--tls-key", server_key,
                "--tls-client-ca", cert) as server:
        env = {"EPITAPH_SERVER": server.address, "EPITAPH_TOKEN_FILE": token,
               "EPITAPH_TLS_CA": server_cert, "EPITAPH_TLS_CERT": cert, "EPITAPH_TLS_KEY": key}
        site.under_run("crash", **env).wait(60)
        wait_for(lambda: "token" in log_of(site), "the refusal")
        assert len(site.report_files()) == 1
        token.write_text(f"{TOKEN}\n")
        delivered(site)
        assert len(Crashctl(**env).json("list")) == 1
