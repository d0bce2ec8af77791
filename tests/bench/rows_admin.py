"""The commands and calls that change or move reports, at two sizes.

Those that do a fixed amount of work run on the server's databases of 100,000 and 1,000,000 reports.
Those that go through all reports run once, on 10,000 and on 100,000.
"""

import contextlib
import itertools
import os
import shutil
import struct
import subprocess
import time

from bench.rows_server import LARGE, SMALL, filled, peak_megabytes, timed_call
from bench.table import timed
from support.paths import CRASHCTL, CRASHERS, SERVER
from support.postgres import Cluster
from support.rpc import Api
from support.server import Crashctl, Server, clean_environment
from support.waiting import wait_for

PROGRAM = CRASHERS / "grouping_bugs_o2"
# Every made-up report changes group under this.
RULES = "skip function ::step_\n"


def copy_of(bench, count):
    database = shutil.copy(filled(bench, count), bench.directory() / "server.db")
    os.sync()
    return database


def fixed_work(server):
    """Each measurement, by its label."""
    api = Api(server.address)
    group = api.ListGroups(limit=1).groups[0].id
    ids = (row.id for row in api.ListReports(query="before:45d", limit=1000).reports)
    exported = api.GetReport().report.id
    server.crashctl("export", f"id:{exported}", "--output", server.directory / "one")
    uploads, positions = itertools.count(), itertools.count(0, 512)

    def command(*words):
        return timed(CRASHCTL, *words, env=server.crashctl.environment)

    return {
        "crashctl resolve": lambda: command("resolve", group),
        "crashctl ignore": lambda: command("ignore", group),
        "crashctl reopen": lambda: command("reopen", group),
        "crashctl rules": lambda: command("rules"),
        "crashctl completion": lambda: command("completion", "bash"),
        "crashctl, completing host:": lambda: command("complete", "--", "list", "host:"),
        "crashctl export, one report": lambda: command("export", f"id:{exported}"),
        "crashctl import, one report": lambda: command("import", server.directory / "one"),
        "crashctl delete, one report": lambda: command("delete", next(ids), "--yes"),
        "crashctl symbols upload, for no report": lambda: command("symbols", "upload", PROGRAM),
        "SetGroupState": lambda: timed_call(api.SetGroupState, id=group, state="OPEN"),
        "GetRules": lambda: timed_call(api.GetRules),
        "DeleteReports, one report": lambda: timed_call(api.DeleteReports, query=f"id:{next(ids)}"),
        "UploadSymbols, one piece": lambda: timed_call(
            api.UploadSymbols, upload=str(next(uploads)), data=bytes(1 << 20)),
        "Regroup, one step that moves all": lambda: timed_call(
            api.Regroup, rules=RULES, position=next(positions)),
    }


def watched(*command):
    """The milliseconds and the peak memory of a command that must succeed."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([str(word) for word in command], env=clean_environment(),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, peak_megabytes(process))
            time.sleep(0.005)
    assert process.returncode == 0, command
    return (time.perf_counter() - start) * 1000, peak


def debug_file_for(database, directory):
    """A program with the build id of one of the made-up libraries."""
    shown = Crashctl().json("--db", database, "show", "--last")
    build_id = bytes.fromhex(shown["modules"][0]["build_id"])
    note = directory / "note"
    note.write_bytes(struct.pack("=III4s", 4, len(build_id), 3, b"GNU") + build_id)
    subprocess.check_call(
        ["objcopy", f"--update-section=.note.gnu.build-id={note}", PROGRAM, directory / "debug"])
    return directory / "debug"


def retention(database, directory):
    start = time.perf_counter()
    with Server(directory, "--retain-age", "45d", database=database) as server:
        wait_for(lambda: "retention dropped" in server.log(), "retention", 600)
        return (time.perf_counter() - start) * 1000, peak_megabytes(server.process)


def proportional_work(bench, cluster, count):
    """Yields each label, with its time and memory."""
    database, directory = copy_of(bench, count), bench.directory()
    url = cluster.url(cluster.new_database())
    (directory / "rules").write_text(RULES)
    crashctl = (CRASHCTL, "--db", database)
    for label, command in {
        "crashctl list --limit 0": (*crashctl, "list", "--limit", 0),
        "crashctl export, a tenth": (*crashctl, "export", "since:9d"),
        "crashctl export --output, a tenth": (
            *crashctl, "export", "since:9d", "--output", directory / "files"),
        "crashctl import, of those files": (
            CRASHCTL, "--db", directory / "imported.db", "import", directory / "files"),
        "--backup": (SERVER, "--db", database, "--backup", directory / "backup.db"),
        "--restore": (SERVER, "--db", directory / "again.db", "--restore", directory / "backup.db"),
        "--restore, into PostgreSQL": (SERVER, "--db", url, "--restore", database),
        "--backup, from PostgreSQL": (SERVER, "--db", url, "--backup", directory / "back.db"),
        "crashctl regroup, moving all": (*crashctl, "regroup", "--rules", directory / "rules"),
        "crashctl symbols upload, for a seventh": (
            *crashctl, "symbols", "upload", debug_file_for(database, directory)),
        "crashctl delete, half": (*crashctl, "delete", "before:45d", "--yes"),
    }.items():
        yield label, watched(*command)
    yield "retention, of half", retention(directory / "again.db", directory)


def run(bench):
    with contextlib.ExitStack() as stack:
        few, many = (
            fixed_work(stack.enter_context(Server(database.parent, database=database)))
            for database in (copy_of(bench, SMALL), copy_of(bench, LARGE)))
        for label in few:
            small, large = bench.interleaved({"few": few[label], "many": many[label]}).values()
            bench.compare(label, large, "at 100,000", small, at_most=2)
    with Cluster() as cluster:
        for (label, small), (_, large) in zip(
                *(proportional_work(bench, cluster, count) for count in (SMALL // 10, SMALL))):
            bench.compare(label, large[0], "at 10,000", small[0], at_most=10)
            bench.compare("  its memory", large[1], "at 10,000", small[1], at_most=10, unit="MB")
