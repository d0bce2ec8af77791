"""The files of deploy/monitoring, in a real Prometheus that scrapes a real server."""

import contextlib
import json
import re
import subprocess
import urllib.parse

import yaml

from support.alerts import alerting, get, metrics, sql
from support.heartbeats import heartbeat, watch
from support.made_up import HOUR, report
from support.paths import ROOT
from support.rpc import Api
from support.server import Server, free_port
from support.waiting import wait_for

MONITORING = ROOT / "deploy/monitoring"


@contextlib.contextmanager
def prometheus(directory, target):
    """Gives a function that calls its API. The rules are the shipped ones, unchanged."""
    address = f"127.0.0.1:{free_port()}"
    (directory / "prometheus.yml").write_text(yaml.safe_dump({
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yml")],
        "scrape_configs": [{"job_name": "epitaph", "static_configs": [{"targets": [target]}]}]}))
    log = directory / "prometheus.log"
    with log.open("w") as output:
        process = subprocess.Popen(["prometheus", "--config.file=prometheus.yml",
                                    "--storage.tsdb.path=series",
                                    f"--web.listen-address={address}"],
                                   cwd=directory, stderr=output)
    try:
        wait_for(lambda: "Server is ready" in log.read_text(), "Prometheus")
        yield lambda path, **query: json.loads(
            get(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(query)}"))["data"]
    finally:
        process.kill()
        process.wait()


def test_the_rules_and_the_panels_work_on_what_the_server_gives(tmp_path):
    down = {"pager": {"webhook": f"http://127.0.0.1:{free_port()}"}}
    with alerting(tmp_path, down) as server, prometheus(
            tmp_path, urllib.parse.urlsplit(server.metrics_url).netloc) as ask:
        def active():
            return {(alert["labels"]["alertname"],
                     alert["labels"].get("service") or alert["labels"].get("destination"))
                    for alert in ask("alerts")["alerts"]}

        wait_for(lambda: ask("query", query="epitaph_database_up")["result"], "a scrape")
        assert {name for name, _ in active()} <= {"EpitaphDown"}
        api = Api(server.address)
        [fixed] = api.upload(report(["fixed"], ago=HOUR))
        api.SetGroupState(id=fixed.group, state="RESOLVED")
        api.upload(report(["fixed"]), report(id="bad"), report(service="search", suppressed=30),
                   report(service="noisy", suppressed=30),
                   report(service="noisy", ago=HOUR, suppressed=2000))
        api.Heartbeat(**heartbeat(watch("lost"), interval_seconds=1))
        api.Heartbeat(**heartbeat(watch("mistyped", idle=True)))
        api.Heartbeat(**heartbeat(watch("stuck", hours=2), spool_reports=1,
                                  spool_oldest_ms=3_600_000))
        expected = {("CrashGroupRegressed", None), ("EpitaphReportsRejected", None),
                    ("ServiceCrashRateHigh", "search"), ("EpitaphAlertsBehind", "pager"),
                    ("EpitaphHandlersSilent", "lost"), ("EpitaphHandlersIdle", "mistyped"),
                    ("EpitaphHandlersBacklogged", "stuck")}
        wait_for(lambda: sql(server, "SELECT count(*) FROM outbox") != "0", "an event")
        sql(server, f"UPDATE outbox SET time_us = time_us - {HOUR}")
        wait_for(lambda: active() - {("EpitaphDown", None)} == expected, "the alerts")
        [group] = ask("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}

        queries = [rule["query"] for rule in group["rules"]]
        for panel in json.loads((MONITORING / "grafana.json").read_text())["panels"]:
            for target in panel["targets"]:
                queries.append(target["expr"].replace("$__rate_interval", "1m"))
                wait_for(lambda: ask("query", query=queries[-1])["result"]
                         or "code!=" in queries[-1], queries[-1])
        assert set(re.findall(r"epitaph_\w+", " ".join(queries))) <= set(
            ask("label/__name__/values"))
        server.stop()
        wait_for(lambda: ("EpitaphDown", None) in active(), "the server to be missed")


def test_the_rules_that_need_hours_of_history():
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/fixtures/prometheus.yml"],
                   check=True)


def test_the_service_label_is_bounded(new_database, tmp_path):
    with Server(tmp_path, "--metrics", ":0", database=new_database()) as server:
        Api(server.address).upload(
            *(report(service=f"s{number}", ago=HOUR, suppressed=5) for number in range(300)),
            report(service='say "a"\n'), report(kind="SNAPSHOT"), report(ago=30 * HOUR))
        series = {name: value for name, value in metrics(server).items()
                  if name.startswith("epitaph_service_crashes")}
    assert len(series) == 2 * 201 and sum(series.values()) == 300 * 6 + 2
    assert series['epitaph_service_crashes{service="(other)",window="1d"}'] == 101 * 6
    assert series[r'epitaph_service_crashes{service="say \"a\"\n",window="15m"}'] == 1
