"""Runs a module's cases in the roots, on this machine or in a guest, with a server beside them."""

import contextlib
import ctypes
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.foreign import sysroot
from support.guests import kernel_of, run_cases
from support.images import DEBIAN, DEBIAN_BUNDLE, RED_HAT_BUNDLE, SERVER_ADDRESS, Images, put
from support.server import Crashctl, Server
from support.waiting import wait_for

CLONE_NEWNET = 0x40000000
TOKEN = "a-token-for-the-tests-of-images"
NAME = "crashes.example.test"
# QEMU's own network shows the host's loopback at SERVER_ADDRESS.
NETWORK = ["-netdev", "user,id=net", "-device", "e1000,netdev=net,romfile="]
GUESTS = {
    "aarch64": ("aarch64", None, "ttyAMA0",
                ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a72"]),
    "linux_5_10": ("x86_64", "bullseye", "ttyS0", ["qemu-system-x86_64", "-accel", "tcg"]),
}


@contextlib.contextmanager
def own_network():
    """Moves this thread to a network that has only loopback, and a DNS server that knows NAME."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            subprocess.run(["ip", "address", "add", SERVER_ADDRESS, "dev", "lo"], check=True)
            with subprocess.Popen(
                    ["/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv",
                     "--no-hosts", "--local=/#/", f"--host-record={NAME},{SERVER_ADDRESS}"]) as dns:
                try:
                    wait_for(lambda: ":0035 " in Path("/proc/thread-self/net/udp").read_text(),
                             "dnsmasq")
                    yield
                finally:
                    dns.terminate()
        finally:
            assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


def certificate(directory):
    pair = directory / "server.pem", directory / "server.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={NAME}",
         "-addext", f"subjectAltName=DNS:{NAME},DNS:crashes,DNS:in-hosts,IP:127.0.0.1",
         "-out", pair[0], "-keyout", pair[1]], capture_output=True, check=True)
    return pair


def make_roots(images, cert):
    put(images.glibc("glibc"), RED_HAT_BUNDLE, cert)
    put(images.musl("musl"), DEBIAN_BUNDLE, cert)
    put(images.no_libc("no_libc"), DEBIAN_BUNDLE, cert)
    put(images.glibc("no_libdl", ["libc.so.6", "libpthread.so.0"]), RED_HAT_BUNDLE, cert)
    put(images.directory / "no_libdl", "script", "#!/victim write_to_null\n")
    (images.directory / "no_libdl/script").chmod(0o755)
    scratch = images.no_libc("scratch")
    put(scratch, "ca.pem", cert)
    put(scratch, "etc/hosts", f"{SERVER_ADDRESS} in-hosts\n")
    (scratch / "etc/resolv.conf").unlink()
    if images.cpu == "x86_64":
        put(images.jvm("jvm"), RED_HAT_BUNDLE, cert)


def shell_line(directory, name, case, port):
    root, command = case.format(port=port).split(" ", 1)
    return (f"{directory}/enter {directory}/{root} PATH=/opt/epitaph/bin EPITAPH_SERVICE={name} "
            f"EPITAPH_DIR=/tmp/{name} EPITAPH_SERVER={NAME}:{port} EPITAPH_TOKEN={TOKEN} {command}")


def run_here(directory, lines):
    for name, line in lines.items():
        done = subprocess.run(line.split(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, timeout=300)
        put(directory, f"{name}/output", done.stdout)
        put(directory, f"{name}/status", str(done.returncode))


def run_in_guest(directory, lines, machine, console, kernel):
    put(directory, "root/e1000.ko", next(kernel.parents[1].rglob("e1000.ko")))
    network = "insmod /e1000.ko && ifconfig eth0 10.0.2.15 netmask 255.255.255.0 up && " \
              f"until ping -c1 -W1 {SERVER_ADDRESS}; do :; done"
    cases = {name: f"root {line}" for name, line in ({"network": network} | lines).items()}
    run_cases(directory, cases, [*machine, *NETWORK], console, kernel)


@dataclass
class Case:
    status: int
    output: str
    reports: list  # those that have reached the server
    process_hours: float  # that its heartbeats have told of


@pytest.fixture(scope="module", params=["x86_64", *GUESTS])
def cases(request, tmp_path_factory):
    """Runs the module's CASES, {name: "ROOT [NAME=VALUE...] COMMAND"}, and gives {name: Case}."""
    if os.geteuid() != 0:
        pytest.skip("only root can make the namespaces")
    directory = tmp_path_factory.mktemp(request.param)
    cpu, suite, console, machine = GUESTS.get(request.param, ("x86_64", None, None, None))
    cert, key = certificate(directory)
    images = Images(cpu, directory / "root/images")
    make_roots(images, cert)
    if machine:
        debian = DEBIAN[cpu]
        kernel = kernel_of(debian, debian, suite)
        shutil.copytree(sysroot(f"{debian}-shell", debian, ["busybox-static"]) / "bin",
                        directory / "root/bin")
    put(directory, "tokens", f"admin {TOKEN}\n")
    server = Server(directory, "--tokens", directory / "tokens", "--tls-cert", cert,
                    "--tls-key", key)
    port = server.address.split(":")[1]
    server.address = f"0.0.0.0:{port}"
    crashctl = Crashctl(EPITAPH_SERVER=f"127.0.0.1:{port}", EPITAPH_TLS_CA=cert,
                        EPITAPH_TOKEN=TOKEN)
    wanted = request.module.CASES | (request.module.HOST_CASES if not machine else {})
    lines = {name: shell_line("/images" if machine else images.directory, name, case, port)
             for name, case in wanted.items() if (images.directory / case.split()[0]).exists()}

    def case(name):
        service = "epitaph-check" if name == "check" else name
        listed = crashctl.json("list", f"service:{service}")
        releases = crashctl.json("fleet", f"service:{service}")["releases"]
        return Case(int((directory / name / "status").read_text()),
                    (directory / name / "output").read_text(),
                    [crashctl.json("show", report["id"]) for report in listed],
                    sum(release.get("process_hours", 0) for release in releases))

    with own_network(), server:
        if machine:
            run_in_guest(directory, lines, machine, console, kernel)
        else:
            run_here(directory, lines)
        return {name: case(name) for name in lines}
