"""On PostgreSQL servers write side by side, also to partitions and through a pooler."""

import collections
import concurrent.futures
import itertools
import random
import subprocess
import time

import pytest

from support.alerts import UNDELIVERED
from support.made_up import DAY, HOUR, now, report
from support.paths import SERVER
from support.rpc import Api, message
from support.server import Crashctl, Server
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


def test_each_month_fills_its_partitions(cluster, database, apis):
    reports = [report(ago=days * DAY, annotations={"a": "b"}) for days in (0, 32, 4000)]
    apis[0].upload(*reports)
    cluster.partition(database)
    for table in ("reports", "bodies", "annotations"):
        filled = cluster.sql(f"SELECT tableoid::regclass FROM {table} ORDER BY time_us", database)
        months = (time.strftime("%Y_%m", time.gmtime(one.time_us // 10**6))
                  for one in reports[1::-1])
        assert filled.split() == [f"{table}_{name}" for name in ("other", *months)]
    again = report(id=reports[1].id)
    assert apis[1].upload(again)[0].outcome == Outcome.DUPLICATE


def test_a_stalled_writer_holds_up_no_other(cluster, database, apis):
    [early] = apis[0].upload(report(release="1"))
    wait_for(lambda: cluster.sql(UNDELIVERED, database) == "0", "the event")
    token = apis[1].ListReports().follow_token
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with cluster.holding("UPDATE releases SET release = release", database):
            stalled = pool.submit(apis[0].upload, report(ago=HOUR, release="1"))
            wait_for(lambda: cluster.sql(waiting) == "1", "the first writer to stall")
            passing = apis[1].upload(report(host="new"), report())
            assert cluster.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == "0"
            page = apis[1].ListReports(follow_token=token)
            assert not stalled.done()
            assert [row.id for row in page.reports] == [one.id for one in passing]
            first_page = apis[1].ListReports(limit=1)
        [late] = stalled.result()
    assert [row.id for row in apis[1].ListReports(follow_token=page.follow_token).reports] == [
        late.id]
    rest = apis[1].ListReports(page_token=first_page.next_page_token)
    assert [row.id for row in rest.reports] == [passing[0].id, early.id]
    assert apis[1].GetGroup(id=early.group).group.total == 4


def test_deleting_and_regrouping_beside_other_writers_keeps_the_totals_right(
        cluster, database, apis):
    bugs = [random.sample(range(8), 3) for _ in range(400)]
    sent = collections.Counter(itertools.chain(*bugs))

    def send(number):
        return apis[number % 2].upload(*(
            report([f"bug_{bug}", "wrapper", "serve"], host=f"node-{number % 3}")
            for bug in bugs[number]))

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        sending = pool.submit(each_in_a_thread, send, range(400))
        for turn in itertools.takewhile(lambda _: not sending.done(), itertools.count()):
            apis[0].DeleteReports(query=f"frame:bug_{turn % 4}")
            apis[1].Regroup(rules="skip function ^wrapper" * (turn % 2))
    sending.result()
    rows = cluster.sql("SELECT group_id, host, count(*) FROM reports GROUP BY 1, 2", database)
    assert sorted(rows.split()) == sorted(
        f"{group.id}|{value.value}|{value.count}" for group in apis[0].ListGroups().groups
        for value in apis[0].TopValues(query=f"group:{group.id}", fields=["host"]).fields[0].values)
    assert apis[0].GetStatus().groups == apis[0].ListGroups().group_count
    assert apis[0].TopValues(query="frame:bug_7").count == sent[7]


def test_servers_work_through_a_pooler_in_transaction_mode(cluster, tmp_path):
    reports = [report([f"bug_{number % 7}"], ago=HOUR + number * 10**6) for number in range(200)]
    with cluster.pooler(cluster.new_database()) as url:
        with Server(tmp_path, database=url) as one, Server(tmp_path, database=url) as other:
            pair = Api(one.address), Api(other.address)
            results = each_in_a_thread(lambda each: random.choice(pair).upload(each)[0], reports)
            groups = {result.id: result.group for result in results}
            each_in_a_thread(lambda api: check_views(api, reports, groups), pair * 4)
            assert one.crashctl("delete", "frame:bug_0", "--yes") == "Deleted 29 reports\n"
            assert "171 reports" in other.crashctl("regroup")
        subprocess.check_call([SERVER, "--db", url, "--backup", tmp_path / "copy.db"])
    assert Crashctl().json("--db", tmp_path / "copy.db", "stats")["count"] == 171


def test_a_server_opens_at_most_nine_connections(cluster, database, tmp_path):
    connections = f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{database}'"
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with Server(tmp_path, database=cluster.url(database)) as server:
        api = Api(server.address)
        api.upload(report())
        with concurrent.futures.ThreadPoolExecutor(40) as pool:
            with cluster.holding("LOCK TABLE reports", database):
                calls = [pool.submit(api.ListReports) for _ in range(40)]
                wait_for(lambda: int(cluster.sql(waiting)) >= 8, "the queries to wait")
            assert all(call.result().reports for call in calls)
        wait_for(lambda: cluster.sql(connections) == "9", "the holder to leave")


def test_reports_of_a_dump_from_another_cluster_are_paged_and_not_followed(
        cluster, database, tmp_path):
    with Server(tmp_path, database=cluster.url(database)) as server:
        Api(server.address).upload(report(), report())
        server.stop()
        cluster.sql("UPDATE reports SET arrival = arrival + 1000000", database)
        api = Api(server.start().address)
        page = api.ListReports(limit=1)
        assert len(api.ListReports(page_token=page.next_page_token).reports) == 1
        assert not api.ListReports(follow_token=page.follow_token).reports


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
    wait_for(lambda: cluster.sql(UNDELIVERED, database) == "0", "the events")
    kinds = ("group.new", "group.regressed")
    assert sorted((event["event"], event["group"])
                  for event in receiver.events if event["event"] in kinds) == [
        (event, group) for event in kinds for group in sorted(set(groups.values()))]


def test_copies_of_a_report_that_name_different_services_count_once(apis):
    for _ in range(30):
        one = report(service="checkout")
        copies = [one, report(service="search", id=one.id, time_us=one.time_us)]
        results = each_in_a_thread(lambda api, copy: api.upload(copy)[0], apis, copies)
        assert sorted(result.outcome for result in results) == [Outcome.STORED, Outcome.DUPLICATE]
    fuller = report(service="billing", id=one.id, time_us=one.time_us, suppressed=4)
    assert apis[0].upload(fuller)[0].outcome == Outcome.MERGED
    assert apis[1].GetStatus().count == apis[1].ListGroups().count == 34
