"""Destinations that refuse, fail, hang and ask for a pause, and the limit on storms."""

import json
import subprocess

from support.alerts import HANG, Receiver, alerting, get, metrics, settle, sql, write_alerts
from support.made_up import DAY, report
from support.paths import SERVER
from support.rpc import Api
from support.server import Server, clean_environment, free_port
from support.waiting import wait_for

SECRET = "5ec2e7c0ffee"


def bugs(count):
    return [report([f"bug_{chr(97 + number // 26)}{chr(97 + number % 26)}"])
            for number in range(count)]


def test_a_destination_in_trouble_loses_nothing_and_holds_up_no_other(new_database, tmp_path):
    port = free_port()
    with Receiver() as well, Receiver(lambda _: 500) as failing, Receiver(lambda _: HANG) as hung:
        urls = {"hung": hung.url, "down": f"http://127.0.0.1:{port}", "failing": failing.url,
                "well": well.url}
        with alerting(tmp_path, {name: {"webhook": url} for name, url in urls.items()},
                      [{"to": list(urls), "events": "report"}], database=new_database()) as server:
            reports = [report() for _ in range(40)]
            Api(server.address).upload(*reports)
            wait_for(lambda: len(well.posts) == 40 and failing.attempts and hung.attempts,
                     "the destination that is well")
            settle(server, "SELECT count(*) FROM outbox WHERE destination = 'well'")
            assert metrics(server).items() >= {
                f'epitaph_alert_events_pending{{destination="{name}"}}': 40
                for name in ("hung", "down", "failing")}.items()
            server.stop()
            hung.answer = failing.answer = lambda _: 200
            with Receiver(port=port) as down:
                server.start()
                settle(server)
    ids = [(one.id,) for one in reports]
    assert well.take("report") == ids
    assert [set(each.take("report")) for each in (down, hung, failing)] == [set(ids)] * 3


def test_events_outlast_a_killed_server(tmp_path):
    with Receiver(lambda _: HANG) as hook, Server(tmp_path, "--webhook", hook.url) as server:
        Api(server.address).upload(*bugs(3))
        wait_for(lambda: hook.attempts, "a request")
        server.kill()
        sql(server, "UPDATE outbox SET due_us = time_us")  # as when the lease has run out
        hook.answer = lambda _: 200
        server.start()
        settle(server)
    assert len(hook.events) == 3 and hook.events[0] == hook.attempts[0].json


def test_a_refused_event_holds_up_no_other_and_is_dropped_after_a_week(tmp_path):
    poison, *others = bugs(5)
    with Receiver(lambda post: 400 if poison.id.encode() in post.body else 200) as logs:
        with alerting(tmp_path, {"logs": {"otlp": logs.url}},
                      [{"to": "logs", "events": "report"}]) as server:
            Api(server.address).upload(poison, *others)
            wait_for(lambda: len(logs.posts) == 4, "the others")
            assert sql(server, "SELECT count(*) FROM outbox") != "0"
            sql(server, f"UPDATE outbox SET time_us = time_us - {8 * DAY}")
            settle(server)
            assert metrics(server)[
                'epitaph_alert_events_total{destination="logs",outcome="dropped"}'] == 1
            assert "logs did not take an event, which will be sent again: HTTP status 400" in (
                server.log())


def test_a_pause_that_is_asked_for_is_kept(tmp_path):
    answers = [(429, {"Retry-After": "2"}, ""),
               (200, {"X-Sentry-Rate-Limits": "9999:transaction:key, 2:default;error:org"}, "")]
    with Receiver(lambda _: answers.pop(0) if answers else 200) as sentry:
        with alerting(tmp_path, {"sentry": {"sentry": f"http://key@{sentry.address}/7"}}) as server:
            results = Api(server.address).upload(report(), report())
            settle(server)
    assert [json.loads(post.body.splitlines()[0])["event_id"] for post in sentry.posts] == [
        result.id for result in results]
    first, second, third = (post.time for post in sentry.attempts)
    assert second - first >= 2 and third - second >= 2


def test_records_that_a_collector_rejects_are_counted(tmp_path):
    reply = json.dumps({"partialSuccess": {"rejectedLogRecords": "1", "errorMessage": "too old"}})
    with Receiver(lambda _: (200, {}, reply)) as logs:
        with alerting(tmp_path, {"logs": {"otlp": logs.url}},
                      [{"to": "logs", "events": "report"}]) as server:
            Api(server.address).upload(*bugs(3))
            settle(server)
            counts = metrics(server)
    assert len(logs.attempts) == 1
    assert [counts[f'epitaph_alert_events_total{{destination="logs",outcome="{outcome}"}}']
            for outcome in ("sent", "dropped")] == [2, 1]


def test_a_storm_becomes_a_summary(new_database, tmp_path):
    with Receiver() as hook, Receiver() as slack:
        destinations = {"hook": {"webhook": hook.url, "interval": "1h"},
                        "slack": {"slack": slack.url, "burst": 1, "interval": "1h"}}
        with alerting(tmp_path, destinations, database=new_database()) as server:
            storm = bugs(150)
            storm[77].suppressed = 8
            Api(server.address).upload(*storm)
            settle(server)
            *singles, summary = hook.events
            assert len(singles) == 9 and summary["summary"] == "141 more alerts: 141 group.new"
            assert [one["report"] for one in singles + summary["events"]] == [
                one.id for one in storm]
            [message] = slack.events
            lines = message["blocks"][1]["text"]["text"].splitlines()
            assert (lines[0], lines[-1]) == (
                "New crash in checkout: SIGSEGV in bug_cz (9 crashes)", "and 140 more")

            server.stop()
            server.start()
            Api(server.address).upload(report(["later"]))
            wait_for(lambda: sql(server, "SELECT count(*) FROM outbox") == "2", "the next alert")
            assert (len(hook.posts), len(slack.posts)) == (10, 1)
            sql(server, "UPDATE alert_marks SET time_us = time_us - 3600000000")
            settle(server)
            assert hook.events[-1]["title"] == "SIGSEGV in later"


def test_the_short_form_posts_every_new_group(tmp_path):
    with Receiver() as hook, Server(tmp_path, "--webhook", hook.url) as server:
        Api(server.address).upload(*bugs(30))
        settle(server)
    assert hook.take("event") == [("group.new",)] * 30


def test_secrets_go_to_their_destinations_alone(tmp_path):
    def echo(post):
        return 401, {"Location": f"/{SECRET}"}, f"{post.path} {post.headers}"

    with Receiver(echo) as receiver:
        destinations = {
            "slack": {"slack": f"{receiver.url}/services/{SECRET}"},
            "sentry": {"sentry": f"http://{SECRET}@{receiver.address}/under/7"},
            "logs": {"otlp": receiver.url, "headers": {"Authorization": "Bearer ${TOKEN}"}},
            "down": {"webhook": f"http://user:{SECRET}@127.0.0.1:{free_port()}/?key={SECRET}"}}
        path = write_alerts(tmp_path, destinations)
        tried = subprocess.run([SERVER, "--alerts", path, "--test-alerts"], text=True,
                               env=clean_environment(TOKEN=SECRET), capture_output=True)
        assert tried.returncode == 1 and "FAILED  sentry: HTTP status 401" in tried.stdout
        with alerting(tmp_path, destinations, prefix=["env", f"TOKEN={SECRET}"]) as server:
            Api(server.address).upload(report())
            wait_for(lambda: all(f"{name} did not take" in server.log() for name in destinations),
                     "the failures")
            seen = [tried.stdout, tried.stderr, get(server.metrics_url),
                    get(f"{server.url}/api/v1/GetStatus")]
    seen += [file.read_bytes().decode("latin-1") for file in tmp_path.glob("server*")]
    assert not [text for text in seen if SECRET in text]
    by_path = {post.path: post.headers for post in receiver.attempts}
    assert by_path.keys() == {f"/services/{SECRET}", "/under/api/7/envelope/", "/v1/logs"}
    assert by_path["/v1/logs"]["Authorization"] == f"Bearer {SECRET}"
    assert f"sentry_key={SECRET}" in by_path["/under/api/7/envelope/"]["X-Sentry-Auth"]
