"""Checking the server's views of some reports against sums made in Python."""

import collections


def weight(reports):
    return sum(one.suppressed + 1 for one in reports)


def over_time(reports, buckets):
    counts = [0] * buckets.count
    for one in reports:
        counts[(one.time_us - buckets.start_us) // buckets.width_us] += one.suppressed + 1
    return counts


def check_views(api, reports, groups, expired=(), **search):
    """`reports` are those that the search matches, and `groups` has each id's group. No two may
    have the same time."""
    reports = sorted(reports, key=lambda one: -one.time_us)
    listed = api.ListReports(limit=200, **search).reports
    assert [row.id for row in listed] == [one.id for one in reports if one.id not in expired][:200]

    by_group = collections.defaultdict(list)
    for one in reports:
        by_group[groups[one.id]].append(one)
    ranked = api.ListGroups(limit=100, **search)
    assert [group.count for group in ranked.groups] == sorted(
        map(weight, by_group.values()), reverse=True)
    for group in ranked.groups:
        own = by_group[group.id]
        assert (group.count, list(group.sparkline)) == (weight(own), over_time(own, ranked.buckets))
        assert (group.first_seen_us, group.last_seen_us) == (own[-1].time_us, own[0].time_us)
        assert group.hosts == len({one.host.name for one in own} - {""})
        assert set(group.services) == {one.service for one in own}
        assert group.latest_report == next((one.id for one in own if one.id not in expired), "")

    series = api.CountOverTime(**search)
    assert list(series.counts) == over_time(reports, series.buckets)

    services = collections.Counter()
    for one in reports:
        services[one.service] += one.suppressed + 1
    values = api.TopValues(fields=["service"], **search).fields[0].values
    assert {value.value: value.count for value in values} == services
    return by_group
