"""A group's notes, owner and ticket, and ignoring it until a time."""

import datetime
import zoneinfo

import grpc
import pytest

from support.made_up import DAY, HOUR, now, report
from support.server import Crashctl
from support.waiting import wait_for

TICKET = "https://tracker.example.com/PAY-142?a=b&c=d"


@pytest.fixture
def group(api):
    return api.upload(report())[0].group


def test_a_group_is_handed_over(server, api, group):
    crashctl = server.crashctl
    other = api.upload(report(["other"]))[0].group
    crashctl("assign", group[:6], "Zoë", "Lee")
    crashctl("ticket", group, TICKET)
    crashctl("note", group, "try", "-XX:-UseCompressedOops", "--author", "sam")
    crashctl("note", group, "-", input="\ufeffone\r\n\r\n\x1b[2Jtwo\r\n")
    server.stop()
    server.start()

    shown = crashctl.json("group", group)
    assert (shown["owner"], shown["ticket"]) == ("Zoë Lee", TICKET)
    assert [note["text"] for note in shown["notes"]] == [
        "try -XX:-UseCompressedOops", "one\n\n\x1b[2Jtwo"]
    text = crashctl("group", group)
    assert all(part in text for part in ("Zoë Lee", TICKET, "by sam\n  try -XX", "\\x1b[2Jtwo"))
    assert [(row["id"], row["note_count"]) for row in crashctl.json("groups", "owner:zo*")] == [
        (group, 2)]
    assert [row["id"] for row in crashctl.json("groups", "-owner:*")] == [other]

    first = shown["notes"][0]["id"]
    assert "has no note" in crashctl.error("note", other, "--delete", first)
    crashctl("note", group, "--delete", first)
    crashctl("assign", group, "--clear")
    crashctl("resolve", group)
    shown = crashctl.json("group", group)
    assert (shown.get("owner"), shown["ticket"], len(shown["notes"])) == (None, TICKET, 1)

    crashctl("delete", f"group:{group}", "--yes")
    assert api.upload(report())[0].group == group
    assert not api.GetGroup(id=group).notes


def test_bad_input_is_refused_and_changes_nothing(server, api, group):
    for arguments, words in [
        (["ticket", group, "javascript:alert(1)"], "https://"),
        (["ticket", group, "PAY-142"], "https://"),
        (["assign", group], "--clear"),
        (["assign", group, "a\nb"], "one line"),
        (["note", group], "text"),
        (["note", group, " "], "empty"),
        (["note", group, "x" * 20_000], "16 KiB"),
        (["note", "ffffffffffff", "x"], "no group"),
        (["ignore", group, "--until", "soon"], "'soon' is no time"),
        (["ignore", group, "--until", "yesterday"], "has passed"),
    ]:
        assert words in server.crashctl.error(*arguments)
    late = api.GetStatus().time_us - 1
    for change in (lambda: api.SetGroupState(id=group, state="IGNORED", deadline_us=late),
                   lambda: api.AddNote(id=group, text="x", deadline_us=late)):
        with pytest.raises(grpc.RpcError, match="deadline"):
            change()
    found = api.GetGroup(id=group).group
    assert (found.state, found.owner, found.ticket, found.note_count) == (found.OPEN, "", "", 0)


def test_an_ignored_group_opens_again_at_its_time(server, api, group):
    def states():
        return {state for state in ("open", "ignored", "unresolved")
                if api.ListGroups(query=f"state:{state}").groups}

    before = now()
    assert " until " in server.crashctl("ignore", group, "--until", "3d")
    assert before <= api.GetGroup(id=group).group.ignored_until_us - 3 * DAY <= now()
    assert states() == {"ignored"}

    Crashctl(EPITAPH_SERVER=server.address, TZ="Asia/Tokyo")(
        "ignore", group, "--until", "2099-01-02")
    midnight = datetime.datetime(2099, 1, 2, tzinfo=zoneinfo.ZoneInfo("Asia/Tokyo"))
    assert api.GetGroup(id=group).group.ignored_until_us == midnight.timestamp() * 1e6
    assert api.SetGroupState(id=group, state="IGNORED").group.ignored_until_us == 0

    end = api.SetGroupState(id=group, state="IGNORED", until="0.2s").group.ignored_until_us
    wait_for(lambda: states() == {"open", "unresolved"}, "the group to open")
    found = api.GetGroup(id=group).group
    assert (found.state, found.state_time_us, found.ignored_until_us) == (found.OPEN, end, 0)


def test_it_all_follows_the_reports_to_their_next_group(server, api, tmp_path):
    groups = [result.group for result in api.upload(
        report(["wrap_a", "boom", "serve"], ago=HOUR), report(["wrap_b", "boom", "serve"]))]
    for group, owner in zip(groups, ("ann", "bob")):
        api.UpdateGroup(id=group, owner=owner, ticket=TICKET)
        api.AddNote(id=group, text=f"from {owner}")
        api.SetGroupState(id=group, state="IGNORED", until="2099-01-01T00:00Z")
    (tmp_path / "rules").write_text("skip function wrap_.*\n")
    server.crashctl("regroup", "--rules", tmp_path / "rules")

    [merged] = api.ListGroups().groups
    assert merged.ignored_until_us == 4070908800 * 10**6
    [loser] = {"ann", "bob"} - {merged.owner}
    texts = [note.text for note in api.GetGroup(id=groups[0]).notes]
    assert merged.ticket == TICKET and texts[:2] == ["from ann", "from bob"]
    assert [text.endswith(f"Its owner was {loser}") for text in texts[2:]] == [True]
