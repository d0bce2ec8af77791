"""One `epitaph serve` for many clients, across namespaces and users."""

import fcntl
import mmap
import os
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS, ROOT
from support.runs import functions, java, wait_until_idle
from support.sites import as_user, assert_whole
from support.waiting import wait_for

MAGIC, VERSION, HELLO, KILL, REQUEST = 0x48545045, 2, 1, 2, 3
REQUEST_OFFSET = 1336
REGION_BYTES = int(re.search(r"sizeof\(Region\) == (\d+)",
                             (ROOT / "schema/handoff/region.h").read_text())[1])


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def test_500_clients_of_which_50_crash_at_once(site):
    sidecar = site.serve()
    wait_for(lambda: site.handlers("epitaph-worker"), "the waiting worker")
    # All of a kind wait on one pipe, so that closing it lets them go together.
    script = 'for n in $(seq $0); do LD_PRELOAD="$1" "$2" $3 <&3 & done 3<&0; wait'
    env = {"EPITAPH_SOCKET": site.socket, "EPITAPH_TIMEOUT_MS": 120000}
    idle = site.launch("sh", "-c", script, 450, site.client, site.victim, "wait", **env)
    doomed = site.launch("sh", "-c", script, 50, site.client, site.victim,
                         "threads 3 wait crash", **env)
    wait_for(lambda: (idle.out.read_text() + doomed.out.read_text()).count("ready") == 500,
             "all", 240)
    pids = sorted(int(word) for word in doomed.out.read_text().split() if word.isdigit())

    site.finish(doomed, reports=50)
    reports = site.finish(idle, reports=50).reports
    wait_for(lambda: descriptors(sidecar.pid) < 12, "the clients to be forgotten")
    assert sorted(report["pid"] for report in reports) == pids
    for report in reports:
        assert_whole(report, 3)


def test_an_idle_sidecar_sleeps(site):
    sidecar = site.serve()
    site.ready(site.with_sidecar("wait"))
    wait_until_idle(sidecar.pid)


def test_an_application_starts_without_it_and_finds_it_later(site):
    process = site.with_sidecar("threads", 1, "wait", "crash")
    site.ready(process)
    assert len(process.err.read_text().splitlines()) == 1
    site.serve().kill()
    wait_for(lambda: not site.handlers(), "the first sidecar to end")
    site.serve()
    assert_whole(site.finish(process, reports=1).report, 1)


def test_clients_find_it_after_a_restart(site):
    site.serve()
    process = site.with_sidecar("annotate", "tenant", "acme", "threads", 1, "wait", "crash")
    site.ready(process)
    site.stop_sidecar()
    site.serve()
    report = site.finish(process, reports=1).report
    assert_whole(report, 1)
    assert report["annotations"] == {"tenant": "acme"}


def test_it_takes_no_path_that_is_in_use(site):
    site.serve()
    (site.directory / "notes").write_text("kept")
    for path, words in [(site.socket, "another handler"), ("notes", "is not a socket"),
                        ("x" * 200, "1 to 107 bytes")]:
        second = site.launch(site.epitaph, "serve", "--socket", path)
        assert second.wait(60) == 1
        assert words in second.err.read_text()
    assert (site.directory / "notes").read_text() == "kept"


def test_socket_activation(site):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(site.socket))
        listener.listen()
        process = site.with_sidecar("threads", 1, "wait", "crash")
        site.ready(process)
        script = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" serve 3<&0 </dev/null'
        with subprocess.Popen(["sh", "-c", script, site.epitaph], stdin=listener,
                              env=site.env) as sidecar:
            try:
                assert_whole(site.finish(process, reports=1).report, 1)
            finally:
                sidecar.terminate()


def places(site, container):
    """For each arrangement, how the sidecar starts, how the victim does, and its first steps."""
    own_mounts = ["unshare", "--mount", "sh", "-c",
                  'cp -r victims copies && mount -t tmpfs none victims && mv copies/* victims && '
                  'exec "$@"', "sh"]
    return {
        "child namespace": ([], container, []),
        "sibling namespace": (container, container, []),
        "own mounts": ([], own_mounts, []),
        "same user": (as_user(60001), as_user(60001), []),
        "root sidecar": ([], as_user(60002), []),
        "other user": (as_user(60001), as_user(60002), []),
        "root client": (as_user(60001), [], []),
        "changed uid": (as_user(60001), [], ["setuid", 60001]),
        "not dumpable": (as_user(60001), as_user(60001), ["undumpable"]),
        "seccomp": ([site.victim, "forbid-ptrace", "exec"], [], []),
        "sibling namespace and other user": (
            [*container, *as_user(60001)], [*container, *as_user(60002)], []),
    }


@pytest.mark.parametrize("place", [
    "child namespace", "sibling namespace", "own mounts", "same user", "root sidecar", "other user",
    "root client", "changed uid", "not dumpable", "seccomp", "sibling namespace and other user"])
def test_every_thread_is_unwound(site, container, place):
    sidecar, victim, steps = places(site, container)[place]
    site.serve(through=sidecar)
    process = site.with_sidecar(*steps, "threads", 5, "wait", "crash", through=victim)
    pid = site.ready(process)
    site.finish(process, reports=1)
    site.stop_sidecar()
    outcome = site.finish(process)
    assert outcome.status in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    assert_whole(outcome.report, 5)
    assert (outcome.report["pid"], outcome.crashed["tid"]) == (pid, pid)
    assert outcome.report["service"] == "handler_victim"


@pytest.mark.parametrize("place", ["root sidecar", "same user", "sibling namespace and other user"])
def test_a_jni_library_that_was_extracted_and_deleted(site, container, place):
    sidecar, victim, _ = places(site, container)[place]
    site.serve(through=sidecar)
    jar, library = (site.install(CRASHERS / name, "victims")
                    for name in ("handler.jar", "libhandler_jni.so"))
    command = java(DEBIAN_JDK, f"-agentpath:{site.client}", "-cp", jar, "Extracts", library)
    site.finish(site.launch(*victim, *command, EPITAPH_SOCKET=site.socket), reports=1)
    site.stop_sidecar()
    [report] = site.reports()
    stack = functions(report["threads"][0])
    assert stack[1:4] == ["Java_Extracts_crash", "Extracts.crash", "Extracts.main"]
    if place == "root sidecar":
        assert stack[0] == "extracted_helper"
    assert "Extracts.idle" in functions(next(t for t in report["threads"] if t["name"] == "idler"))
    assert report["service"] == "Extracts"
    assert [attachment["name"] for attachment in report["attachments"]] == ["hs_err"]


def notice(kind, version=VERSION):
    return struct.pack("IHH", MAGIC, version, kind)


def hello(mask, pid=1):
    return notice(HELLO) + struct.pack("IiI384x", mask, pid, 1)


def region(size=REGION_BYTES, sealed=True):
    fd = os.memfd_create("region", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    if sealed:
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS,
                    fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd


def send(connection, message, fds):
    socket.send_fds(connection, [message], fds)
    for fd in fds:
        os.close(fd)


def test_bad_messages_harm_nobody_else(site):
    sidecar = site.serve()
    bystander = site.with_sidecar("threads", 1, "wait", "crash")
    site.ready(bystander)
    cases = [
        (b"x", []), (b"GET / HTTP/1.1\r\n\r\n", []), (notice(HELLO), []), (hello(1), []),
        (hello(1) + b"x" * 5000, [region()]), (hello(1), [region(4096, False)]),
        (hello(1), [region(size=4096)]), (hello(1), [os.open("/dev/null", os.O_RDONLY)]),
        (hello(1), [region() for _ in range(100)]), (notice(KILL), [region()]),
        (notice(HELLO, version=9), []),
    ]
    for message, fds in cases:
        with site.connect() as connection:
            send(connection, message, fds)
            assert connection.recv(1) == b""
    assert "version 9 of the protocol" in sidecar.err.read_text()
    assert_whole(site.finish(bystander, reports=1).report, 1)
    wait_for(lambda: descriptors(sidecar.pid) < 12, "every descriptor to be closed")


def test_a_connection_that_says_nothing_is_closed(site):
    site.serve()
    with site.connect() as connection:
        assert connection.recv(1) == b""


def test_two_containers_of_one_user_are_told_apart(site, container):
    """Each is PID 1, and before Linux 6.9 their pidfds have one inode. Here they have none."""
    site.serve(through=container)
    first, second = (site.launch(*container, site.victim, "forbid-pidfd", "exec", "env",
                                 f"LD_PRELOAD={site.client}", site.victim, "wait", "crash",
                                 EPITAPH_SOCKET=site.socket, EPITAPH_SERVICE=name)
                     for name in ("first", "second"))
    assert site.ready(first) == site.ready(second) == 1
    site.finish(first, reports=1)
    reports = site.settled(second).reports
    assert [report["service"] for report in reports] == ["first", "second"]
    for report in reports:
        assert_whole(report, 0)


@pytest.mark.parametrize("out_of_sight", [False, True])
def test_a_client_cannot_have_another_read(site, container, out_of_sight):
    """It names another process in every way that the protocol has."""
    site.serve(through=container if out_of_sight else [])
    other = site.launch(site.victim, "threads", 2, "wait", TZ="the-others-own")
    site.ready(other)
    memfd = region()
    with mmap.mmap(memfd, REGION_BYTES) as shared, site.connect() as connection:
        claims = [os.open(f"/proc/{other.pid}", os.O_RDONLY), os.pidfd_open(other.pid)]
        send(connection, hello(0b10100001, other.pid), [memfd, *claims])
        # A snapshot, within ten seconds, of the other's main thread.
        struct.pack_into("6Ii", shared, REQUEST_OFFSET, 2, 10000, 0, 0, 0, 0, other.pid)
        struct.pack_into("I", shared, 0, 1)
        connection.send(notice(REQUEST))
        wait_for(site.report_files, "the report")
    [report] = site.reports()
    assert report["missing"]
    assert not report.get("modules") and len(report["threads"]) == 1
    assert other.poll() is None


def test_a_file_that_the_client_cannot_read_stays_unread(site, root):
    site.serve()
    private = site.directory / "victims/private"
    private.write_bytes(site.victim.read_bytes())
    private.chmod(0o711)
    process = site.launch(*as_user(60002), "env", f"LD_PRELOAD={site.client}", private, "crash",
                          EPITAPH_SOCKET=site.socket)
    outcome = site.finish(process, reports=1)
    assert outcome.signal == signal.SIGSEGV
    assert "crash_here" not in functions(outcome.crashed)
    assert Path(outcome.report["process"]["executable"]) == private
