"""Which events are made, and where routes send them."""

import collections
import concurrent.futures
import subprocess
import time
import urllib.parse

import pytest

from support.alerts import Receiver, alerting, get, settle, sql, write_alerts
from support.heartbeats import heartbeat, watch
from support.made_up import DAY, HOUR, report
from support.paths import EPITAPH, SERVER
from support.rpc import Api
from support.server import Server, clean_environment
from support.waiting import wait_for


@pytest.fixture
def hook():
    with Receiver() as receiver:
        yield receiver


def unlimited(receiver):
    return {"webhook": receiver.url, "interval": 0}


def upload(server, *reports):
    results = Api(server.address).upload(*reports)
    settle(server)
    return results[0].group


def crashes(count, **fields):
    return [report(**{"host": f"node-{number % 7}", **fields}) for number in range(count)]


def test_each_first_is_announced_once(new_database, hook, tmp_path):
    with alerting(tmp_path, {"hook": unlimited(hook)}, database=new_database()) as server:
        def after(*reports):
            upload(server, *reports)
            return hook.take("event", "service", "release", "crashes")

        assert after(*crashes(2, release="2.4.0")) == [("group.new", "checkout", "2.4.0", 2)]
        assert after(report(release="2.4.0"), report()) == []
        assert after(*crashes(120, release="2.5.0")) == [
            ("group.release", "checkout", "2.5.0", 120), ("group.spike", "checkout", "2.5.0", 124)]
        assert after(report(release="2.5.0", service="search")) == [
            ("group.service", "search", "2.5.0", 1)]
        [group] = [one["id"] for one in server.crashctl.json("groups")]
        server.crashctl("resolve", group, "--release", "2.6.0")
        assert after(report(release="2.5.1")) == []
        assert after(report(release="2.6.0")) == [("group.regressed", "checkout", "2.6.0", 1)]
        server.crashctl("ignore", group)
        assert after(*crashes(1500, release="2.7.0", service="ledger")) == []


def test_an_event_says_what_why_how_many_and_where(hook, tmp_path):
    first = report(release="2.5.0", host="n7")
    first.signal.MergeFrom(type(first.signal)(number=11, code_name="SEGV_MAPERR", fault_address=8))
    first.host.pod.name, first.host.pod.namespace, first.host.pod.node = "web-0", "shop", "n7"
    with Server(tmp_path, "--webhook", hook.url, "--url", "https://crashes.example.com/team/",
                http=True) as server:
        group = upload(server, first, report(host="n8", suppressed=4))
        assert "<html" in get(f"{server.url}/groups/{group}", Host="crashes.example.com")
    [event] = hook.events
    link = f"https://crashes.example.com/team/reports/{first.id}"
    assert event.items() >= {
        "id": f"{first.id}-new", "event": "group.new", "group": group, "title": "SIGSEGV in boom",
        "report": first.id, "service": "checkout", "release": "2.5.0", "host": "n7", "pod": "web-0",
        "namespace": "shop", "node": "n7", "cause": "null_dereference", "crashes": 6, "hosts": 2,
        "url": link, "group_url": f"https://crashes.example.com/team/groups/{group}"}.items()
    assert event["text"].splitlines() == [
        f"New crash in checkout: SIGSEGV in boom (crashctl show {first.id[:12]})",
        "Likely cause: Code followed a null pointer.",
        "6 crashes on 2 hosts so far.",
        "This one: release 2.5.0, pod web-0, namespace shop, node n7.",
        link]


def test_what_is_no_news_makes_no_alert(hook, tmp_path):
    with Server(tmp_path) as earlier:
        Api(earlier.address).upload(report(release="1"), report(["other"], kind="SNAPSHOT"))
    with Server(tmp_path, "--webhook", hook.url) as server:
        subprocess.run([EPITAPH, "check", "--server", server.address], check=True,
                       env=clean_environment(EPITAPH_DIR=tmp_path / "state"), capture_output=True)
        upload(server, report(release="1"), report(release="0.1", source="CORE", ago=90 * DAY),
               *crashes(20, frames=["other"], kind="SNAPSHOT", release="2"))
        assert len(server.crashctl.json("list", "service:epitaph-check")) == 1
    assert hook.events == []


def test_a_spike_is_measured_against_the_groups_own_past(new_database, hook, tmp_path):
    routes = [{"to": "hook", "events": "group.spike", "query": "module:libapp checkout"}]
    with alerting(tmp_path, {"hook": unlimited(hook)}, routes, database=new_database()) as server:
        def after(name, count):
            upload(server, *crashes(count, frames=[name]))
            return hook.take("title", "crashes")

        # Twenty an hour, for a week and for three hours.
        upload(server, *(report([name], ago=hours * HOUR + HOUR // 2, suppressed=19)
                         for name, age in (("old", 200), ("young", 3))
                         for hours in range(1, age + 1)), report(["rare"], ago=30 * DAY))
        assert after("old", 95) == after("young", 60) == after("rare", 9) == []
        assert after("rare", 1) == [("SIGSEGV in rare", 10)]
        assert after("rare", 89) == []
        assert after("rare", 1) == [("SIGSEGV in rare", 100)]
        upload(server, *crashes(10, frames=["old"]))
        assert "105 crashes on 7 hosts in the last hour, where 20.0 are usual." in (
            hook.take("details")[0][0])

        looping = report(["loop"])
        upload(server, looping)
        looping.suppressed = 49
        upload(server, looping)
        assert hook.take("title", "crashes") == [("SIGSEGV in loop", 50)]

        sql(server, f"UPDATE alert_marks SET time_us = time_us - {2 * HOUR}")
        assert after("rare", 1) == [("SIGSEGV in rare", 101)]


def test_each_route_has_its_own_firsts(new_database, tmp_path):
    with Receiver() as everyone, Receiver() as pager, Receiver() as payments:
        destinations = {"everyone": unlimited(everyone), "pager": unlimited(pager),
                        "payments": unlimited(payments)}
        routes = [{"to": "everyone"}, {"to": ["everyone", "pager"], "query": "namespace:prod"},
                  {"to": "payments", "query": "@team:payments OR frame:charge",
                   "events": ["report"]}]
        with alerting(tmp_path, destinations, routes, database=new_database()) as server:
            staging = report(annotations={"namespace": "staging", "team": "payments"})
            live = report(annotations={"namespace": "prod"})
            other = report(["charge"], annotations={"namespace": "prod"})
            for each in (staging, live, other, report(annotations={"namespace": "prod"}), staging):
                upload(server, each)
    assert pager.take("event", "report") == [("group.service", live.id), ("group.new", other.id)]
    assert everyone.take("report") == [(staging.id,), (live.id,), (other.id,)]
    assert payments.take("event", "report") == [("report", staging.id), ("report", other.id)]


@pytest.mark.parametrize("fixed, old", [("2.4.1", "2.4.0"), ("", "")])
def test_production_hears_of_a_regression_that_staging_had_first(new_database, hook, tmp_path,
                                                                 fixed, old):
    routes = [{"to": "hook", "query": "namespace:prod", "events": "group.regressed"}]
    with alerting(tmp_path, {"hook": unlimited(hook)}, routes, database=new_database()) as server:
        def after(namespace, release):
            crash = report(release=release, annotations={"namespace": namespace})
            crash.time_us = time.time_ns() // 1000
            upload(server, crash)
            return hook.take("event", "release")

        assert after("prod", old) == after("prod", fixed) == []
        [group] = [one["id"] for one in server.crashctl.json("groups")]
        for first in ("staging", "prod"):
            server.crashctl("resolve", group, *(["--release", fixed] if fixed else []))
            if first == "staging":
                assert after("staging", fixed) == []
                assert not old or after("prod", old) == []
            assert [event for event, _ in after("prod", fixed)] == ["group.regressed"]
            assert after("prod", fixed) == after("prod", fixed and "2.5") == []


def test_a_fix_is_not_compared_with_another_services_releases(new_database, hook, tmp_path):
    with alerting(tmp_path, {"hook": unlimited(hook)}, database=new_database()) as server:
        group = upload(server, report(release="2.5.0"))
        server.crashctl("resolve", group, "--release", "2.6.0")
        other = report(service="payments", release="1.0.0")
        other.time_us = time.time_ns() // 1000
        upload(server, other)
        assert [one["id"] for one in server.crashctl.json("groups", "state:unresolved")] == [group]
        assert "2.6.0" not in hook.take("details")[-1][0]

        upload(server, report(service="payments", release="2.5.0"))
        [row] = server.crashctl.json("groups", "service:payments", "release:2.5.0")
        assert (row["new"], row["first_service"]) == (False, "checkout")
        assert server.crashctl.json("groups", "service:checkout", "release:2.5.0")[0]["new"]


def test_a_first_during_a_time_of_ignoring_is_told_after_it(hook, tmp_path):
    with alerting(tmp_path, {"hook": unlimited(hook)}) as server:
        group = upload(server, report(release="3.1"))
        server.crashctl("ignore", group, "--until", "1h")
        upload(server, report(release="3.2"), report(release="3.2", service="search"))
        assert hook.take("event") == [("group.new",)]
        sql(server, "UPDATE crash_groups SET ignored_until_us = state_time_us + 1")
        for expected in ([("group.release", "checkout"), ("group.service", "search")], []):
            upload(server, report(release="3.1"), report(release="3.2"),
                   report(release="3.2", service="search"))
            assert hook.take("event", "service") == expected


def test_two_servers_make_each_event_once(cluster, hook, tmp_path):
    database = cluster.url(cluster.new_database())
    settings = ({"hook": unlimited(hook)}, [{"to": "hook", "events": [
        "group.new", "group.service", "group.release", "report"]}])
    reports = [report(service=f"s{number % 3}", release=str(number % 4)) for number in range(240)]
    with alerting(tmp_path, *settings, database=database) as one, alerting(
            tmp_path, *settings, database=database) as other:
        apis = [Api(one.address), Api(other.address)] * 120
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(Api.upload, apis, reports))
        settle(one)
    assert collections.Counter(event["event"] for event in hook.events) == {
        "report": 240, "group.new": 1, "group.service": 2, "group.release": 9}


def test_coverage_that_stops_and_resumes(new_database, hook, tmp_path):
    with Receiver() as memory:
        routes = [{"to": "hook", "query": "-service:muted -kind:snapshot", "coverage_wait": "1s"},
                  {"to": "memory", "query": "kind:oom_killed", "coverage_wait": 0}]
        with alerting(tmp_path, {"hook": unlimited(hook), "memory": unlimited(memory)}, routes,
                      database=new_database()) as server:
            api = Api(server.address)
            api.Heartbeat(**heartbeat(watch("partly"), host="kept"))
            api.Heartbeat(**heartbeat(watch("job", hours=2), leaving=True))
            for service in ("partly", "muted", "a&b c"):
                api.Heartbeat(**heartbeat(watch(service, pod="web-0"), interval_seconds=1))
            api.Heartbeat(**heartbeat(watch("mistyped", idle=True)))
            api.Heartbeat(**heartbeat(watch("dropped", hours=30), leaving=True))
            wait_for(lambda: len(hook.posts) >= 3, "the alerts")
            settle(server)
            lost = next(event for event in hook.events if event["cause"] == "silent")
            assert sorted(hook.take("event", "service", "cause")) == [
                ("coverage.stopped", "a&b c", "silent"), ("coverage.stopped", "dropped", "ended"),
                ("coverage.stopped", "mistyped", "idle")]
            assert (lost["handlers"], lost["pod"], lost["group"]) == (1, "web-0", "")
            [query] = urllib.parse.parse_qs(urllib.parse.urlsplit(lost["url"]).query)["q"]
            assert [one.service for one in api.GetFleet(query=query).watches] == ["a&b c"]

            server.stop()
            server.start()
            Api(server.address).Heartbeat(**heartbeat(watch("a&b c"), host="new"))
            wait_for(lambda: hook.posts, "the end of it")
            settle(server)
    assert hook.take("event", "service") == [("coverage.resumed", "a&b c")]
    assert memory.events == []


def test_the_file_is_read_again_and_a_mistake_changes_nothing(hook, tmp_path):
    with Receiver() as later, alerting(tmp_path, {"hook": unlimited(hook)}) as server:
        write_alerts(tmp_path, {"hook": {"slak": later.url}})
        wait_for(lambda: "line 3: 'slak' is not a key of a destination. Did you mean 'slack'?"
                 in server.log(), "the complaint")
        upload(server, report(["first"]))
        write_alerts(tmp_path, {"hook": unlimited(later)})
        wait_for(lambda: "reloaded" in server.log(), "the new file")
        upload(server, report(["second"]))
    assert hook.take("title") + later.take("title") == [("SIGSEGV in first",),
                                                        ("SIGSEGV in second",)]


def test_a_mistake_stops_the_start_and_the_check(tmp_path):
    path = write_alerts(tmp_path, {"hook": {"webhook": "${HOOK}"}},
                        [{"to": "hook", "query": "kind:oom_kiled"}])

    def run(*flags, **variables):
        return subprocess.run([SERVER, "--alerts", path, "--listen", ":0", *flags], text=True,
                              env=clean_environment(EPITAPH_DIR=tmp_path, **variables),
                              capture_output=True, timeout=60)

    for flags in ([], ["--check-alerts"]):
        assert f"{path}: line 3: the server's environment has no HOOK" in run(*flags).stderr
        done = run(*flags, HOOK="http://127.0.0.1:1")
        assert done.returncode == 1 and f"{path}: line 6: " in done.stderr
        assert "did you mean 'oom_killed'?" in done.stderr
    path.write_text(path.read_text().replace("kiled", "killed"))
    assert run("--check-alerts", HOOK="http://127.0.0.1:1").stdout.startswith(
        "hook gets, of kind:oom_killed: group.new, ")
