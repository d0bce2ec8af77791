"""What each kind of destination gets, as read by Sentry's Spotlight and by OTLP's own schema."""

import ast
import functools
import json
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import jsonschema
import pytest
from google.protobuf import descriptor_pb2, json_format, message_factory

from support.alerts import Receiver, alerting, get, settle, write_alerts
from support.demo_crashes import DemoCrashes
from support.images import conda
from support.made_up import report
from support.paths import ROOT, SERVER
from support.rpc import Api
from support.waiting import wait_for

SPOTLIGHT = ROOT / "tests/spotlight"


@functools.cache
def otlp_request():
    """The package's modules need a later protobuf, but the descriptors in them do not."""
    if not shutil.which("micromamba"):
        pytest.skip("OTLP's schema comes from conda-forge, which takes micromamba")
    package = conda("opentelemetry-proto=1.45.1", "--no-deps")
    files = []
    for name in ("common", "resource", "logs", "logs_service"):
        [module] = package.rglob(f"{name}_pb2.py")
        literal = re.search(r"AddSerializedFile\((b'.*')\)", module.read_text())[1]
        files.append(descriptor_pb2.FileDescriptorProto.FromString(ast.literal_eval(literal)))
    return message_factory.GetMessages(files)[
        "opentelemetry.proto.collector.logs.v1.ExportLogsServiceRequest"]


def log_records(receiver):
    """Each with its attributes and its resource's. An unknown or mistyped field is an error."""
    found = []
    for post in receiver.posts:
        assert (post.path, post.headers["Content-Type"]) == ("/v1/logs", "application/json")
        for logs in json_format.Parse(post.body, otlp_request()()).resource_logs:
            [record] = logs.scope_logs[0].log_records
            found.append((record, {one.key: getattr(one.value, one.value.WhichOneof("value"))
                                   for one in (*logs.resource.attributes, *record.attributes)}))
    return found


def sentry_events(receiver):
    events = []
    for post in receiver.posts:
        header, item, event = post.body.splitlines()
        assert json.loads(item) == {"type": "event", "length": len(event)} and len(event) < 10**6
        events.append(json.loads(event))
        assert uuid.UUID(json.loads(header)["event_id"]).hex == events[-1]["event_id"]
    return events


@pytest.fixture
def spotlight(tmp_path):
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--silent",
                    "--prefer-offline"],
                   cwd=SPOTLIGHT, check=True)
    output = tmp_path / "spotlight.out"
    with output.open("w") as out:
        process = subprocess.Popen(["node", SPOTLIGHT / "receive.js"], stdout=out)
    try:
        def lines():
            return [json.loads(line) for line in output.read_text().split("\n")[:-1]]
        process.dsn = f"http://key@127.0.0.1:{wait_for(lines, 'Spotlight')[0]}/1"
        process.received = lambda: lines()[1:]
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_real_crash_of_a_new_release_reaches_each_kind_with_a_link(spotlight, tmp_path):
    with Receiver() as hook, Receiver() as slack, Receiver() as logs:
        with alerting(tmp_path, {"hook": {"webhook": hook.url}, "slack": {"slack": slack.url},
                                 "sentry": {"sentry": spotlight.dsn},
                                 "logs": {"otlp": logs.url}}) as server:
            demo = DemoCrashes(tmp_path, server.address)
            demo.crash("checkout", "null-coupon", "2.4.0")
            crash = demo.crash("checkout", "null-coupon", "2.5.0")
            settle(server)
            wait_for(lambda: len(spotlight.received()) == 2, "Spotlight's output")
            event, message, sentry = hook.events[-1], slack.events[-1], spotlight.received()[-1]
            [(record, attributes)] = [
                (record, attributes) for record, attributes in log_records(logs)
                if (record.event_name, attributes["service.version"]) == ("app.crash", "2.5.0")]
            [link] = {event["url"], attributes["epitaph.url"],
                      sentry["event"]["extra"]["report_url"],
                      re.match(r"<(.*?)\|", message["blocks"][-1]["text"]["text"])[1]}
            page = subprocess.check_output(["node", ROOT / "tests/support/open-link.js", link,
                                            "Checkout.couponLength"], text=True)
            assert "2.5.0" in page and "Code followed a null pointer." in page
            assert link == f"{server.url}/reports/{crash['id']}" and get(event["group_url"])

    title = "SIGSEGV in Checkout.couponLength"
    assert event["event"] == "group.release"
    assert event["summary"] == message["text"] == f"Known crash, now in checkout 2.5.0: {title}"
    assert "null pointer" in message["blocks"][1]["text"]["text"]

    assert (record.severity_number, record.time_unix_nano) == (21, crash["time_us"] * 1000)
    assert attributes.items() >= {
        "service.name": "checkout", "app.crash.id": crash["id"], "exception.type": "SIGSEGV",
        "epitaph.cause": "null_dereference", "epitaph.crashes": 1}.items()
    assert re.search(r"(?s)strlen.*Checkout.couponLength  Checkout.java:\d+.*JavaMain",
                     attributes["exception.stacktrace"])

    [shown] = sentry["shown"]
    assert f"SIGSEGV: {title}" in shown and "at Checkout.couponLength(Checkout.java" in shown
    sent = sentry["event"]
    assert (sent["event_id"], sent["release"], sent["fingerprint"]) == (
        crash["id"], "2.5.0", [crash["group"]])
    frames = sent["exception"]["values"][0]["stacktrace"]["frames"]
    assert [".".join(filter(None, [one.get("module"), one.get("function")]))
            for one in reversed(frames)] == [
        one.get("function", "") for one in crash["threads"][0]["frames"]]
    own = {one.get("function") for one in frames if one["in_app"]}
    assert "couponLength" in own and not own & {"JavaMain", "invokeLong"}
    assert sent["debug_meta"]["images"]
    for image in sent["debug_meta"]["images"]:
        assert image["debug_id"] == str(uuid.UUID(bytes_le=bytes.fromhex(image["code_id"])[:16]))


HOSTILE = '<!channel> *a* "b"\\ \x1b[31m\n:smile: ż' * 40


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    """The receivers of hostile text, huge stacks, chained exceptions, a spike and a test."""
    directory = tmp_path_factory.mktemp("hard")
    huge = report([f"{HOSTILE}{number}" for number in range(3000)], service=HOSTILE,
                  release=HOSTILE, host=HOSTILE, message=HOSTILE * 50, suppressed=20,
                  annotations={f"key-{number}": HOSTILE for number in range(200)},
                  breadcrumbs=[{"time_us": 10**15, "text": HOSTILE}] * 500)
    for tid in range(2, 500):
        huge.stacks.add(frames=range(tid, tid + 300))
        huge.threads.add(tid=tid, name=HOSTILE, stack=tid - 1)
    thrown = report(kind="EXIT", signal="", exceptions=[
        {"type": f"com.acme.Level{level}", "message": "no", "stack": 0} for level in range(30)])
    native = report(["", "serve"], modules=[
        {"path": "/lib/a.so", "build_id": "0102030405060708", "start": 4096, "end": 8192}])
    native.signal.number = 11
    events = ["report", "group.spike"]
    with Receiver() as slack, Receiver() as sentry, Receiver() as logs:
        destinations = {"slack": {"slack": slack.url}, "logs": {"otlp": logs.url + "/v1/logs"},
                        "sentry": {"sentry": f"http://key@{sentry.address}/1"}}
        with alerting(directory, destinations,
                      [{"to": "slack"}, {"to": ["sentry", "logs"], "events": events}]) as server:
            for each in (huge, thrown, native, report(kind="KILLED", threads=[], signal="")):
                assert not Api(server.address).upload(each)[0].rejection
                settle(server)
        subprocess.run([SERVER, "--test-alerts", "--alerts", write_alerts(directory, destinations)],
                       check=True, capture_output=True)
    return slack, sentry, logs


def test_text_stays_text_in_slack(hard):
    messages = hard[0].events
    assert len(messages) == 5 and "&lt;!channel&gt;" in messages[0]["text"]
    for message in messages:
        assert "<" not in message["text"]
        for block in message["blocks"]:
            text = block["text"]
            assert 0 < len(text["text"]) <= 3000 and "\x1b" not in text["text"]
            assert text.get("emoji") is False or "channel" not in text["text"]


def test_hard_reports_fit_sentrys_limits(hard):
    spike, huge, thrown, native, killed, test = sentry_events(hard[1])
    assert spike["logentry"]["formatted"].startswith("Spike in") and "exception" not in spike
    frames = huge["exception"]["values"][0]["stacktrace"]["frames"]
    assert len(frames) <= 250 and frames[0]["function"] == "[frames left out]"
    assert all(len(value) <= 200 and "\n" not in value for value in huge["tags"].values())
    assert [one["type"] for one in thrown["exception"]["values"]] == [
        f"com.acme.Level{level}" for level in (29, *range(8, -1, -1))]
    assert native["debug_meta"]["images"][0]["debug_id"] == "04030201-0605-0807-0000-000000000000"
    assert (killed["exception"]["values"][0]["type"], test["level"]) == ("killed", "info")


def test_hard_reports_fit_otlps_schema(hard):
    records = log_records(hard[2])
    assert [record.event_name for record, _ in records] == [
        "epitaph.group.spike", *["app.crash"] * 4, "epitaph.test"]
    assert all(len(post.body) < 64_000 for post in hard[2].posts)
    assert records[2][1]["exception.type"] == "com.acme.Level0"


def test_events_fit_sentrys_schema(hard):
    path = os.environ.get("EPITAPH_TEST_SENTRY_SCHEMA")
    if not path:
        pytest.skip("no package has Sentry's event.schema.json: name a copy in "
                    "EPITAPH_TEST_SENTRY_SCHEMA")
    schema = json.loads(Path(path).read_text())
    for event in sentry_events(hard[1]):
        # The schema leaves out the member that tells the kinds of image apart.
        for image in event.get("debug_meta", {}).get("images", []):
            assert image.pop("type") == "elf"
        jsonschema.validate(event, schema)
