"""Databases that a released server wrote, with the answers that it gave.

To record those of a release, with its programs in build/:

    PYTHONPATH=tests python3 -m support.recorded_database tests/fixtures/databases/VERSION.tar.xz
"""

import json
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from support.made_up import DAY, HOUR, now, report
from support.postgres import Cluster
from support.rpc import Api
from support.server import Server, free_port
from support.waiting import wait_for

QUERIES = [
    "", "service:checkout", "service:search service:billing", "-service:checkout", "release:1.*",
    "host:node-1*", "-host:*", "signal:abrt", "jvm:21", "jdk:8", "gc:g1", "arch:x86_64",
    "cpu:*epyc*", "os:debian*", "kernel:6.1.0", "kind:signal", "source:live", "thread:worker-2",
    "exception:std::*", "message:INVALID", "pid:7", "frame:bug_3", "frame:*serve* -frame:bug_1",
    "module:libz", "tenant:acme", "-tenant:*", "@host:db", "state:resolved", "state:unresolved",
    "state:ignored", "title:bug_2", "acme", "node*1", "invalid pointer", "id:0", "group:8",
]
FIELDS = ["service", "release", "host", "signal", "kind", "jvm", "gc", "arch", "cpu", "os",
          "kernel", "source", "thread", "exception", "message", "group", "tenant", "@host"]
RULES = "skip function ^wrapper$\n"
BUILD_ID = "0123456789abcdef"


def answers(api, query, until, compare=True):
    """Without what the time of asking decides, and with rows that may tie in no order. Under
    "counts" is all that grows when each report is stored several times."""
    def by_id(groups, read):
        return {group.id: read(group) for group in groups}

    groups = api.ListGroups(query=query, limit=1000).groups
    bounded = api.ListGroups(query=f"{query} until:{until}", limit=1000, utc_offset_seconds=3600)
    series = api.CountOverTime(query=f"{query} until:{until}")
    top = api.TopValues(query=query, fields=FIELDS, limit=1000)
    return {
        "reports": [str(row) for row in api.ListReports(query=query, limit=30).reports],
        "groups": by_id(groups, lambda group: [
            group.title, list(group.signature), group.state, group.state_time_us, group.resolved_in,
            group.hosts, sorted(group.services), group.latest_report,
            query or [group.first_seen_us, group.last_seen_us]]),
        "buckets": [str(bounded.buckets), str(series.buckets)],
        "releases": {f"{one.service} {one.release}": one.first_seen_us for one in series.releases},
        "distinct": [field.distinct for field in top.fields],
        "counts": {
            "groups": by_id(groups, lambda group: [group.count, group.total]),
            "sparklines": by_id(bounded.groups, lambda group: list(group.sparkline)),
            "series": list(series.counts),
            "top": [{one.value: one.count for one in field.values} for field in top.fields],
        },
        "distinctions": by_id(groups if compare else [], lambda group: sorted(
            [one.term.replace("==", ":"), one.group_share, one.overall_share]
            for one in api.CompareGroup(id=group.id, query=query).distinctions)),
    }


def made_up_reports():
    chance, start = random.Random(3), now() - 20 * DAY
    for number in range(300):
        bug = chance.randrange(6)
        one = report(
            [f"bug_{bug}", "wrapper", "serve"], time_us=start + number * HOUR + number,
            service=chance.choice(["checkout", "search", "billing", "ledger"]),
            host=chance.choice(["", f"node-{chance.randrange(20)}"]),
            release=["1.0", "1.1", "0ab12cd"][number // 100],
            signal="SIGABRT" if bug == 1 else "SIGSEGV", thread=f"worker-{number % 3}",
            jvm="21.0.3+9" if bug == 2 else chance.choice(["17.0.15+6", "1.8.0_412-b08", None]),
            module="/lib/libz.so.1" if bug == 4 else "/lib/libapp.so",
            annotations=chance.choice([{}, {"Tenant": "acme"}, {"tenant": "é%"}, {"host": "db"},
                                       {f"virtual-{number}/request": f"r{number}"}]),
            suppressed=chance.choice([0] * 9 + [4]), process={"pid": number % 10 + 1},
            message="free(): invalid pointer" if bug == 1 else "",
            exception_type="std::bad_cast" if bug == 5 else "")
        one.host.arch, one.host.os, one.host.kernel = "x86_64", "Debian 12", f"6.{number % 2}.0"
        one.host.cpu, one.jvm.collector = "AMD EPYC", chance.choice(["G1", "ZGC"])
        yield one


def debug_file(directory):
    """Returns the file, and the address of its function `named`."""
    path = directory / "debug"
    subprocess.run(["gcc", "-g", "-nostdlib", "-shared", f"-Wl,--build-id=0x{BUILD_ID}",
                    f"-ffile-prefix-map={directory}=.", "-xc", "-", "-o", path],
                   input=b"void named(void) {}", cwd=directory, check=True)
    symbols = subprocess.check_output(["nm", "-D", path], text=True)
    return path, int(symbols.split()[0], 16)


def fill(directory, database, reports):
    unheard = ["--webhook", f"http://127.0.0.1:{free_port()}"]
    with Server(directory, *unheard, database=database) as server:
        api = Api(server.address)
        api.Regroup(rules=RULES)
        groups = {one.frames[0].function: result.group
                  for one, result in zip(reports, api.upload(*reports))}
        api.SetGroupState(id=groups["bug_0"], state="RESOLVED", release="9c41e7a")
        api.SetGroupState(id=groups["bug_1"], state="IGNORED")
        api.upload(report(["bug_3", "serve"], release="11f00e2"))
        path, address = debug_file(directory)
        server.crashctl("symbols", "upload", path)
    with Server(directory, "--retain-age", "14d", database=database) as server:
        wait_for(lambda: "retention dropped" in server.log(), "retention")
        api = Api(server.address)
        until = server.crashctl.json("list")[0]["time"]
        return {"until": until, "address": address, "groups": groups,
                "answers": {query: answers(api, query, until) for query in QUERIES}}


def record(archive):
    reports = list(made_up_reports())
    with tempfile.TemporaryDirectory() as scratch, Cluster() as cluster:
        directory, url = Path(scratch), cluster.url(cluster.new_database())
        for name, database in (("sqlite", directory / "sqlite.db"), ("postgresql", url)):
            (directory / f"{name}.json").write_text(json.dumps(fill(directory, database, reports)))
        dump = cluster.tool("pg_dump", "--no-owner", url).stdout.splitlines(keepends=True)
        (directory / "postgresql.sql").write_text("".join(
            line for line in dump if not line.startswith(("\\restrict", "\\unrestrict"))))
        with tarfile.open(archive, "w:xz") as files:
            for name in ("sqlite.db", "sqlite.json", "postgresql.sql", "postgresql.json"):
                files.add(directory / name, name)


if __name__ == "__main__":
    record(sys.argv[1])
