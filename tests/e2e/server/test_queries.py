"""The query language and the query service, against the same questions answered in Python."""

import collections
import datetime
import random
import re
import subprocess
from pathlib import Path

import grpc
import pytest

from support.made_up import DAY, HOUR, now, report
from support.paths import ROOT
from support.rpc import Api
from support.server import Crashctl, Server
from support.views import check_views, weight

STACKS = [
    ("rocksdb::DBImpl::Get(Slice const&)", "serve"),
    ("com.acme.Cart.total", "serve"),
    ("inflate", "unzip", "serve"),
    *((f"step_{number}", "run") for number in range(30)),
]


def annotation(one, key):
    return next((entry.value for entry in one.annotations if entry.key.lower() == key), None)


def top(one):
    return one.frames[0].function


@pytest.fixture(scope="module")
def fleet(new_database, tmp_path_factory):
    """So many that most are in the totals and some are not yet. They arrive out of order."""
    chance = random.Random(1)
    reports = []
    for number in range(9000):
        frames = chance.choice(STACKS[:3] if number % 2 else STACKS)
        jvms = ["21.0.3+9", "17.0.15+6", "1.8.0_412-b08", "210.1", None]
        reports.append(
            report(
                frames,
                ago=chance.randrange(240) * HOUR + HOUR // 2,
                service=chance.choice(["checkout", "Search", "a b:c*"]),
                host=f"{chance.choice(['node', 'canary'])}-{chance.randrange(40)}",
                signal="SIGBUS" if frames[0] == "inflate" else "SIGSEGV",
                jvm=jvms[0]
                if frames == STACKS[1] and chance.random() < 0.95
                else chance.choice(jvms),
                module="/lib/libz.so.1" if frames[0] == "inflate" else "/lib/libapp.so",
                annotations=chance.choice(
                    [{}, {"Tenant": "acme"}, {"tenant": "100%_x"}, {"host": "db"}]
                ),
                thread=chance.choice(["main", "C2 CompilerThread0"]),
                suppressed=chance.choice([0] * 9 + [4]),
                process={"pid": number % 50 + 1},
                message=chance.choice(["", "free(): invalid pointer"]),
            )
        )
        reports[-1].release = "2.0" if now() - reports[-1].time_us < DAY else "1.0"
    with Server(tmp_path_factory.mktemp("fleet"), database=new_database()) as server:
        api = Api(server.address)
        groups = {one.id: result.group for one, result in zip(reports, api.upload(*reports))}
        yield collections.namedtuple("Fleet", "server api reports groups")(
            server, api, reports, groups
        )


def younger(one, span):
    return now() - one.time_us < span


QUERIES = {
    "": lambda r: True,
    "SERVICE:search": lambda r: r.service == "Search",
    "service:search service:checkout": lambda r: r.service != "a b:c*",
    r'service:"a b:c\*"': lambda r: r.service == "a b:c*",
    "service:\u201ca b*\u201d\u00a0signal:bus": lambda r: r.service[0] == "a"
    and top(r) == "inflate",
    "service:check": lambda r: False,
    "signal:sigsegv -signal:11": lambda r: False,
    "jvm:21": lambda r: r.jvm.version == "21.0.3+9",
    "jdk:8": lambda r: r.jvm.version.startswith("1.8"),
    "-jvm:*": lambda r: not r.jvm.version,
    "frame:Get frame:serve": lambda r: "rocksdb" in top(r),
    "frame:inflate frame:total": lambda r: False,
    "module:libz": lambda r: top(r) == "inflate",
    "tenant:100%_x": lambda r: annotation(r, "tenant") == "100%_x",
    "tenant:1%": lambda r: False,
    "@host:db": lambda r: annotation(r, "host") == "db",
    "@absent:*": lambda r: False,
    "pid:7": lambda r: r.process.pid == 7,
    'thread:"C2 Compiler*" message:invalid': lambda r: r.threads[0].name != "main" and r.message,
    "since:2d until:24h": lambda r: younger(r, 2 * DAY) and not younger(r, DAY),
    "-since:1w": lambda r: not younger(r, 7 * DAY),
    "rocksdb::DBImpl -acme": lambda r: "rocksdb" in top(r) and annotation(r, "tenant") != "acme",
    "title:cart state:open kind:SIGNAL source:live": lambda r: "Cart" in top(r),
    "service:search OR service:checkout": lambda r: r.service != "a b:c*",
    "service:search or signal:bus and pid:7": lambda r: r.service == "Search"
    or (top(r) == "inflate" and r.process.pid == 7),
    "service:search AND service:checkout": lambda r: False,
    "NOT (tenant:acme OR -jvm:*) (since:1d OR before:9d)": lambda r: r.jvm.version
    and annotation(r, "tenant") != "acme" and (younger(r, DAY) or not younger(r, 9 * DAY)),
    "-(title:cart OR state:resolved)": lambda r: "Cart" not in top(r),
    "service=Search,checkout signal!=bus,ill tenant==acme": lambda r: r.service != "a b:c*"
    and top(r) != "inflate" and annotation(r, "tenant") == "acme",
    "pid:9 OR pid:1 AND -zz -(" * 6 + "pid:1 OR z*z -first_release:1,2" + ")" * 6:
        lambda r: r.process.pid in (1, 9),
    "free(): invalid pointer": lambda r: r.message,
    "in*ter": lambda r: r.message,
    "checkout*node": lambda r: False,
    " ".join(f"-pid:{pid}" for pid in range(3, 67)): lambda r: r.process.pid < 3,
    "service:checkout signal:SIGSEGV frame:*rocksdb* jvm:21* since:24h "
    "-host:canary* tenant:acme": lambda r: r.service == "checkout"
    and "rocksdb" in top(r)
    and r.jvm.version[:2] == "21"
    and younger(r, DAY)
    and r.host.name[0] == "n"
    and annotation(r, "tenant") == "acme",
}


@pytest.mark.parametrize("query", QUERIES)
def test_every_view_agrees_with_the_reports(fleet, query):
    check_views(fleet.api, filter(QUERIES[query], fleet.reports), fleet.groups, query=query)
    if query.count(" ") >= 63 or query.count("(") >= 6:  # no room for one more term or bracket
        return
    for value in fleet.api.TopValues(query=query, fields=["service"]).fields[0].values:
        assert fleet.api.TopValues(query=f"{value.term} ({query or '*'})").count == value.count


@pytest.mark.parametrize(
    "query, token, suggestion",
    [
        ("since:1h servce:checkout", "servce", "service"),
        ("-tenatn:acme", "tenatn", "tenant"),
        ("signal:SIGSEV", "SIGSEV", "SIGSEGV"),
        ("state:resolve", "resolve", "resolved"),
        ("kind:oom", "oom", "oom_killed"),
        ("cause:null_derefrence", "null_derefrence", "null_dereference"),
        ("cause:typo", "typo", ""),
        ("since:24", "24", "24h"),
        ("since:20270103", "20270103", "2027-01-03"),
        ("since:20271399", "20271399", ""),
        ("since:1798934400", "1798934400", "2027-01-03T00:00:00Z"),
        ("sinc:never", "sinc", ""),
        ("servce:a sinal:segv", "servce", "service"),
        ('thread:"C2 Compiler service:checkout', 'thread:"C2 Compiler', 'thread:"C2 Compiler"'),
        ('thread:"a b -tenant:acme ', 'thread:"a b', 'thread:"a b"'),
        ('title:"a b thread:"c d"', 'title:"a b', 'title:"a b"'),
        ('(host:a OR thread:"a b)', 'thread:"a b', 'thread:"a b"'),
        ('"a b OR host:a', '"a b', '"a b"'),
        ('"lost redis:6379 ', '"lost redis:6379', '"lost redis:6379"'),
        ('thread:C2 Compiler" host:a', 'Compiler"', ""),
        ('"a\\', '"a\\', ""),
        ("until:2025-02-30", "2025-02-30", ""),
        ("é colour:red", "colour", ""),
        ('a host:"x y', 'host:"x y', 'host:"x y"'),
        ("host:", "host:", ""),
        ("group:xyz", "xyz", ""),
        ("pid:-1", "-1", ""),
        ("host:a OR", "OR", ""),
        ("AND host:a", "AND", ""),
        ("x (host:a", "(", ""),
        ("host:a)", ")", ""),
        ("()", "(", ""),
        ("(((((((a)))))))", "(", ""),
        ("service:(a OR b)", "(a", ""),
        ("service:a, b", "a,", ""),
        ("signal:segv,nope", "segv,nope", ""),
        ("-a.b:1", "a.b", ""),
    ],
)
def test_a_mistake_names_its_token(fleet, query, token, suggestion):
    error = fleet.api.CompleteQuery(query=query).error
    assert (query.encode()[error.start:error.end].decode(), error.suggestion) == (
        token,
        suggestion,
    )
    assert token in error.message
    with pytest.raises(grpc.RpcError) as refusal:
        fleet.api.ListGroups(query=query)
    assert (refusal.value.code(), refusal.value.details()) == (
        grpc.StatusCode.INVALID_ARGUMENT,
        error.message,
    )


def test_dates_are_taken_in_the_users_time_zone(fleet):
    zone = datetime.timezone(datetime.timedelta(hours=9))
    crashctl = Crashctl(EPITAPH_SERVER=fleet.server.address, TZ="JST-9")

    def local(one):
        return datetime.datetime.fromtimestamp(one.time_us / 1e6, zone)

    day = (datetime.datetime.now(zone) - datetime.timedelta(days=3)).date()
    that_day = [one for one in fleet.reports if local(one).date() == day]
    assert crashctl.json("stats", f"since:{day}", f"until:{day}")["count"] == weight(that_day)
    assert crashctl.json("stats", f"since:{day} 09:00", f"before:{day}T03:00:00Z")[
        "count"
    ] == weight(one for one in that_day if 9 <= local(one).hour < 12)


def test_a_date_is_taken_by_the_zones_rules_for_that_date(server, api):
    summer, winter = (
        report(time_us=int(datetime.datetime.fromisoformat(moment).timestamp()) * 10**6)
        for moment in ("2025-06-30T22:30Z", "2024-12-31T22:30Z"))
    api.upload(summer, winter)
    crashctl = Crashctl(EPITAPH_SERVER=server.address, TZ="Europe/Berlin")
    for day, one in (("2025-07-01", summer), ("2024-12-31", winter)):
        rows = crashctl.json("list", f"since:{day}", f"until:{day}")
        assert [row["id"] for row in rows] == [one.id]
    assert api.ListGroups(query="before:1h", time_zone="Mars/Olympus").count == 2
    with pytest.raises(grpc.RpcError, match="does not know your time zone"):
        api.ListGroups(query="since:today", time_zone="Mars/Olympus")
    unnamed = Crashctl(EPITAPH_SERVER=server.address, TZ="CET-1CEST,M3.5.0,M10.5.0/3")
    assert "set TZ to a name" in unnamed.error("list", "since:2025-07-01")


def titles(server, *query):
    groups = server.crashctl.json("groups", *query)
    return {group["title"].split()[-1]: group["new"] for group in groups}


def test_a_group_is_new_in_its_first_release_or_time(server, api):
    api.upload(
        report(["old"], ago=9 * DAY), report(["old"], ago=8 * DAY, release="1.0"),
        report(["old"], release="2.0"), report(["recent"], ago=3 * DAY, release="2.0"),
        report(["recent"], release="2.1"), report(["fresh"]))
    assert titles(server, "release:2.0") == {"old": False, "recent": True}
    assert titles(server, "release:2.0", "is:new") == {"recent": True}
    assert titles(server, "is:new", "is:open") == {"fresh": True}
    assert titles(server, "is:new", "since:5d") == {"fresh": True, "recent": True}
    assert titles(server, "first_release:1.*") == {"old": False}
    assert titles(server, "-first_release:*") == {"fresh": True}
    [old] = api.ListGroups(query="release:1.0").groups
    assert old.first_ever_us < old.first_seen_us == old.last_seen_us < now() - 8 * DAY
    assert "First release  1.0" in server.crashctl("group", old.id)


def test_causes_pasted_exceptions_and_virtual_threads_are_found(api):
    null, thrown, virtual = reports = [
        report(["a"]), report(["b"], exception_type="java.lang.IndexOutOfBoundsException",
                              message="Index -1 out of bounds for length=3 (Cart.java:42) "
                                      "from redis:6379 at localhost:80"),
        report(["c"], annotations={"virtual-31/Request": "r1", "virtual-32/request": "r2"})]
    null.signal.number, null.signal.code_name, null.signal.fault_address = 11, "SEGV_MAPERR", 8
    api.upload(*reports)
    assert api.GetReport(id=null.id).cause.name == "null_dereference"
    line = f"{thrown.exception_type}: {thrown.message}"
    for query, one in {
        "cause:null_dereference": null, line: thrown, f'Exception in thread "main" {line}': thrown,
        f"since:1h Caused by: {line} service:checkout": thrown, "length=3 Cart.java:42": thrown,
        "request:r1": virtual, "request:r2": virtual, "virtual-31/Request:r1": virtual,
    }.items():
        assert [row.id for row in api.ListReports(query=query).reports] == [one.id], query
    top_values = api.TopValues(query="frame:c", fields=["request"])
    assert (top_values.count, top_values.fields[0].distinct) == (1, 2)
    assert not api.CompleteQuery(query="virtual").completions


def test_annotations_are_counted_and_matched_whatever_signs_they_have(api):
    odd = ["a\x1eb\x1fc", "\x1d", "\x1dk", "\x1ek\x1fplain", "Plain", "100%"]
    api.upload(
        *(report(annotations={"j": "x", "k": value, "kk": "y", "\x1fk": "z"}) for value in odd),
        report(annotations={"virtual-1/k": "first", "virtual-2/k": "second"}), report())
    counted = api.TopValues(query="since:1d", fields=["k"], limit=20).fields[0].values
    assert {value.value: value.count for value in counted} == dict.fromkeys(
        [*odd, "first", "second"], 1)
    for query, count in {
        **{value.term: 1 for value in counted}, "k:*": 7, "-k:*": 1, "k:*k*": 2, "k:fi*nd": 0,
        "k:y": 0, "k:z": 0, "k:1%": 0, "k:first,second": 1, "k:first AND k:second": 1,
    }.items():
        assert api.CountOverTime(query=query).count == count, query


def test_a_frame_is_not_matched_across_two_names(api):
    api.upload(report(["Alpha", "beta"]))
    for query, count in {"frame:ALPHA": 1, "lph": 1, "frame:al*ta": 0, "al*ta": 0}.items():
        assert api.ListGroups(query=query).count == count, query


def test_what_sets_a_group_apart(fleet):
    cart = next(fleet.groups[one.id] for one in fleet.reports if "Cart" in top(one))
    own = [one for one in fleet.reports if fleet.groups[one.id] == cart]
    [found] = fleet.api.CompareGroup(id=cart[:8]).distinctions
    assert found.term == "jvm==21.0.3+9"
    for share, reports in ((found.group_share, own), (found.overall_share, fleet.reports)):
        assert share == weight(one for one in reports if one.jvm.version == found.value) / weight(
            reports
        )
    assert f"{found.group_share:.0%} have jvm==21.0.3+9" in fleet.server.crashctl("group", cart)


def test_an_annotation_can_set_a_group_apart(api):
    def crashes(frames, tenants):
        return [report(frames, annotations={"tenant": name, "n": str(now())}) for name in tenants]

    stored = api.upload(*crashes(["ours"], "aaaaaaaaab"), *crashes(["others"], "abcdefghij"))
    [found] = api.CompareGroup(id=stored[0].group).distinctions
    assert (found.term, found.group_share, found.overall_share) == ("tenant:a", 0.9, 0.5)


def test_only_releases_that_appear_in_the_range_are_marked(fleet):
    marks = fleet.api.CountOverTime(query="since:3d service:checkout").releases
    assert [(mark.release, mark.first_seen_us) for mark in marks] == [
        (
            "2.0",
            min(
                one.time_us
                for one in fleet.reports
                if (one.service, one.release) == ("checkout", "2.0")
            ),
        )
    ]


@pytest.mark.parametrize(
    "query, cursor, completed",
    [
        ("ten", None, "tenant:"),
        ("x -se", None, "x -service:"),
        ("service:s", None, "service:Search"),
        ("service:a", None, r'service:"a b:c\*"'),
        ("signal:bu jvm:8", 9, "signal:SIGBUS jvm:8"),
        ("frame:Cart", None, "frame:com.acme.Cart.total"),
        ("is:reg", None, "is:regressed"),
        ("cause:stack", None, "cause:stack_overflow"),
    ],
)
def test_completion(fleet, query, cursor, completed):
    offer = fleet.api.CompleteQuery(query=query, cursor=cursor)
    assert query[: offer.start] + offer.completions[0].text + query[offer.end:] == completed


def test_the_manuals_sql_gives_the_same_counts(server, api):
    api.upload(
        report(["rocksdb::Get"], time_us=20_000 * DAY + HOUR, release="1.0", suppressed=2,
               annotations={"Tenant": "acme"}),
        report(["rocksdb::Get"], release="1.0", host="node-2"), report(["boom"]))
    client = ["sqlite3"] if isinstance(server.database, Path) else ["psql", "-XAt"]
    page = (ROOT / "docs/database.md").read_text()
    answers = [
        subprocess.check_output([*client, server.database], input=example, text=True).splitlines()
        for example in re.findall(r"```sql\n(.*?)```", page, re.S)]
    assert answers == [["SIGSEGV in rocksdb::Get|4|2", "SIGSEGV in boom|1|1"],
                       [f"{20_000 * 86_400}|acme|3"], ["checkout|1.0|4"]]


def test_pages_hold_still_while_reports_arrive(api):
    moment = now() - HOUR
    reports = [
        report([f"bug_{number % 12}"], time_us=moment + number // 10, service=f"s{number // 10}")
        for number in range(100)
    ]
    api.upload(*reports)
    rows, groups = api.ListReports(limit=7), api.ListGroups(limit=5)
    seen_rows, seen_groups = list(rows.reports), list(groups.groups)
    while rows.next_page_token:
        api.upload(*(report(["bug_11"], ago=ago, service="s3") for ago in (0, 2 * HOUR)))
        rows = api.ListReports(limit=7, page_token=rows.next_page_token)
        seen_rows += rows.reports
        if groups.next_page_token:
            groups = api.ListGroups(limit=5, page_token=groups.next_page_token)
            seen_groups += groups.groups
    assert [row.id for row in seen_rows] == [one.id for one in reversed(reports)]
    assert [group.count for group in seen_groups] == [9] * 4 + [8] * 8
    assert len({group.id for group in seen_groups}) == 12


def test_a_query_offers_the_cause_of_every_rule(fleet):
    rules = "".join(path.read_text() for path in (ROOT / "server/cause").glob("*.cc"))
    names = set(re.findall(r'LikelyCause(?: \w+)?\{\s*"(\w+)"', rules))
    message = fleet.api.CompleteQuery(query="cause:typo").error.message
    names.remove("faulty_host")  # it is judged when a report is shown, and is not stored
    assert names <= set(re.search(r"no such cause \((.*)\)", message)[1].split(", "))
