"""Symbols for stripped programs, against what the unstripped program's own crash says."""

import json
import secrets
import subprocess

import pytest

from support.made_up import DAY, HOUR, report
from support.paths import CRASHCTL, CRASHERS, SERVER
from support.rpc import Api
from support.runs import Runs
from support.server import clean_environment
from support.waiting import wait_for

PROGRAM = CRASHERS / "grouping_bugs_o2"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    directory = tmp_path_factory.mktemp("build")
    (directory / "debug").mkdir()
    subprocess.check_call(["strip", "-o", directory / "stripped", PROGRAM])
    subprocess.check_call(["strip", "--strip-debug", "-o", directory / "names", PROGRAM])
    subprocess.check_call(
        [
            "objcopy",
            "--only-keep-debug",
            "--compress-debug-sections",
            PROGRAM,
            directory / "debug/bugs.debug",
        ]
    )
    return directory


def crash(directory, program):
    return Runs(directory).run([program, "update_price", 2, "thread"]).report


def own_frames(report):
    return [
        [frame.get(key) for key in ("function", "file", "line", "inlined")]
        for frame in report["threads"][0]["frames"]
        if "lib" not in frame["module"].rsplit("/")[-1]
    ]


def test_an_upload_symbolizes_earlier_and_later_reports(server, build, tmp_path):
    crashctl = server.crashctl
    whole, earlier, later = (
        crash(tmp_path / str(number), program)
        for number, program in enumerate([PROGRAM, build / "stripped", build / "stripped"])
    )
    function, file, line, inlined = own_frames(whole)[0]
    assert function.endswith("update_price") and file.endswith("bugs.cc") and line and inlined
    crashctl("import", whole["path"], earlier["path"])
    assert len(crashctl.json("groups")) == 2
    unnamed = crashctl.json("show", earlier["id"])["group"]

    crashctl("symbols", "upload", build / "names")
    assert "update(" in own_frames(crashctl.json("show", earlier["id"]))[0][0]
    assert "stored; symbolized 1 report" in crashctl("symbols", "upload", build / "debug")
    assert "there already" in crashctl("symbols", "upload", build / "names")
    crashctl("import", later["path"], earlier["path"])
    for one in (earlier, later):
        assert own_frames(crashctl.json("show", one["id"])) == own_frames(whole)
    assert [group["count"] for group in crashctl.json("groups", "frame:update_price")] == [3]
    [group] = crashctl.json("groups")
    assert crashctl.json("group", unnamed)["id"] == group["id"] != unnamed


def library(directory, number, megabytes):
    """A debug file whose build id is the number, 40 times."""
    path = directory / f"lib{number}.so"
    subprocess.run(["gcc", "-g", "-shared", f"-Wl,--build-id=0x{str(number) * 40}", "-xc", "-",
                    "-o", path], input=b"void f(void) {}", check=True)
    path.write_bytes(path.read_bytes() + secrets.token_bytes(megabytes << 20))
    return path


def test_debug_files_have_their_own_budget_and_can_be_deleted(server, api, tmp_path):
    api.upload(*(report(ago=HOUR + number) for number in range(8)), report(ago=2 * DAY),
               report(ago=3 * DAY))
    before = api.GetStatus().database_bytes
    files = [library(tmp_path, number, 5) for number in (3, 1, 2)]
    server.crashctl("symbols", "upload", *files)
    assert [(one["name"], one["bytes"], one["has_lines"])
            for one in server.crashctl.json("symbols", "list")] == [
        (path.name, path.stat().st_size, True) for path in sorted(files)]
    server.stop()
    server.flags = ["--retain-size", str(before + (1 << 20)), "--retain-age", "1d",
                    "--retain-symbols", "12MB"]
    server.start()
    wait_for(lambda: "retention dropped" in server.log(), "retention")
    assert len(server.crashctl.json("list")) == 9
    kept = server.crashctl.json("symbols", "list")
    assert [one["name"] for one in kept] == ["lib1.so", "lib2.so"]

    assert "no debug file has a build id" in server.crashctl.error("symbols", "delete", "33")
    assert "Deleted the debug file of build 1111" in server.crashctl("symbols", "delete", "11")
    assert "lib1.so" not in server.crashctl("symbols", "list")
    assert Api(server.address).GetStatus().database_bytes < before + (7 << 20)
    assert "stored" in server.crashctl("symbols", "upload", files[1])


def test_useless_files_are_named_and_the_rest_go_on(server, build, tmp_path):
    (tmp_path / "notes").write_text("hello")
    (tmp_path / "cut").write_bytes(PROGRAM.read_bytes()[:5000])
    (tmp_path / "large").write_bytes(PROGRAM.read_bytes() + bytes(9 << 20))
    done = server.crashctl.run(
        "symbols",
        "upload",
        build / "stripped",
        *(tmp_path / name for name in ("notes", "cut", "absent", "large")),
    )
    assert done.returncode == 1 and "large: build" in done.stdout
    for reason in (
        "stripped: it is stripped",
        "notes: it is not an ELF",
        "cut: it",
        "absent: cannot read",
    ):
        assert reason in done.stderr


# debuginfod binds every interface, so all of this runs in a network that has only loopback.
WITH_DEBUGINFOD = """
    trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
    until_true() { until "$@" >/dev/null 2>&1; do ((SECONDS < 120)) || exit 1; sleep 0.05; done; }
    symbolized() { "$CRASHCTL" list frame:update_price | grep -q SIGSEGV; }
    serve() { "$SERVER" --db server.db "$@" & until_true "$CRASHCTL" list; }

    ip link set lo up
    debuginfod -F -d :memory: -c 1 -p 8002 "$DEBUG" >debuginfod.log 2>&1 &
    until_true curl -f "http://127.0.0.1:8002/buildid/$BUILD_ID/debuginfo"
    DEBUGINFOD_URLS=http://127.0.0.1:8002 serve
    "$CRASHCTL" import "$REPORT"
    "$CRASHCTL" show --last --json >unasked.json
    kill $! && wait $!
    grep -c 'UA:epitaph' debuginfod.log >unasked.count || true
    serve --debuginfod http://127.0.0.1:8002
    until_true symbolized
    "$CRASHCTL" show --last --json >asked.json
"""


def test_debuginfod_is_asked_only_when_it_is_named(build, tmp_path):
    isolated = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot make a network namespace")
    whole, stripped = crash(tmp_path / "a", PROGRAM), crash(tmp_path / "b", build / "stripped")
    [build_id] = (
        module["build_id"] for module in stripped["modules"] if module["path"].endswith("/stripped")
    )
    subprocess.run(
        [*isolated, "bash", "-ec", WITH_DEBUGINFOD],
        cwd=tmp_path,
        check=True,
        env=clean_environment(
            SERVER=SERVER,
            CRASHCTL=CRASHCTL,
            EPITAPH_SERVER="127.0.0.1",
            DEBUG=build / "debug",
            BUILD_ID=build_id,
            REPORT=stripped["path"],
            no_proxy="*",
        ),
    )
    unasked, asked = (
        json.loads((tmp_path / f"{name}.json").read_text()) for name in ("unasked", "asked")
    )
    assert (tmp_path / "unasked.count").read_text() == "0\n"
    assert "UA:epitaph" in (tmp_path / "debuginfod.log").read_text()
    assert (own_frames(unasked), own_frames(asked)) == (own_frames(stripped), own_frames(whole))
