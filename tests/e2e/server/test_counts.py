"""Counts stay exact in a large store, whether they come from its totals or from its reports."""

import collections
import random
import subprocess

import pytest

from support.made_up import DAY, now, report
from support.paths import SERVER
from support.rpc import Api
from support.server import Server
from support.views import check_views, weight
from support.waiting import wait_for

COUNT = 67_500
Fleet = collections.namedtuple("Fleet", "database reports groups")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Mostly of one service, over 40 days. A few arrive late."""
    chance = random.Random(2)
    start = now() - 41 * DAY
    reports = []
    for number in range(COUNT):
        bug = min(chance.randrange(12), chance.randrange(12))
        late = chance.choice([0] * 50 + [DAY // 2 + 1])
        reports.append(report(
            [f"bug_{bug}", f"caller_{number % 2}" if bug == 0 else "serve"],
            time_us=start + number * 50_000_000 - late,
            service={7: "search", 8: "billing"}.get(number % 100, "checkout"),
            host=chance.choice(["", f"node-{chance.randrange(300 + 100 * bug)}"]),
            release=f"1.{number // 20_000}",
            suppressed=chance.choice([0] * 20 + [300]),
            annotations={"tenant": "acme" if bug == 3 else f"t{number % 7}"}))
    with Server(tmp_path_factory.mktemp("fleet"), "--max-rate", 0) as server:
        results = Api(server.address).upload(*reports)
    return Fleet(server.database, reports, {one.id: one.group for one in results})


def restored(fleet, directory, database=None):
    server = Server(directory, database=database)
    subprocess.check_call([SERVER, "--db", server.database, "--restore", fleet.database])
    return server


def check_totals(api, reports, groups, expired=()):
    by_group = check_views(api, reports, groups, expired)
    assert {
        group.id: (group.total, group.first_seen_us, group.last_seen_us)
        for group in api.ListGroups().groups
    } == {name: (weight(own), own[-1].time_us, own[0].time_us) for name, own in by_group.items()}
    return by_group


def check_everything(api, fleet):
    by_group = check_totals(api, fleet.reports, fleet.groups)
    acme = next(name for name, own in by_group.items() if own[0].frames[0].function == "bug_3")
    others = [one for one in fleet.reports if fleet.groups[one.id] != acme]
    # Nepal's days start on a quarter of an hour.
    check_views(api, others, fleet.groups, query=f"-group:{acme}", utc_offset_seconds=20_700)
    for offset in (0, 7):
        check_views(api, by_group[acme], fleet.groups, query=f"group:{acme} since:60d",
                    utc_offset_seconds=offset)
    few = [one for one in others if one.service != "checkout"]
    for query in ("service:search service:billing", "-service:checkout"):
        check_views(api, few, fleet.groups, query=f"{query} -group:{acme}")
    check_views(api, [one for one in fleet.reports if one.service == "search"], fleet.groups,
                query="service:search")
    assert api.GetGroup(id=acme, query=f"-group:{acme}").group.count == 0

    [found] = api.CompareGroup(id=acme).distinctions
    assert (found.term, found.group_share, found.overall_share) == (
        "tenant:acme", 1, weight(by_group[acme]) / weight(fleet.reports))
    by_release = collections.defaultdict(list)
    for one in fleet.reports:
        by_release[one.service, one.release].append(one)
    assert {
        (mark.service, mark.release): (mark.first_seen_us, mark.count)
        for mark in api.CountOverTime().releases
    } == {key: (min(one.time_us for one in own), weight(own)) for key, own in by_release.items()}


def test_every_view_agrees_with_the_reports(fleet, tmp_path):
    with Server(tmp_path, database=fleet.database) as server:
        check_everything(Api(server.address), fleet)


def test_a_copy_into_partitions_agrees_too(fleet, cluster, partitioned, tmp_path):
    name = partitioned()
    with restored(fleet, tmp_path, cluster.url(name)) as server:
        check_everything(Api(server.address), fleet)


def test_deleting_regrouping_and_retention_keep_them_right(fleet, tmp_path):
    def function(one):
        return one.frames[0].function

    with restored(fleet, tmp_path) as server:
        api = Api(server.address)
        check_views(api, [], {}, query="-since:60d")
        server.crashctl("delete", "-host:*", "--yes")
        left = [one for one in fleet.reports if one.host.name]
        check_totals(api, left, fleet.groups)

        (tmp_path / "rules").write_text("skip function ^caller_")
        server.crashctl("regroup", "--rules", tmp_path / "rules")
        [joined] = api.ListGroups(query="frame:bug_0").groups
        groups = {one.id: joined.id if function(one) == "bug_0" else fleet.groups[one.id]
                  for one in left}
        by_group = check_totals(api, left, groups)

        server.stop()
        server.flags = ["--retain-age", "1h"]
        server.start()
        wait_for(lambda: "retention dropped" in server.log(), "retention", 200)
        kept = {own[end].id for own in by_group.values() for end in (0, -1)}
        expired = {one.id for one in left} - kept
        api = Api(server.address)
        check_totals(api, left, groups, expired)
        early = [one for one in left if one.release == "1.0"]
        check_views(api, early, groups, expired, query="release:1.0")
