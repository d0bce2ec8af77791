"""On PostgreSQL each service's reports lie in one shard, and shards are written side by side."""

import concurrent.futures
import random

import pytest

from support.made_up import HOUR, now, report
from support.rpc import Api, message
from support.server import Server
from support.views import check_views
from support.waiting import wait_for

Outcome = message("UploadResponse")
SERVICES = [f"service-{number}" for number in range(12)]


@pytest.fixture
def database(partitioned):
    return partitioned()


@pytest.fixture
def apis(cluster, database, receiver, tmp_path):
    """Those of two servers on one database."""
    one, other = (Server(tmp_path, "--webhook", receiver.url, database=cluster.url(database))
                  for _ in range(2))
    with one, other:
        yield Api(one.address), Api(other.address)


def each_in_a_thread(work, *arguments):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, *arguments))


def test_a_service_fills_one_partition(cluster, database, apis):
    def filled(table):
        return cluster.sql(f"SELECT count(DISTINCT tableoid) FROM {table}", database)

    apis[0].upload(*(report(host=f"node-{number % 9}") for number in range(4100)))
    assert [filled(table) for table in ("reports", "bodies", "segments", "segment_columns")] == [
        "1"] * 4
    apis[1].upload(*(report(service=service) for service in SERVICES))
    assert filled("reports") == "4"


def test_a_stalled_writer_holds_up_no_other_shard(cluster, database, apis):
    [early] = apis[0].upload(report(service="checkout"))
    wait_for(lambda: cluster.sql("SELECT count(*) FROM outbox", database) == "0", "the event")
    token = apis[1].ListReports().follow_token
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with cluster.holding("SELECT FROM shards WHERE body_bytes > 0 FOR UPDATE", database):
            stalled = pool.submit(apis[0].upload, report(service="checkout"))
            wait_for(lambda: cluster.sql(waiting) == "1", "the first writer to stall")
            [passing] = apis[1].upload(report(service="search", host="new"))
            page = apis[1].ListReports(follow_token=token)
            assert not stalled.done() and [row.id for row in page.reports] == [passing.id]
        [late] = stalled.result()
    assert [row.id for row in apis[1].ListReports(follow_token=page.follow_token).reports] == [
        late.id]
    assert apis[1].GetGroup(id=early.group).group.total == 3


def test_writers_side_by_side_count_announce_and_follow_each_report_once(
        cluster, database, apis, receiver):
    def crashes(count, start):
        return [
            report([f"bug_{number // 12 % 10}"], time_us=start + number,
                   service=SERVICES[number % 12], host=f"node-{number // 3}")
            for number in range(count)]

    def send(reports):
        return each_in_a_thread(lambda one: random.choice(apis).upload(one)[0], reports)

    first = crashes(600, now() - HOUR)
    token, followed = apis[0].ListReports().follow_token, []
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        sending = pool.submit(send, first)
        while True:
            finished = sending.done()
            page = apis[0].ListReports(follow_token=token, limit=7)
            token = page.follow_token
            followed += [row.id for row in page.reports]
            if finished and not page.reports:
                break
    groups = {result.id: result.group for result in sending.result()}
    assert sorted(followed) == sorted(groups)

    for group in set(groups.values()):
        apis[0].SetGroupState(id=group, state="RESOLVED")
    again = crashes(120, now() + 1)
    groups |= {result.id: result.group for result in send(again)}
    for api in apis:
        check_views(api, [one for one in first + again if one.service in SERVICES[:5]], groups,
                    query=" ".join(f"service:{service}" for service in SERVICES[:5]))
        assert [group.total for group in api.ListGroups().groups] == [72] * 10
    wait_for(lambda: cluster.sql("SELECT count(*) FROM outbox", database) == "0", "the events")
    assert sorted((event["event"], event["group"]) for event in receiver.events) == [
        (event, group)
        for event in ("group.new", "group.regressed") for group in sorted(set(groups.values()))]


def test_copies_of_a_report_that_name_different_services_count_once(apis):
    for _ in range(30):
        one = report(service="checkout")
        copies = [one, report(service="search", id=one.id, time_us=one.time_us)]
        results = each_in_a_thread(lambda api, copy: api.upload(copy)[0], apis, copies)
        assert sorted(result.outcome for result in results) == [Outcome.STORED, Outcome.DUPLICATE]
    fuller = report(service="billing", id=one.id, time_us=one.time_us, suppressed=4)
    assert apis[0].upload(fuller)[0].outcome == Outcome.MERGED
    assert apis[1].GetStatus().count == apis[1].ListGroups().count == 34
