"""The units under real systemd, on Debian's kernel with cgroup v2."""

import base64
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from cluster import images, manual
from cluster.pods import until
from support.runs import functions

AWAIT = "curl -s --retry 200 --retry-delay 1 --retry-connrefused"
SHOP = """[Service]
ExecStart=/usr/bin/java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g -cp /shop Shop
Environment=EPITAPH_SERVICE=%i
DynamicUser=yes
MemoryMax=160M
TimeoutStopSec=20
"""


class Guest:
    def __init__(self, machine):
        self.machine = machine
        assert machine.stdout.readline() == "ready\n"

    def run(self, script):
        print(base64.b64encode(script.encode()).decode(), file=self.machine.stdin, flush=True)
        status, text = self.machine.stdout.readline().split(" ")
        output = base64.b64decode(text).decode(errors="replace")
        assert status == "0", output
        return output

    def write(self, path, text):
        self.run(f"mkdir -p {Path(path).parent}; printf %s {shlex.quote(text)} >{path}")

    def start(self, name):
        self.run(f"systemctl start shop@{name}")
        self.run(f"{AWAIT} 127.0.0.1:8080")

    def ask(self, step):
        self.run(f"curl -s 127.0.0.1:8080/{step} || true")

    def crashctl(self, words):
        return self.run(f"crashctl --server localhost:7450 {words}")

    def rows(self, name):
        return json.loads(self.crashctl(f"list --json service:{name}"))

    def only_report(self, name):
        until(lambda: self.rows(name), f"a report of {name}")
        # A daemon that stops sends all that it has.
        self.run(f"systemctl stop shop@{name}; systemctl stop epitaph.service")
        [row] = self.rows(name)
        return json.loads(self.crashctl(f"show --json {row['id']}"))

    def result(self, name):
        self.run(f"while systemctl is-active -q shop@{name}; do sleep 1; done")
        return self.run(f"systemctl show --value -p Result shop@{name}").strip()


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    with subprocess.Popen(
        ["qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "2G", "-nodefaults",
         "-display", "none", "-no-reboot", "-serial", f"file:{directory}/console.log",
         "-serial", "stdio", "-drive", f"file={images.DISK},format=raw,if=virtio,snapshot=on",
         "-kernel", images.KERNEL, "-initrd", images.INITRD, "-append",
         "console=ttyS0 quiet panic=-1 systemd.unit=commands.service "
         "systemd.mask=serial-getty@ttyS0.service systemd.journald.forward_to_console=1"],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as machine:
        try:
            guest = Guest(machine)
            commands, settings = manual.blocks("A host daemon")
            guest.run(manual.blocks("The server under systemd")[0] + commands)
            guest.write("/etc/systemd/system/shop@.service", SHOP + settings)
            guest.run(f"{AWAIT} 127.0.0.1:7451")
            yield guest
        finally:
            machine.kill()


@pytest.fixture
def guest(booted):
    yield booted
    booted.run("systemctl stop 'shop@*'")


def test_the_guest_is_what_this_is_meant_to_try(guest):
    assert guest.run("uname -r").startswith("6.1.")
    assert guest.run("stat -fc %T /sys/fs/cgroup; cat /proc/1/comm") == "cgroup2fs\nsystemd\n"


def test_a_fault_after_the_daemons_restart(guest):
    guest.start("faults")
    guest.run("systemctl restart epitaph.service")
    guest.ask("fault")
    assert guest.result("faults") in ("signal", "core-dump")
    report = guest.only_report("faults")
    assert functions(report["threads"][0])[:2] == ["Java_Shop_fault", "Shop.fault"]
    assert all(thread["frames"] for thread in report["threads"])
    assert [attachment["name"] for attachment in report["attachments"]] == ["hs_err"]


def test_an_out_of_memory_kill(guest):
    guest.start("leaks")
    guest.ask("leak")
    assert guest.result("leaks") == "oom-kill"
    report = guest.only_report("leaks")
    assert (report["kind"], report["memory"]["cgroup_limit_bytes"]) == ("oom_killed", 160 << 20)


def test_a_stop_files_nothing_and_one_that_times_out_a_kill(guest):
    guest.start("stops")
    guest.run("systemctl stop shop@stops")
    guest.start("stops")
    guest.ask("stuck")
    guest.run("systemctl stop shop@stops")
    assert guest.result("stops") == "timeout"
    report = guest.only_report("stops")
    assert report["kind"] == "killed" and report["stop_time"]


def test_the_server_with_credentials(guest):
    secrets = manual.blocks("The server in Kubernetes")[0].split("kubectl")[0]
    guest.run(f"mkdir /etc/epitaph; cd /etc/epitaph; {secrets}")
    override = "/etc/systemd/system/epitaph-server.service.d/override.conf"
    guest.write(override, manual.blocks("The server under systemd")[1])
    restart = "systemctl daemon-reload; systemctl restart epitaph-server"
    guest.run(f"{restart}; {AWAIT} --cacert /etc/epitaph/server.pem https://localhost:7451")
    assert "has stored the report" in guest.run(
        "cd /etc/epitaph; epitaph check --server https://localhost:7450 --tls-ca $PWD/server.pem "
        "--token $(sed -n 's/^ingest //p' tokens)")
    guest.run(f"rm {override}; {restart}")
