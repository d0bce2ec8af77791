"""The databases of version 0.1.0 open whole, and give the answers that it gave."""

import contextlib
import json
import sqlite3
import subprocess
import tarfile
import time

import grpc
import pytest

from support.heartbeats import heartbeat, watch
from support.made_up import report
from support.paths import ROOT, SERVER
from support.recorded_database import BUILD_ID, QUERIES, RULES, answers
from support.rpc import Api, message
from support.server import Crashctl, Server
from support.waiting import wait_for

Outcome = message("UploadResponse")
COPIES = 225

# Each report is followed by expired copies of itself. A key keeps its shard, above bit 40.
MULTIPLY = f"""
    CREATE TEMPORARY TABLE old_reports AS SELECT * FROM reports;
    CREATE TEMPORARY TABLE old_bodies AS SELECT * FROM bodies;
    DELETE FROM reports;
    DELETE FROM bodies;
    WITH RECURSIVE copies (n) AS (
      SELECT 0 UNION ALL SELECT n + 1 FROM copies WHERE n < {COPIES - 1})
    INSERT INTO reports SELECT sequence + sequence % {1 << 40} * {COPIES - 1} + n,
      CASE n WHEN 0 THEN id ELSE {{new_id}} END, time_us, weight, group_number,
      CASE n WHEN 0 THEN stored ELSE 0 END, terms FROM old_reports, copies;
    INSERT INTO bodies SELECT sequence + sequence % {1 << 40} * {COPIES - 1}, data FROM old_bodies;
"""


class Recorded:
    """`database` is a value for --db, and `record` what the release said of it."""

    def __init__(self, kind, directory, cluster):
        with tarfile.open(ROOT / "tests/fixtures/databases/0.1.0.tar.xz") as files:
            files.extractall(directory)
        self.record = json.loads((directory / f"{kind}.json").read_text())
        self.cluster, self.database = cluster, directory / "sqlite.db"
        if cluster:
            self.name = cluster.new_database()
            self.database = cluster.url(self.name)
            subprocess.run(["psql", "-Xq", "-vON_ERROR_STOP=1", self.database], check=True,
                           input=(directory / "postgresql.sql").read_bytes(), capture_output=True)

    def run(self, script):
        """Returns the first value of its last statement."""
        if self.cluster:
            return self.cluster.sql(script, self.name).splitlines()[-1]
        with contextlib.closing(sqlite3.connect(self.database, timeout=120)) as connection:
            before, _, last = script.rpartition(";")
            return str(connection.executescript(before).execute(last).fetchone()[0])


@pytest.fixture(params=["sqlite", "postgresql"])
def old(request, tmp_path):
    cluster = request.getfixturevalue("cluster") if request.param == "postgresql" else None
    return Recorded(request.param, tmp_path, cluster)


def check_answers(api, record):
    for query in QUERIES:
        assert answers(api, query, record["until"]) == record["answers"][query], query


def times(counts, factor):
    if isinstance(counts, dict):
        return {key: times(value, factor) for key, value in counts.items()}
    if isinstance(counts, list):
        return [times(value, factor) for value in counts]
    return counts * factor


def test_every_answer_is_the_same(old, tmp_path):
    with Server(tmp_path, database=old.database) as server:
        assert "upgrading the database: 301 of 301 reports" in server.log()
        check_answers(Api(server.address), old.record)


def check_fleet_works(api):
    api.Heartbeat(**heartbeat(watch("new", processes=5, hours=10, pod="web-9")))
    api.upload(report(service="new", release="1.0", annotations={"pod": "web-9"}))
    [release] = api.GetFleet().releases
    assert (release.crashes, round(release.process_hours)) == (1, 50)
    assert api.ListGroups(query="pod:web-9").count == 1


def test_it_gains_the_tables_of_the_fleet(old, tmp_path):
    with Server(tmp_path, database=old.database) as server:
        check_fleet_works(Api(server.address))


@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "partitioned"])
def test_version_2_gets_its_pods_from_annotations(kind, cluster, tmp_path):
    """A copy has only the tables and columns of the version that its source claims to have."""
    def answers_of(api):
        top = api.TopValues(fields=["pod", "namespace", "node"], limit=1000)
        return [[{one.value: one.count for one in field.values} for field in top.fields], *(
            {group.id: group.count for group in api.ListGroups(query=query).groups}
            for query in ("pod:web-1", "namespace:shop since:1d", "node:*", "-pod:*"))]

    source = cluster.new_database()
    with Server(tmp_path / "source", database=cluster.url(source)) as server:
        api = Api(server.address)
        # Only the first 4,096 are in the totals.
        for size in (1024, 1024, 1024, 1024, 20):
            api.upload(*(report([f"bug_{n % 2}"], suppressed=n % 7 // 6, annotations=[
                {}, {"Pod": f"web-{n % 5}", "namespace": "shop"}, {"node": "n7", "pod": ""},
                {"virtual-1/pod": "web-1", "virtual-2/pod": "web-2"}][n % 11 % 4])
                for n in range(size)))
        expected = answers_of(api)
    assert all(expected) and all(expected[0])
    cluster.sql("DELETE FROM migrations WHERE version > 2; "
                "DELETE FROM totals WHERE key IN ('pod', 'namespace', 'node')", source)
    name = cluster.new_database()
    database = tmp_path / "old.db" if kind == "sqlite" else cluster.url(name)
    subprocess.check_call([SERVER, "--db", cluster.url(source), "--backup", database])
    if kind == "partitioned":
        cluster.partition(name)

    with Server(tmp_path, database=database) as server:
        api = Api(server.address)
        assert answers_of(api) == expected
        check_fleet_works(api)


def test_rules_states_debug_files_and_events_go_on_working(old, receiver, tmp_path):
    groups = old.record["groups"]
    with Server(tmp_path, "--webhook", receiver.url, database=old.database) as server:
        api = Api(server.address)
        wait_for(lambda: len(receiver.events) == 6, "the undelivered events")
        assert {event["group"] for event in receiver.events} == set(groups.values())
        assert api.GetRules().custom == RULES

        def state_after(release):
            [result] = api.upload(report(["bug_0", "wrapper", "serve"], release=release))
            assert result.group == groups["bug_0"]
            return server.crashctl.json("group", result.group)["state"]

        assert [state_after("0ab12cd"), state_after("11f00e2")] == ["resolved", "regressed"]

        [stored] = server.crashctl.json("symbols", "list")
        assert (stored["build_id"], stored["has_lines"]) == (BUILD_ID, True)
        assert stored["bytes"] > 1000
        unnamed = report(
            [""], modules=[{"path": "/lib/x.so", "build_id": BUILD_ID, "symbols": "NONE"}])
        unnamed.frames[0].address = old.record["address"] + 1
        api.upload(unnamed)
        assert api.GetReport(id=unnamed.id).report.frames[0].function == "named"

        rows = server.crashctl.json("list", "--limit", 0, "before:" + old.record["until"])
        whole = [api.GetReport(id=row["id"]) for row in rows]
        assert {one.outcome for one in api.upload(*(found.report for found in whole))} == {
            Outcome.DUPLICATE}
        assert {row.id for row in api.ListReports(query="cause:*", limit=1000).reports} == {
            found.report.id for found in whole if found.cause.name} != set()
        virtual = next(found.report for found in whole
                       if "virtual" in str(found.report.annotations))
        [row] = api.ListReports(query=f"request:{virtual.annotations[0].value}").reports
        assert row.id == virtual.id
        with pytest.raises(grpc.RpcError, match="has expired"):
            api.GetReport(id=old.run("SELECT min(id) FROM reports WHERE body_bytes = 0"))
        assert "of which 0 changed group" in server.crashctl("regroup")


def test_a_large_upgrade_survives_being_killed_again_and_again(old, tmp_path):
    new_id = "decode('ff' || substr(md5(sequence || ' ' || n), 3), 'hex')" if old.cluster else (
        "CAST(x'ff' || randomblob(15) AS BLOB)")
    total = int(old.run(MULTIPLY.format(new_id=new_id) + "SELECT count(*) FROM reports"))
    assert total == 301 * COPIES > 65_536

    def start():
        return subprocess.Popen([SERVER, "--db", old.database, "--listen", "127.0.0.1:0"],
                                stderr=subprocess.PIPE, text=True)

    for delay in (0.02, 0.05, 0.1, 0.2):
        with start() as process:
            time.sleep(delay)
            process.kill()
    left = []
    for delay in (0, 0.05, 0.15):
        with start() as process:
            line = process.stderr.readline()
            time.sleep(delay)
            process.kill()
        left += [int(line.split()[-2])] if "upgrading the database" in line else []
    assert left and left == sorted(set(left), reverse=True)

    with start() as rival, contextlib.ExitStack() as stack:
        stack.callback(rival.kill)
        api = Api(stack.enter_context(Server(tmp_path, database=old.database)).address)
        # The copies have ids of their own, and more reports make more differences significant.
        for query in set(QUERIES) - {"id:0"}:
            before = old.record["answers"][query]
            after = answers(api, query, old.record["until"], compare=False)
            changes = {"counts": times(before["counts"], COPIES), "distinctions": {}}
            assert after == before | changes, query


def test_a_copy_leaves_an_old_database_as_it_is(old, cluster, tmp_path):
    target = tmp_path / "copy.db" if old.cluster else cluster.url(cluster.new_database())
    if not old.cluster:
        with Server(tmp_path, database=target):
            pass
    subprocess.check_call([SERVER, "--db", old.database, "--backup", target])
    assert old.run("SELECT max(version) FROM migrations") == "1"
    with Server(tmp_path, database=target) as server:
        check_answers(Api(server.address), old.record)


def test_tables_that_were_partitioned_by_shard(cluster, tmp_path):
    old = Recorded("postgresql", tmp_path, cluster)
    for table in ("reports", "bodies", "segments", "segment_columns", "rollups"):
        old.run(f"""
            ALTER TABLE {table} RENAME TO whole;
            CREATE TABLE {table} (LIKE whole INCLUDING ALL) PARTITION BY RANGE (sequence);
            CREATE TABLE {table}_0 PARTITION OF {table} FOR VALUES FROM (0) TO ({8 << 40});
            CREATE TABLE {table}_8 PARTITION OF {table} DEFAULT;
            INSERT INTO {table} SELECT * FROM whole;
            DROP TABLE whole""")
    with Server(tmp_path, database=old.database) as server:
        cluster.partition(old.name)
        check_answers(Api(server.address), old.record)


def test_crashctl_upgrades_a_local_database(tmp_path):
    old = Recorded("sqlite", tmp_path, None)
    listed = Crashctl().json("--db", old.database, "groups")
    assert {group["id"]: [group["count"], group["total"]] for group in listed} == (
        old.record["answers"][""]["counts"]["groups"])
