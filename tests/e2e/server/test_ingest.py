"""What an upload may be, and that each crash counts once."""

import concurrent.futures

import grpc
import pytest

from support.made_up import DAY, HOUR, now, report
from support.rpc import Api, message
from support.server import Server

Outcome = message("UploadResponse")


def upload(api, one):
    return api.Upload(report=one.SerializeToString())


def test_a_report_comes_back_as_it_was_sent(api):
    sent = report(blobs=[{"name": "b", "data": bytes(range(256))}], thread="a\0b", suppressed=2)
    stored = upload(api, sent)
    found = api.GetReport(id=sent.id[:6].upper())
    assert (stored.outcome, found.report) == (Outcome.STORED, sent)
    assert (found.group.id, found.group.total, list(found.signature_frames)) == (
        stored.group,
        3,
        [0, 1],
    )


def test_a_report_without_a_time_gets_that_of_its_arrival(api):
    before = now()
    stored = upload(api, report(time_us=0))
    assert before <= api.GetReport().report.time_us == api.GetGroup(
        id=stored.group).group.first_seen_us <= now()


def test_a_clock_that_is_ahead_or_was_never_set_counts_as_the_time_of_arrival(api):
    before = now()
    wrong = [report(ago=-3650 * DAY), report(time_us=10**9)]
    api.upload(*wrong)
    [newest] = api.upload(report())
    assert api.GetReport().report.id == newest.id
    assert all(before <= row.time_us <= now() for row in api.ListReports().reports)
    series = api.CountOverTime()
    assert series.count == 3 and series.buckets.width_us < HOUR
    assert [api.GetReport(id=one.id).report for one in wrong] == wrong


def test_the_same_report_from_many_uploaders_counts_once(api):
    one = report(suppressed=4)
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        outcomes = sorted(
            result.outcome for result in pool.map(lambda _: upload(api, one), range(32))
        )
    assert outcomes == [Outcome.STORED] + [Outcome.DUPLICATE] * 31
    assert api.GetStatus().count == 5


@pytest.mark.parametrize("full_first", [False, True])
def test_the_copy_with_hs_err_wins_in_either_order(api, full_first):
    early = report()
    full = report(
        id=early.id,
        time_us=early.time_us,
        process={"exit_code": 1},
        attachments=[{"name": "hs_err", "data": b"# A fatal error"}],
    )
    outcomes = [
        upload(api, one).outcome for one in ([full, early] if full_first else [early, full])
    ]
    assert outcomes == [Outcome.STORED, Outcome.DUPLICATE if full_first else Outcome.MERGED]
    assert api.GetReport(id=early.id).report == full
    assert [group.total for group in api.ListGroups().groups] == [1]


BAD = {
    "malformed": (lambda: b"\x12\xff\xff", "malformed"),
    "not UTF-8": (
        lambda: report(service="ZZZZ").SerializeToString().replace(b"ZZZZ", b"\xff" * 4),
        "UTF-8",
    ),
    "no id": (lambda: b"", "32 lower-case hex digits"),
    "bad index": (lambda: report(stacks=[{"frames": [99]}]).SerializeToString(), "frame"),
    "bad time": (lambda: report(time_us=2**62).SerializeToString(), "time"),
    "too many crashes": (lambda: report(suppressed=2**40).SerializeToString(), "suppressed"),
    "too many parts": (lambda: report().SerializeToString() + b"\x8a\x01\x00" * 600_000, "500000"),
    "a long stack": (
        lambda: report(stacks=[{"frames": [0] * 100_001}]).SerializeToString(), "100000"),
    "long stacks": (
        lambda: report(stacks=[{"frames": [0] * 100_000}] * 41).SerializeToString(), "4000000"),
    "a later format": (lambda: report(format_version=2).SerializeToString(), "upgrade the server"),
    "too large": (lambda: report(blobs=[{"data": bytes(17 << 20)}]).SerializeToString(), "16 MiB"),
}


def test_a_bad_report_is_told_why_and_stops_nothing_else(api):
    for name, (make, reason) in BAD.items():
        with pytest.raises(grpc.RpcError) as refusal:
            api.Upload(report=make())
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT, name
        assert reason in refusal.value.details(), name
    with pytest.raises(grpc.RpcError, match="not a valid epitaph.v1.UploadRequest"):
        api.raw("/epitaph.v1.Ingest/Upload", b"\xff")
    results = api.upload(report(), report(id="x"), report())
    assert [result.outcome for result in results] == [
        Outcome.STORED,
        Outcome.REJECTED,
        Outcome.STORED,
    ]
    assert api.GetStatus().count == 2


def test_past_its_rate_the_server_says_how_long_to_wait(tmp_path):
    with Server(tmp_path, "--max-rate", 1) as server:
        api = Api(server.address)
        api.upload(*(report() for _ in range(300)))
        with pytest.raises(grpc.RpcError) as refusal:
            upload(api, report())
        assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert (
            150_000
            < int(dict(refusal.value.trailing_metadata())["grpc-retry-pushback-ms"])
            <= 300_001
        )
        assert api.GetStatus().count == 300


def test_health_checks_and_reflection(tmp_path):
    with Server(tmp_path) as server:
        api = Api(server.address)
        serving, list_services = b"\x08\x01", b"\x3a\x00"
        assert api.raw("/grpc.health.v1.Health/Check", b"") == serving
        reflect = api.channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        )
        listed, described = reflect(iter([list_services, b"\x22\x10epitaph.v1.Query"]), timeout=60)
        assert all(f"epitaph.v1.{name}".encode() in listed for name in ("Ingest", "Query", "Admin"))
        assert b"ListGroupsRequest" in described
