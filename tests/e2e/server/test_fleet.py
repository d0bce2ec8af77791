"""What the server makes of heartbeats, on every kind of store."""

import concurrent.futures
import contextlib
import math
import random
import re
import sqlite3
import subprocess
import urllib.request

import grpc
import pytest

from support.heartbeats import HOUR_MS, heartbeat, watch
from support.made_up import DAY, HOUR, report
from support.paths import SERVER
from support.rpc import Api
from support.server import Server
from support.waiting import wait_for

IDLE = {"number": 0, "idle": True}


def releases(api, query=""):
    return {(one.service, one.release): one for one in api.GetFleet(query=query).releases}


def states(api, query=""):
    return [(one.state, one.pod or one.host) for one in api.GetFleet(query=query).watches]


def hours(api, query=""):
    return sum(one.process_hours for one in api.GetFleet(query=query).releases)


def about(value):
    """The clock runs on during a test."""
    return pytest.approx(value, rel=0.02)


def test_each_state(server, api):
    api.Heartbeat(**heartbeat(watch(processes=3, pod="web-0", pod_namespace="shop", node="n7")))
    api.Heartbeat(**heartbeat(IDLE, host="mistyped"))
    api.Heartbeat(**heartbeat(watch(), host="stuck", spool_reports=4, spool_bytes=8192,
                              spool_oldest_ms=HOUR_MS, spool_rejected=1))
    api.Heartbeat(**heartbeat(watch(), host="sending", spool_reports=1, spool_oldest_ms=900))
    api.Heartbeat(**heartbeat(watch(), host="gone", interval_seconds=1, leaving=True))
    api.Heartbeat(**heartbeat(watch(processes=9), host="lost", interval_seconds=1))
    wait_for(lambda: api.GetFleet().coverage.silent, "a handler to go silent")

    assert states(api) == [("silent", "lost"), ("idle", "mistyped"), ("backlogged", "stuck"),
                           ("watching", "web-0"), ("watching", "sending")]
    fleet = server.crashctl.json("fleet")
    assert [fleet[name] for name in ("processes", "watching", "silent", "idle", "backlogged")] == [
        5, 2, 1, 1, 1]
    stuck, web = fleet["handlers"][2:4]
    assert stuck["spool"].items() >= {"reports": 4, "bytes": 8192, "rejected": 1}.items()
    assert web.items() >= {"pod": "web-0", "namespace": "shop", "node": "n7", "processes": 3,
                           "version": "9.9"}.items()
    text = server.crashctl("fleet")
    assert "5 processes are watched by 3 handlers." in text
    assert re.search(r"\ncheckout +1.0 +5 .* 1 silent, 1 backlogged\n", text)
    assert re.search(r"\nbacklogged .* 4 waiting \(8.0 KiB\) since .* ago; 1 rejected", text)


def test_time_counts_once_however_heartbeats_arrive(api):
    first = heartbeat(watch(processes=2, hours=1))
    later = [first | {"sequence": n, "watches": [watch(processes=2, hours=n)]}
             for n in range(1, 11)]
    mixed = later * 3
    random.Random(1).shuffle(mixed)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda fields: api.Heartbeat(**fields), mixed))
    assert hours(api) == about(20)
    api.Heartbeat(**later[-1] | {"sequence": 11, "leaving": True})
    api.Heartbeat(**later[3])
    assert states(api) == []
    assert hours(api) == about(20)


def test_a_watch_that_is_left_out_has_ended(api):
    idle = heartbeat(IDLE)
    api.Heartbeat(**idle)
    api.Heartbeat(**idle | {"sequence": 2, "watches": [watch()]})
    assert states(api) == [("watching", "node-1")]


def test_a_handler_that_was_killed_and_replaced_is_not_silent(api):
    for pod in ("web-0", "web-1"):
        api.Heartbeat(**heartbeat(watch(pod=pod), interval_seconds=1))
    wait_for(lambda: api.GetFleet().coverage.silent == 2, "both to go silent")
    api.Heartbeat(**heartbeat(watch(pod="web-0", release="1.1"), interval_seconds=1))
    found = {(one.pod, one.release) for one in api.GetFleet().watches}
    assert found == {("web-0", "1.1"), ("web-1", "1.0")}


def poisson_at_most(count, mean):
    return sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(count + 1))


def test_a_canary_is_compared_with_the_rest(server, api):
    for release, processes, age in (("1.0", 400, 10), ("1.1", 20, 5), ("", 1, 10)):
        api.Heartbeat(**heartbeat(watch(release=release, processes=processes, hours=age),
                                  leaving=True))
    api.Heartbeat(**heartbeat(watch("ledger", processes=100, hours=10), leaving=True))
    api.upload(*(report(release="1.0", ago=HOUR) for _ in range(8)),
               report(release="1.1", ago=HOUR, suppressed=3),
               report(release="1.1", ago=HOUR, kind="OOM_KILLED", signal=""),
               # None of these came from a watched process's death.
               report(release="1.1", ago=6 * HOUR), report(release="1.1", kind="SNAPSHOT"),
               report(release="1.1", source="HS_ERR"), report(service="unwatched"))

    found = releases(api)
    assert {name: (one.crashes, one.rate, one.comparison) for name, one in found.items()} == {
        ("checkout", "1.0"): (8, about(2), "better"), ("checkout", "1.1"): (5, about(50), "worse"),
        ("checkout", ""): (0, 0, ""), ("ledger", "1.0"): (0, 0, "")}
    for one in found.values():
        expected = one.process_hours / 1000
        assert poisson_at_most(one.crashes, one.rate_high * expected) == pytest.approx(0.025)
        if one.crashes:
            assert poisson_at_most(one.crashes - 1, one.rate_low * expected) == pytest.approx(0.975)
        assert api.ListGroups(query=one.crashes_query).count == one.crashes

    killed = releases(api, "kind:oom_killed service:checkout")["checkout", "1.1"]
    assert (killed.crashes, killed.process_hours) == (1, about(100))
    assert api.ListGroups(query=killed.crashes_query).count == 1
    assert re.search(r"\ncheckout +1.1 +0 +100 +5 +50.0 +16.2 to 117 +worse +ended",
                     server.crashctl("fleet"))


def test_one_crash_in_a_few_hours_is_no_verdict(api):
    api.Heartbeat(**heartbeat(watch(processes=10, hours=2)))
    api.Heartbeat(**heartbeat(watch(release="1.1", hours=2)))
    api.upload(report(release="1.1"))
    assert [one.comparison for one in releases(api).values()] == ["", ""]


def test_any_range_has_its_share_of_the_hours(api):
    api.Heartbeat(**heartbeat(watch(processes=10, hours=20), leaving=True))
    for query, expected in (("", 200), ("since:10h", 100), ("since:15h until:150m", 125),
                            ("since:30d", 200), ("until:10h", 100), ("since:3d until:2d", 0)):
        assert hours(api, query) == about(expected), query


def test_queries(server, api):
    for watched in (watch(pod="web-0", pod_namespace="shop", node="a", hours=10),
                    watch(pod="web-1", pod_namespace="test", node="b", hours=20),
                    watch("ledger", pod="db-0", pod_namespace="shop", node="a")):
        api.Heartbeat(**heartbeat(watched, host=watched["pod"]))
    for query, pods in {"check": "web-0 web-1", "-check": "db-0", "node:a": "web-0 db-0",
                        "pod:web-* -namespace:test": "web-0", "node:b OR ledger": "web-1 db-0",
                        "service:ledger service:checkout signal:segv": "web-0 web-1 db-0",
                        "host:other": ""}.items():
        assert [pod for _, pod in states(api, query)] == pods.split(), query
    assert hours(api, "namespace:test") == about(20)
    by_node = api.GetFleet(query="node:a")
    assert not by_node.has_rates and not by_node.releases[0].HasField("rate")
    assert "only a crash has this" in server.crashctl.error("fleet", "node:a OR signal:segv")
    assert "whole of a query" in server.crashctl.error("fleet", "since:1h OR kind:signal")
    assert "did you mean 'service'" in server.crashctl.error("fleet", "servce:a")


def test_pages(server, api):
    for host in "ab":
        api.Heartbeat(**heartbeat(
            *(watch(f"service-{n}", number=n) for n in range(501)), host=host))
    fleet = server.crashctl.json("fleet", "--limit", 0)
    assert [(one["service"], one["host"]) for one in fleet["handlers"]] == sorted(
        (f"service-{n}", host) for n in range(501) for host in "ab")
    assert (fleet["handler_count"], len(fleet["releases"])) == (1002, 501)
    assert "... and 982 more" in server.crashctl("fleet")
    assert [one.handler for one in api.GetFleet(offset=999).watches] == [
        one["id"] for one in fleet["handlers"][999:]]
    assert not api.GetFleet(offset=2**32 - 1).watches
    with pytest.raises(grpc.RpcError, match="page token"):
        api.GetFleet(page_token="x")


def test_bad_heartbeats_are_refused_and_odd_text_stays_text(server, api):
    for fields, why in ((heartbeat(handler="x"), "hex digits"),
                        (heartbeat(interval_seconds=0), "interval"),
                        (heartbeat(watch(), watch()), "two watches"),
                        (heartbeat(watch(process_ms=2**63)), "impossible"),
                        (heartbeat(*(watch(number=n) for n in range(1001))), "up to 1000")):
        with pytest.raises(grpc.RpcError, match=why) as refusal:
            api.Heartbeat(**fields)
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    long = random.Random(1).randbytes(4000).hex()
    api.Heartbeat(**heartbeat(watch("a\0'\x1b[2J", long, pod=long, pod_namespace=long, hours=1),
                              host=long))
    assert server.crashctl.json("fleet")["handlers"][0]["service"] == "a '\x1b[2J"
    assert "\x1b" not in server.crashctl("fleet")


def test_pods_in_reports(server, api):
    placed = report()
    placed.host.pod.MergeFrom(type(placed.host.pod)(name="web-0", namespace="shop", node="n7"))
    annotated = report(annotations={"pod": "web-1"})
    api.upload(placed, annotated, report())
    for query, expected in (("pod:web-0", placed), ("namespace:shop node:n*", placed),
                            ("shop", placed), ("pod:web-1", annotated)):
        assert [row["id"] for row in server.crashctl.json("list", query)] == [expected.id], query
    wanted = {"pod": "web-0", "namespace": "shop", "node": "n7"}.items()
    assert server.crashctl.json("list", "pod:web-0")[0].items() >= wanted
    assert server.crashctl.json("show", placed.id).items() >= wanted
    assert re.search(r"Pod:? +web-0, namespace shop, node n7\n", server.crashctl("show", placed.id))
    assert api.TopValues(fields=["node"]).fields[0].values[0].term == "node:n7"


def test_a_copy_has_the_fleet(server, api, tmp_path):
    api.Heartbeat(**heartbeat(watch(processes=5, hours=10)))
    copy = tmp_path / "copy.db"
    subprocess.run([SERVER, "--db", server.database, "--backup", copy], check=True)
    with Server(tmp_path / "other", database=copy) as other:
        assert states(Api(other.address)) == [("watching", "node-1")]
        assert hours(Api(other.address)) == about(50)


def test_old_rows_are_dropped(server, api, request):
    def sql(statement):
        if str(server.database).startswith("postgresql:"):
            name = server.database.rsplit("/", 1)[1].split("?")[0]
            return request.getfixturevalue("cluster").sql(statement, name).split()
        with contextlib.closing(sqlite3.connect(server.database)) as database, database:
            return [str(value) for value, in database.execute(statement)]

    for host, leaving in (("ended", True), ("silent", False), ("forgotten", False)):
        api.Heartbeat(**heartbeat(watch(host, processes=3, hours=1), host=host, leaving=leaving))
    server.stop()
    for name, days in (("ended", 0.1), ("silent", 0.9), ("forgotten", 1.1)):
        sql(f"UPDATE watches SET heard_us = heard_us - {int(days * DAY)}, due_us = 0 "
            f"WHERE host = '{name}'")
    for name, days in (("silent", 10), ("forgotten", 402)):
        moved = ", ".join(f"{column} = {column} - {days * DAY}"
                          for column in ("start_us", "first_us", "last_us"))
        sql(f"UPDATE process_time SET {moved} WHERE service = '{name}'")
    server.start()
    wait_for(lambda: sql("SELECT host FROM watches") == ["silent"], "old watches to go")
    kept = "SELECT DISTINCT service FROM process_time WHERE span_us = {} ORDER BY 1"
    assert (sql(kept.format(HOUR)), sql(kept.format(DAY))) == (["ended"], ["ended", "silent"])
    assert hours(Api(server.address), "since:30d service:silent") == about(3)


def test_metrics_are_bounded_and_keep_those_in_trouble(tmp_path):
    with Server(tmp_path, "--metrics", "127.0.0.1:0") as server:
        api = Api(server.address)
        api.Heartbeat(**heartbeat(*(watch(f"s{n}", processes=2, number=n) for n in range(700))))
        api.Heartbeat(**heartbeat(watch('z"\n', "", processes=0, idle=True)))
        api.Heartbeat(**heartbeat(watch("big", processes=50, hours=10)))
        api.upload(report(service="big", release="1.0", suppressed=1))
        with urllib.request.urlopen(server.metrics_url) as answer:
            lines = answer.read().decode().splitlines()
    series = dict(line.rsplit(" ", 1) for line in lines if line.startswith("epitaph_fleet_"))
    assert len(series) == 501 * 7
    assert sum(float(value) for name, value in series.items() if "_processes{" in name) == 1450
    assert series[r'epitaph_fleet_handlers{service="z\"\n",release="",state="idle"}'] == "1"
    assert series['epitaph_fleet_day_crashes{service="big",release="1.0"}'] == "2"
    watched = series['epitaph_fleet_day_process_hours{service="big",release="1.0"}']
    assert float(watched) == about(500)
