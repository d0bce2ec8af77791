"""One bug is one group, and different bugs are different groups, on real crashes."""

import collections
import re
import secrets
import shutil
import subprocess
import uuid

import pytest

from support.jdks import DEBIAN_JDK, OTHER_JDKS
from support.paths import CRASHERS, ROOT
from support.rpc import Api
from support.runs import Runs
from support.server import Crashctl, Server

NATIVE_BUGS = """read_null write_null copy_header copy_payload measure_name give_up_on_config
    give_up_on_disk assert_balance assert_version free_twice parse_order parse_refund divide trap
    call_null read_past_file walk_tree parse_value update_price update_stock""".split()
JVM_BUGS = "touch load store giveUp fatal misuse readHeader writeFooter measure hoard".split()
# Flags, and the calls that come before the crash.
TIERS = {
    "interpreted": (["-Xint", "-XX:+UseSerialGC"], 0),
    "c1": (["-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:+UseParallelGC"], 3000),
    "c2": (
        ["-Xbatch", "-XX:-TieredCompilation", "-XX:CompileThreshold=2000", "-XX:+UseG1GC"],
        6000,
    ),
}
# C1 and JDK 8 do not record which inlined method an Unsafe store came from.
NOT_INLINED = "-XX:CompileCommand=dontinline,*::writeFooter"


def crash(runs, bug, command, **variables):
    """The release names the bug, as it has no part in grouping."""
    process = runs.start(command, env={"EPITAPH_RELEASE": bug, "TZ": "UTC", **variables})
    process.stdin.close()
    assert process.wait(120) != 0, process.out.read_text()


def check_groups(crashctl, bugs, repeats=None):
    rows = crashctl.json("list", "--limit", 0)
    signatures = {group["id"]: group["signature"] for group in crashctl.json("groups")}
    groups = collections.defaultdict(set)
    for row in rows:
        groups[row["release"]].add(row["group"])
    assert sorted(groups) == sorted(bugs)
    assert not {
        bug: [signatures[one] for one in ids] for bug, ids in groups.items() if len(ids) > 1
    }
    assert len(signatures) == len(bugs), groups
    assert repeats is None or len(rows) == len(bugs) * repeats
    return {bug: signatures[ids.pop()] for bug, ids in groups.items()}


def test_native_bugs_across_builds_threads_and_depths(tmp_path):
    runs = Runs(tmp_path)
    conditions = [
        ("o2", 0, "main", "a"),
        ("o2", 7, "thread", "b"),
        ("o0", 1, "thread", "a"),
        ("o0", 300, "main", "c"),
    ]
    for bug in NATIVE_BUGS:
        for build, depth, thread, service in conditions:
            crash(
                runs,
                bug,
                [CRASHERS / f"grouping_bugs_{build}", bug, depth, thread],
                EPITAPH_SERVICE=service,
            )
    crashctl = Crashctl(EPITAPH_DIR=runs.state)
    signatures = check_groups(crashctl, NATIVE_BUGS, len(conditions))
    assert signatures["copy_header"] == ["SIGSEGV", "copy_header", "descend", "serve"]
    assert signatures["parse_value"] == ["Stack overflow", "parse_array", "parse_value"]
    assert signatures["free_twice"][0] == "SIGABRT: heap corruption"
    assert "SIGSEGV < copy_header < descend < serve" in crashctl(
        "show", "--last", "release:copy_header"
    )


@pytest.mark.parametrize("mangling", [[], ["-C", "symbol-mangling-version=v0"]])
def test_rust_panics_are_grouped_by_the_programs_own_frames(tmp_path, mangling):
    program = tmp_path / "panics"
    subprocess.run(["/usr/bin/rustc", "-g", "-O", "-C", "panic=abort", *mangling,
                    ROOT / "tests/crashers/stacks/panics.rs", "-o", program], check=True)
    runs = Runs(tmp_path)
    bugs = ["price", "parse_header", "unwrap_none", "close"]
    for bug in bugs:
        crash(runs, bug, [program, bug])
    signatures = check_groups(Crashctl(EPITAPH_DIR=runs.state), bugs)
    assert {bug: names[1] for bug, names in signatures.items()} == {
        bug: f"panics::{bug}" for bug in bugs}


def test_bugs_without_symbols_stay_apart_and_join_their_groups_once_symbols_come(tmp_path):
    runs = Runs(tmp_path)
    program = CRASHERS / "grouping_bugs_o2"
    for number in range(2):
        stripped = tmp_path / f"bugs-{secrets.token_urlsafe(6)}"
        subprocess.check_call(["strip", "-o", stripped, program])
        for bug in NATIVE_BUGS:
            crash(runs, bug, [stripped, bug, 1, ["main", "thread"][number]])
    crashctl = Crashctl(EPITAPH_DIR=runs.state)
    assert "+0x" in check_groups(crashctl, NATIVE_BUGS, 2)["copy_header"][1]

    for bug in NATIVE_BUGS:
        crash(runs, bug, [program, bug, 2, "main"])
    assert "symbolized 40 reports, of which 40 changed group" in crashctl(
        "symbols", "upload", program
    )
    check_groups(crashctl, NATIVE_BUGS, 3)


@pytest.fixture(scope="module")
def jvm_crashes(tmp_path_factory):
    """The captures, and the directory of each bug's hs_err logs."""
    runs = Runs(tmp_path_factory.mktemp("jvm"))
    conditions = [(DEBIAN_JDK, tier) for tier in TIERS]
    conditions += zip(OTHER_JDKS, ["c2", "c1", "c2", "interpreted"] * len(OTHER_JDKS))
    for bug in JVM_BUGS:
        logs = runs.directory / bug
        logs.mkdir()
        for depth, (jdk, tier) in enumerate(conditions):
            library = shutil.copy(
                CRASHERS / "libgrouping_jni.so", runs.directory / f"lib{uuid.uuid4()}.so"
            )
            flags, calls = TIERS[tier]
            crash(
                runs,
                bug,
                [
                    jdk.java,
                    *flags,
                    "-Xshare:auto",
                    "-Xmx32m",
                    "-XX:-UsePerfData",
                    NOT_INLINED,
                    "-XX:+CrashOnOutOfMemoryError",
                    f"-XX:ErrorFile={logs}/hs_err_{jdk.major}_{tier}.log",
                    "-cp",
                    f"{CRASHERS}/grouping.jar:/usr/share/java/jna.jar",
                    "Bugs",
                    library,
                    bug,
                    calls,
                    depth % 3,
                ],
            )
    return runs, len(conditions)


def test_jvm_bugs_across_jdks_tiers_collectors_and_library_names(jvm_crashes, tmp_path):
    runs, repeats = jvm_crashes
    crashctl = Crashctl(EPITAPH_DIR=tmp_path)
    crashctl("import", runs.state / "spool")
    signatures = check_groups(crashctl, JVM_BUGS, repeats)
    assert signatures["readHeader"] == [
        "SIGSEGV",
        "Bugs$OffHeap.readHeader",
        "Bugs.descend",
        "Bugs.serve",
    ]
    assert signatures["measure"][1:3] == ["$Proxy.strlen", "Bugs.measure"]


def of_another_process(log, directory):
    directory.mkdir(exist_ok=True)
    (directory / log.name).write_bytes(re.sub(rb", pid=", b", pid=1", log.read_bytes(), count=1))
    return directory / log.name


def test_the_log_of_a_captured_crash_does_not_count_again(jvm_crashes, tmp_path):
    runs, repeats = jvm_crashes
    crashctl = Crashctl(EPITAPH_DIR=tmp_path / "whole")
    crashctl("import", runs.state / "spool")
    logs = sorted(runs.directory.glob("*/hs_err_*.log"))
    assert crashctl("import", *logs) == f"Imported 0 reports; {len(logs)} already there\n"
    assert crashctl.json("stats")["count"] == len(JVM_BUGS) * repeats

    with Server(tmp_path) as server:
        api = Api(server.address)
        server.crashctl("import", runs.state / "spool")
        captures = [api.GetReport(id=row.id).report
                    for row in api.ListReports(query="release:touch").reports]
        api.DeleteReports(query="since:1970-01-02")
        for bare in captures:
            bare.ClearField("attachments")
            api.upload(bare)
        server.crashctl("import", runs.directory / "touch")
        rows = server.crashctl.json("list")
        assert rows == crashctl.json("list", "release:touch")
        for row in rows:
            assert f"pid={row['pid']}," in server.crashctl(
                "show", row["id"], "--attachment", "hs_err")


@pytest.mark.parametrize("logs_first", [False, True])
def test_an_imported_log_groups_with_a_capture_of_the_same_bug(jvm_crashes, tmp_path, logs_first):
    runs, _ = jvm_crashes
    crashctl = Crashctl(EPITAPH_DIR=tmp_path)
    logged = [bug for bug in JVM_BUGS if any((runs.directory / bug).iterdir())]
    assert set(JVM_BUGS) - set(logged) == {"giveUp", "fatal"}
    logs = {
        bug: [of_another_process(log, tmp_path / bug) for log in (runs.directory / bug).iterdir()]
        for bug in logged
    }
    imports = [[runs.state / "spool"], *([*sorted(logs[bug]), "--release", bug] for bug in logged)]
    for arguments in reversed(imports) if logs_first else imports:
        crashctl("import", *arguments)
    check_groups(crashctl, JVM_BUGS)
    assert len(crashctl.json("list", "source:hs_err", "--limit", 0)) == sum(map(len, logs.values()))
