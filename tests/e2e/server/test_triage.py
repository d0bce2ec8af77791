"""States, rules, deletion, retention and the webhook."""

import secrets

import pytest

from support.made_up import DAY, HOUR, report
from support.rpc import Api
from support.server import Server
from support.waiting import wait_for


def state(server):
    [group] = server.crashctl.json("groups")
    return group["state"]


def totals(server, *query):
    return {group["title"]: group["total"] for group in server.crashctl.json("groups", *query)}


def test_a_later_crash_regresses_a_resolved_group_but_not_an_ignored_one(server, api):
    group = api.upload(report())[0].group
    assert "Resolved" in server.crashctl("resolve", group[:6])
    api.upload(report(ago=HOUR))
    assert state(server) == "resolved"
    api.upload(report())
    assert state(server) == "regressed"
    server.crashctl("ignore", group)
    api.upload(report())
    assert state(server) == "ignored"
    assert server.crashctl.json("list", "state:unresolved") == []
    server.crashctl("reopen", group)
    assert state(server) == "open"


@pytest.mark.parametrize(
    "fix, harmless, regressing",
    [
        ("1.10.0", ["1.9.7", "v1.2", "1.10.0-rc1"], "1.10.1"),
        ("v2", ["1.99"], "2.0.0"),
        ("9c41e7a", ["0ab12cd"], "9c41e7a"),
        ("9c41e7a", ["0ab12cd"], "11f00e2"),
    ],
)
def test_only_a_release_with_the_fix_regresses(server, api, fix, harmless, regressing):
    group = api.upload(report(release=harmless[0]))[0].group
    server.crashctl("resolve", group, "--release", fix)
    api.upload(*(report(release=release) for release in harmless))
    assert state(server) == "resolved"
    api.upload(report(release=regressing))
    assert state(server) == "regressed"


def test_rules_regroup_stored_reports_and_new_ones(server, api, tmp_path):
    wrappers = ["check::c", "check::b", "check::a"]
    [group] = {
        result.group
        for result in api.upload(
            *(
                report([*wrappers, caller], service=f"service-{number % 3}")
                for number, caller in enumerate(["pay"] * 600 + ["ship"] * 2)
            )
        )
    }
    server.crashctl("ignore", group)
    rules = tmp_path / "rules"
    rules.write_text("\ufeff# Ours.\r\nskip function ^check::\r\nskip function (\r\n")
    assert "line 3 of the rules: missing )" in server.crashctl.error("regroup", "--rules", rules)
    rules.write_text("\ufeff# Ours.\rskip function ^check::\r")
    assert "602 reports, of which 602 changed" in server.crashctl("regroup", "--rules", rules)
    api.upload(report([*wrappers, "ship"]))
    assert (
        totals(server, "state:ignored")
        == totals(server)
        == {"SIGSEGV in pay": 600, "SIGSEGV in ship": 3}
    )
    assert "skip function ^check::" in server.crashctl("rules")
    rules.write_text("")
    server.crashctl("regroup", "--rules", rules)
    assert [(one["id"], one["total"]) for one in server.crashctl.json("groups")] == [(group, 603)]


def test_the_id_of_a_group_leads_to_where_most_of_its_reports_went(server, api, tmp_path):
    def regroup(rules):
        (tmp_path / "rules").write_text(rules)
        server.crashctl("regroup", "--rules", tmp_path / "rules")

    def led_to(old):
        group = server.crashctl.json("group", old[:8])
        assert server.crashctl.json("show", old)["group"] == group["id"]
        assert totals(server, f"group:{old}") == {group["title"]: group["total"]}
        return group["title"]

    first = api.upload(*(report(["a", "b", "c", caller]) for caller in "xxxy"))[0].group
    regroup("skip function ^[abc]$")
    assert led_to(first) == "SIGSEGV in x"
    assert "have moved to" in server.crashctl.run("group", first).stderr
    second = api.GetGroup(id=first).group.id
    regroup("skip function ^[ab]$")
    assert led_to(first) == led_to(second) == "SIGSEGV in c"
    server.crashctl("ignore", first)
    assert totals(server, "state:ignored") == {"SIGSEGV in c": 3}
    regroup("")
    assert api.GetGroup(id=first).group.id == api.GetGroup(id=second).group.id == first
    server.crashctl("delete", f"group:{first}", "--yes")
    assert "no group has an id" in server.crashctl.error("group", second)


def test_deleting_takes_reports_out_of_every_count(server, api):
    kept = [report(ago=HOUR + number) for number in range(4200)]
    gone = [
        report(frames, ago=ago, annotations={"user": "ann"})
        for frames, ago in ((["other"], 0), (["boom", "serve"], 0), (["boom", "serve"], DAY))
    ]
    api.upload(*gone[:2], *kept, gone[2])
    assert api.TopValues().count == api.ListGroups().count == 4203
    assert "would delete 3 reports" in server.crashctl.error("delete", "user:ann")
    assert "say which reports" in server.crashctl.error("delete", " ", "--yes")
    assert server.crashctl("delete", "user:ann", "--yes") == "Deleted 3 reports\n"
    assert server.crashctl("delete", kept[0].id[:12], "--yes") == "Deleted 1 report\n"
    [group] = api.ListGroups().groups
    assert group.count == group.total == api.TopValues().count == 4199
    assert (group.first_seen_us, group.last_seen_us) == (
        min(one.time_us for one in kept[1:]),
        max(one.time_us for one in kept[1:]),
    )
    assert not api.CompleteQuery(query="user:").completions
    assert "to delete a group, say group:" in server.crashctl.error("delete", group.id, "--yes")
    api.upload(report(annotations={"user": "bob"}), gone[0])
    assert [row.id for row in api.ListReports(query="user:ann").reports] == [gone[0].id]


def test_retention_by_age_keeps_counts_and_each_groups_first_and_latest(server, api, tmp_path):
    old = [report(["old", "a"], ago=days * DAY) for days in (50, 40, 30, 20)]
    mixed = [report(["mixed"], ago=days * DAY) for days in (50, 40, 2, 1)]
    api.upload(*old, *mixed)
    before = server.crashctl.json("stats")
    server.stop()
    server.flags = ["--retain-age", "10d"]
    server.start()
    wait_for(lambda: "retention dropped 3 reports" in server.log(), "retention")
    assert {row["id"] for row in server.crashctl.json("list")} == {
        one.id for one in (old[0], old[3], mixed[0], *mixed[2:])
    }
    assert server.crashctl.json("stats")["top"] == before["top"]
    assert "has expired" in server.crashctl.error("show", old[1].id)
    Api(server.address).upload(old[1])
    (tmp_path / "rules").write_text("skip function ^old$")
    server.crashctl("regroup", "--rules", tmp_path / "rules")
    assert totals(server) == {"SIGSEGV in a": 4, "SIGSEGV in mixed": 4}


def test_retention_by_size_drops_the_oldest(server, api):
    reports = [
        report(ago=(100 - number) * HOUR, blobs=[{"data": secrets.token_bytes(100_000)}])
        for number in range(100)
    ]
    api.upload(*reports)
    limit = api.GetStatus().database_bytes - 5_000_000
    server.stop()
    server.flags = ["--retain-size", str(limit)]
    server.start()
    wait_for(lambda: "retention dropped" in server.log(), "retention")
    left = [row["id"] for row in server.crashctl.json("list")]
    assert 30 < len(left) < 55
    assert left == [one.id for one in (*reports[: -len(left):-1], reports[0])]
    status = Api(server.address).GetStatus()
    assert status.database_bytes <= limit + 100_000 and status.count == 100


def test_the_webhook_hears_of_new_and_regressed_groups_despite_refusals_and_a_restart(
    new_database, receiver, tmp_path
):
    receiver.refusals = 10**6
    with Server(tmp_path, "--webhook", receiver.url, database=new_database()) as server:
        first = report(service="<!channel>")
        group = Api(server.address).upload(first, report())[0].group
        wait_for(lambda: len(receiver.refused) >= 2, "a second attempt")
        server.stop()
        receiver.catch_up()
        receiver.refusals = 0
        server.start()
        wait_for(lambda: len(receiver.events) == 2, "the events")
        server.crashctl("resolve", group)
        Api(server.address).upload(report(), report())
        wait_for(lambda: len(receiver.events) > 2, "the regression")
    assert [(event["event"], event["group"]) for event in receiver.events] == [
        ("group.new", group),
        ("group.service", group),
        ("group.regressed", group),
    ]
    assert receiver.events[0] == receiver.refused[0] and receiver.events[0]["report"] == first.id
    assert "&lt;!channel&gt;" in receiver.events[0]["text"]
