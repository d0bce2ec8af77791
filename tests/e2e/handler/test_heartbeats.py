"""Real handlers tell a real server what they watch."""

import concurrent.futures
import os
import signal
import socket
import time
from pathlib import Path

import grpc
import pytest

from support.java_stacks import JAR, OPTIONS
from support.jdks import DEBIAN_JDK
from support.rpc import Api
from support.server import Crashctl, Server, free_port
from support.waiting import wait_for

OFTEN = {"EPITAPH_HEARTBEAT_SECONDS": 1}


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as running:
        yield running


def until_seen(server, *expected):
    """Waits until these are all the watches, each as its state, service and processes."""
    api = Api(server.address)

    def seen():
        fleet = api.GetFleet()
        found = [(one.state, one.service, one.processes) for one in fleet.watches]
        return found == list(expected) and [fleet]
    return wait_for(seen, f"the watches {expected}")[0]


def test_a_service_is_covered_from_its_start_to_its_end(site, server):
    labels = {"EPITAPH_SERVICE": "checkout", "EPITAPH_RELEASE": "2.4", "EPITAPH_POD": "web-0"}
    for way in ("run", "own handler"):
        process = site.launch(*site.wrapper(way), site.victim, "wait",
                              EPITAPH_SERVER=server.address, **labels, **OFTEN)
        [watch] = until_seen(server, ("watching", "checkout", 1)).watches
        assert (watch.release, watch.pod, watch.host) == ("2.4", "web-0", socket.gethostname())
        # A release that has ended is listed only if it ran for a second.
        wait_for(lambda: Api(server.address).GetFleet().releases[0].process_hours * 3600 > 2,
                 "it to have run for a while")
        outcome = site.finish(process)
        assert (outcome.status, process.err.read_text()) == (0, "")
        assert until_seen(server).releases[0].process_hours > 0


def test_the_first_heartbeat_does_not_wait_for_the_interval(site, server):
    started = time.monotonic()
    process = site.under_run("wait", EPITAPH_SERVER=server.address)
    until_seen(server, ("watching", "handler_victim", 1))
    process.terminate()
    site.finish(process)
    [release] = until_seen(server).releases
    assert 1 < release.process_hours * 3600 < time.monotonic() - started


def test_a_sidecar_is_idle_until_its_application_connects(site, server):
    sidecar = site.serve("--server", server.address, EPITAPH_POD="web-0", EPITAPH_NODE="n7",
                         EPITAPH_NAMESPACE="sidecars", **OFTEN)
    site.ready(site.preloaded("wait", EPITAPH_SOCKET=f"{site.socket}-mistyped"))
    assert until_seen(server, ("idle", "", 0)).watches[0].pod == "web-0"
    assert "1 idle: nothing is connected. Check the application's EPITAPH_SOCKET." in (
        server.crashctl("fleet"))

    victims = [site.with_sidecar("wait", "crash", EPITAPH_SERVICE="checkout",
                                 EPITAPH_NAMESPACE="shop") for _ in range(2)]
    [watch] = until_seen(server, ("watching", "checkout", 2)).watches
    assert (watch.pod, watch.pod_namespace, watch.node) == ("web-0", "shop", "n7")
    for victim in victims:
        victim.stdin.close()
    until_seen(server, ("idle", "", 0))
    wait_for(lambda: server.crashctl.json("fleet", "checkout")["releases"][0]["crashes"] == 2,
             "both crashes")
    report = server.crashctl.json("show", "--last", "pod:web-0")
    assert (report["namespace"], report["node"]) == ("shop", "n7")

    sidecar.terminate()
    assert sidecar.wait(60) == 0
    until_seen(server)


def test_a_handler_that_is_killed_goes_silent(site, server):
    sidecar = site.serve("--server", server.address, "--service", "checkout", **OFTEN)
    site.with_sidecar("wait")
    until_seen(server, ("watching", "checkout", 1))
    sidecar.kill()
    assert until_seen(server, ("silent", "checkout", 1)).coverage.processes == 0


def test_a_container_that_is_killed_at_the_end_of_its_grace_period_is_not_silent(site, server):
    process = site.launch(site.epitaph, "run", "sh", "-c", "trap '' TERM; read line",
                          EPITAPH_SERVER=server.address, EPITAPH_SERVICE="stubborn")
    until_seen(server, ("watching", "stubborn", 1))
    process.terminate()
    until_seen(server)
    assert process.poll() is None


def test_a_daemon_stays_covered_after_its_command_has_ended(site, server):
    os.mkfifo(site.directory / "stop")
    process = site.launch(site.epitaph, "run", "sh", "-c", "(read line <stop) & read line",
                          EPITAPH_SERVER=server.address, EPITAPH_SERVICE="daemon", **OFTEN)
    until_seen(server, ("watching", "daemon", 1))
    process.stdin.close()
    process.wait(60)
    ended_us = time.time_ns() // 1000
    wait_for(lambda: until_seen(server, ("watching", "daemon", 1)).watches[0].last_heard_us
             > ended_us, "a later heartbeat")
    (site.directory / "stop").write_text("\n")
    until_seen(server)


def test_a_crash_at_the_start_gives_its_release_a_rate(site, server):
    process = site.under_run("crash", EPITAPH_SERVER=server.address, EPITAPH_RELEASE="bad")
    assert site.finish(process).signal == signal.SIGSEGV
    [release] = wait_for(lambda: server.crashctl.json("fleet")["releases"], "its release")
    assert (release["release"], release["crashes"], release["processes"]) == ("bad", 1, 0)


def test_a_jvm_with_an_argfile_has_one_name_for_its_hours_and_its_crashes(site, server):
    (site.directory / "arguments").write_text(f"{' '.join(OPTIONS)} -cp {JAR} stacks.Parked")
    process = site.launch(site.epitaph, "run", DEBIAN_JDK.java, "@arguments",
                          EPITAPH_SERVER=server.address, **OFTEN)
    until_seen(server, ("watching", "stacks.Parked", 1))
    # The command is the first child.
    jvm = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0]
    os.kill(int(jvm), signal.SIGABRT)
    site.finish(process)
    wait_for(lambda: [(one.service, one.crashes) for one in until_seen(server).releases
                      if one.crashes] == [("stacks.Parked", 1)], "its crash")


def test_the_spool_is_described(site, server):
    site.serve("--server", server.address, "--service", "checkout", **OFTEN)
    site.with_sidecar("wait")
    until_seen(server, ("watching", "checkout", 1))
    # No uploader hears of these.
    spool = site.state / "spool"
    (spool / "rejected").mkdir(exist_ok=True)
    for name in ("rejected/a.report", "b.report", "c.report"):
        (spool / name).write_text("x")
    os.utime(spool / "c.report", (time.time() - 3600,) * 2)
    [watch] = until_seen(server, ("backlogged", "checkout", 1)).watches
    assert (watch.spool_reports, watch.spool_rejected) == (2, 1)


def test_an_outage_is_logged_once_and_its_time_is_not_lost(site, tmp_path):
    server = Server(tmp_path, port=free_port())
    sidecar = site.serve("--server", server.address, **OFTEN)
    brief = site.with_sidecar("wait", EPITAPH_SERVICE="brief")
    site.ready(brief)
    ready = time.monotonic()
    wait_for(lambda: "cannot send a heartbeat" in sidecar.err.read_text(), "the complaint")
    wait_for(lambda: time.monotonic() > ready + 3, "some more to fail")
    brief.stdin.close()
    brief.wait(60)
    assert sidecar.err.read_text().count("heartbeat") == 1
    with server:
        fleet = until_seen(server, ("idle", "", 0))
    assert fleet.releases[1].service == "brief" and fleet.releases[1].process_hours * 3600 > 1


@pytest.fixture
def old_server():
    """It knows no call, and notes those that it is asked for."""
    class Noting(grpc.GenericRpcHandler):
        def service(self, details):
            running.calls.append(details.method)
            return grpc.unary_unary_rpc_method_handler(
                lambda _, call: call.abort(grpc.StatusCode.UNIMPLEMENTED, running.reason))

    running = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [Noting()])
    running.calls, running.reason = [], ""
    running.address = f"127.0.0.1:{running.add_insecure_port('127.0.0.1:0')}"
    running.start()
    yield running
    running.stop(0)


def test_a_server_without_the_call_does_no_harm(site, old_server):
    sidecar = site.serve("--server", old_server.address, **OFTEN)
    wait_for(lambda: len(old_server.calls) >= 2, "two heartbeats")
    sidecar.terminate()
    assert sidecar.wait(60) == 0
    assert set(old_server.calls) == {"/epitaph.v1.Ingest/Heartbeat"}
    assert "heartbeat" not in sidecar.err.read_text()
    assert "upgrade it" in Crashctl(EPITAPH_SERVER=old_server.address).error("fleet")


def test_a_proxy_that_has_no_route_for_the_call_is_logged(site, old_server):
    old_server.reason = "no such route"
    sidecar = site.serve("--server", old_server.address, **OFTEN)
    wait_for(lambda: "no such route" in sidecar.err.read_text(), "the complaint")


def test_a_slow_heartbeat_is_not_overtaken(site, tmp_path):
    site.uploader.unlink()
    site.uploader.write_text(
        f"#!/bin/sh\ncd {tmp_path}\necho start >>calls; sleep 2; echo end >>calls\n")
    site.uploader.chmod(0o755)
    site.serve("--server", "127.0.0.1:1", **OFTEN)
    calls = tmp_path / "calls"
    wait_for(lambda: calls.exists() and len(calls.read_text().split()) >= 3, "the second")
    assert calls.read_text().split()[:3] == ["start", "end", "start"]


def test_no_uploader_is_started_without_a_server(site, tmp_path):
    site.uploader.unlink()
    site.uploader.write_text(f'#!/bin/sh\necho "$EPITAPH_SERVICE" >>{tmp_path}/started\n')
    site.uploader.chmod(0o755)
    processes = [site.under_run("wait", EPITAPH_SERVICE="local", **OFTEN)]
    site.ready(processes[0])
    processes.append(site.under_run("wait", EPITAPH_SERVICE="remote", EPITAPH_SERVER="127.0.0.1:1",
                                    **OFTEN))
    started = tmp_path / "started"
    wait_for(lambda: started.exists() and len(started.read_text().split()) >= 2, "two heartbeats")
    for process in processes:
        process.terminate()
        process.wait(60)
    assert set(started.read_text().split()) == {"remote"}
