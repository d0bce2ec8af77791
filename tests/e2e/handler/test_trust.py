"""A client gives its descriptors only to a listener that it has reason to trust."""

import os
import signal

import pytest

from support.sites import as_user, assert_whole, on_services_and_helpers

STRANGER = 60003
LISTENER = """
import os, socket, sys
name = sys.argv[1]
os.umask(0o022)
if "/" in name:
    os.makedirs(os.path.dirname(name), exist_ok=True)
os.umask(0)
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind(name.replace("@", "\\0"))
listener.listen()
print("ready 0", flush=True)
sys.stdin.read()
listener.setblocking(False)
count = 0
try:
    while True:
        count += len(socket.recv_fds(listener.accept()[0], 4096, 16)[1])
except BlockingIOError:
    print("descriptors", count)
"""


def make_directory(path, mode, owner=0):
    path.mkdir()
    path.chmod(mode)
    os.chown(path, owner, 0)


@pytest.mark.parametrize("place", ["abstract", "sticky/socket", "open/socket", "sticky/own/socket",
                                   "link"])
@on_services_and_helpers
def test_a_stranger_gets_nothing(site, root, place, wrapper):
    make_directory(site.directory / "sticky", 0o1777)
    make_directory(site.directory / "open", 0o777)
    name = f"@{site.directory.name}" if place == "abstract" else str(site.directory / place)
    if place == "link":
        os.symlink("sticky/socket", name)
    stranger = site.launch(*as_user(STRANGER), "/usr/bin/python3", "-c", LISTENER,
                           os.path.realpath(name) if place == "link" else name)
    site.ready(stranger)
    victim = site.launch("env", f"LD_PRELOAD={site.client}", *wrapper, site.victim, "crash",
                         EPITAPH_SOCKET=name, EPITAPH_TIMEOUT_MS=1000)
    assert victim.wait(60) in (-signal.SIGSEGV, 128 + signal.SIGSEGV)
    assert "another user listens" in victim.err.read_text()
    stranger.stdin.close()
    assert site.said(stranger, "descriptors") == "0"


@pytest.mark.parametrize("reason", ["its directory", "its library", "the variable"])
def test_another_users_sidecar_is_trusted_for_a_reason(site, root, reason):
    env = {}
    client = site.client
    if reason == "its directory":
        make_directory(site.directory / "run", 0o755)
        make_directory(site.directory / "run/epitaph", 0o755, STRANGER)
        site.socket = site.directory / "run/epitaph/socket"
    elif reason == "its library":
        client = site.directory / "libepitaph.so"
        client.write_bytes(site.client.read_bytes())
        os.chown(client, STRANGER, 0)
    else:
        env["EPITAPH_SOCKET_UID"] = STRANGER
    site.serve(through=as_user(STRANGER))
    victim = site.launch("env", f"LD_PRELOAD={client}", site.victim, "crash",
                         EPITAPH_SOCKET=site.socket, **env)
    assert_whole(site.settled(victim).report, 0)
