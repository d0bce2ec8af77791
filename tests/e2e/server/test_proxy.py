"""Uploads through nginx, which by default refuses a request of more than 1 MiB."""

import random
import subprocess

import pytest

from support.made_up import report
from support.paths import EPITAPH
from support.proxy import nginx
from support.rpc import Api
from support.server import Crashctl, Server, clean_environment

KIB = 1024


def noise(size):
    """Bytes that do not compress."""
    return random.Random(size).randbytes(size)


def with_log(data):
    return report(attachments=[{"name": "hs_err", "data": data}])


def write(directory, reports):
    directory.mkdir(parents=True, exist_ok=True)
    for each in reports:
        wire = each.SerializeToString()
        packed = subprocess.check_output(["zstd", f"--stream-size={len(wire)}"], input=wire)
        (directory / f"{each.id}.report").write_bytes(b"EPITAPH\x01" + packed)


def upload(state, address):
    return subprocess.run([EPITAPH.with_name("epitaph-upload")], capture_output=True, text=True,
                          env=clean_environment(EPITAPH_DIR=state, EPITAPH_SERVER=address),
                          timeout=240, check=True)


def stored(server, sent):
    return Api(server.address).GetReport(id=sent.id).report


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


@pytest.fixture
def proxy(server, tmp_path):
    with nginx(tmp_path / "nginx", server.address) as address:
        yield address


@pytest.mark.parametrize("sender", ["uploader", "import"])
def test_a_backlog_arrives_whole(server, proxy, tmp_path, sender):
    log = b"".join(b"Event: %d Thread 0x%016x DEOPT PACKING\n" % (i, i << 12)
                   for i in range(20000))
    reports = [with_log(noise(200 * KIB + i)) for i in range(24)] + [with_log(log * 2), report()]
    assert reports[-2].ByteSize() > 1024 * KIB
    spool = tmp_path / "state/spool"
    write(spool, reports)
    if sender == "uploader":
        assert upload(spool.parent, proxy).stderr == ""
        assert not list(spool.rglob("*.report"))
    else:
        assert Crashctl(EPITAPH_SERVER=proxy)("import", spool) == "Imported 26 reports\n"
    assert " 413 " in (tmp_path / "nginx/access.log").read_text()
    for each in reports:
        assert stored(server, each) == each


def test_a_backlog_is_imported_into_a_busy_server(tmp_path):
    write(tmp_path / "files", [with_log(noise(400 * KIB + i)) for i in range(8)])
    with Server(tmp_path, "--max-rate", 2) as busy:
        with nginx(tmp_path / "nginx", busy.address) as proxy:
            said = Crashctl(EPITAPH_SERVER=proxy)("import", tmp_path / "files")
    assert said == "Imported 8 reports\n"


@pytest.mark.parametrize("part", ["attachments", "blobs"])
def test_a_report_too_large_alone_is_counted_and_kept(server, proxy, tmp_path, part):
    large, later = report(**{part: [{"name": "dump", "data": noise(3000 * KIB)}]}), report()
    spool = tmp_path / "state/spool"
    write(spool, [large, later])
    assert "client_max_body_size" in upload(spool.parent, proxy).stderr
    assert stored(server, later) == later
    copy = stored(server, large)
    [cut] = getattr(copy, part)
    assert copy.stacks == large.stacks
    assert cut.truncated and cut.data and noise(3000 * KIB).startswith(cut.data)

    [kept] = spool.rglob("*.report")
    assert kept.parent.name == "rejected"
    assert "only a shortened copy" in Crashctl(EPITAPH_SERVER=proxy).error("import", kept)
    with nginx(tmp_path / "raised", server.address, "client_max_body_size 20m;") as raised:
        Crashctl(EPITAPH_SERVER=raised)("import", kept)
    assert stored(server, large) == large
    assert len(server.crashctl.json("list")) == 2


def test_a_report_that_cannot_be_shortened_holds_up_no_other(server, tmp_path):
    large, later = report(message=noise(64 * KIB).hex()), report()
    spool = tmp_path / "state/spool"
    write(spool, [large, later])
    with nginx(tmp_path / "nginx", server.address, "client_max_body_size 16k;") as proxy:
        assert "the server has no copy" in upload(spool.parent, proxy).stderr
    assert [row["id"] for row in server.crashctl.json("list")] == [later.id]
    assert (spool / f"rejected/{large.id}.report").exists()


def test_a_debug_file_passes(proxy, tmp_path):
    (tmp_path / "filler").write_bytes(noise(5000 * KIB))
    # The symbol table comes last, so the server can read it only if each piece is in its place.
    source = 'asm(".section .filler; .incbin \\"filler\\"; .text"); int main() {}'
    subprocess.run(["gcc", "-xc", "-", "-Wl,--build-id=0x0123456789abcdef", "-o", "program"],
                   input=source, text=True, cwd=tmp_path, check=True)
    said = Crashctl(EPITAPH_SERVER=proxy)("symbols", "upload", tmp_path / "program")
    assert "build 0123456789abcdef stored" in said
