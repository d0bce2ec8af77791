"""crashctl as people use it, mostly with no server."""

import concurrent.futures
import json
import os
import pty
import subprocess

import pytest

from support.made_up import HOUR, report
from support.paths import CRASHCTL, CRASHERS, ROOT
from support.rpc import Api
from support.runs import Runs
from support.server import Crashctl, Server, free_port
from support.waiting import wait_for


@pytest.fixture
def served(tmp_path):
    with Server(tmp_path) as server:
        yield server.crashctl, Api(server.address)


def crash(runs):
    return runs.start([CRASHERS / "grouping_bugs_o2", "read_null", 0, "main"]).communicate()


def test_with_no_server_it_takes_in_the_spool_first(tmp_path):
    runs = Runs(tmp_path)
    crashctl = Crashctl(EPITAPH_DIR=runs.state)
    for _ in range(3):
        crash(runs)
    (runs.state / "spool/torn.report").write_bytes(runs.report_files()[0].read_bytes()[:50])
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        listings = list(pool.map(lambda _: crashctl.json("list"), range(6)))
    rows = crashctl.json("list")
    assert len(rows) == 3 and all(listing == rows for listing in listings)
    assert not runs.report_files()
    shown = crashctl.json("show", "--last")
    assert rows[0].items() <= shown.items()
    assert rows[0].keys() >= {
        "id",
        "time",
        "service",
        "host",
        "pid",
        "group",
        "title",
        "signal",
        "kind",
    }
    assert (
        crashctl.json("show", rows[0]["id"][:8]) == crashctl.json("show", rows[0]["group"]) == shown
    )
    assert "Likely cause" in crashctl("show", "--last")


def test_follow_prints_what_arrives(tmp_path):
    runs = Runs(tmp_path)
    output = tmp_path / "followed"
    crash(runs)
    with output.open("w") as sink, subprocess.Popen(
        [CRASHCTL, "list", "--follow", "--json", "-signal:SIGBUS"], stdout=sink, env=runs.env
    ) as follower:
        try:
            wait_for(output.read_text, "the earlier report")
            crash(runs)
            wait_for(lambda: output.read_text().count("\n") > 1, "the new report")
        finally:
            follower.kill()
    assert [json.loads(line) for line in output.read_text().splitlines()] == Crashctl(
        EPITAPH_DIR=runs.state
    ).json("list")[::-1]


def test_words_are_taken_as_a_shell_gives_them(served):
    crashctl, api = served
    wanted = report(thread="C2 CompilerThread0", message="[a,b]")
    api.upload(wanted, report(host="canary-1"), report(ago=3 * HOUR))
    for words in (
        ["-host:canary*", "since:2h"],
        ["since:2h -host:canary*"],
        ["thread:C2 Compiler*"],
        ["-n1", "--", "-host:canary*"],
        ["[a,b]"],
        [wanted.id[:8]],
    ):
        assert [row["id"] for row in json.loads(crashctl("list", "--json", *words))] == [
            wanted.id
        ], words


def test_mistakes_are_explained(served, tmp_path):
    crashctl, api = served
    api.upload(*(report(id=f"abc{number}".ljust(32, "0")) for number in range(2)))
    assert "several reports, such as abc0" in crashctl.error("show", "abc")
    assert "no report has an id that starts with 'ffffff'" in crashctl.error("show", "ffffff")
    assert "No such file" in crashctl.error("show", tmp_path / "absent.report")
    assert "no attachment 'hs_err'; it has none" in crashctl.error(
        "show", "abc1", "--attachment", "hs_err"
    )
    assert "did you mean 'service'?" in crashctl.error("stats", "--by", "servce")
    assert "see --help" in crashctl.error("list", "--limit", "many")
    address = f"127.0.0.1:{free_port()}"
    assert f"the server at {address} is unavailable" in crashctl.error("--server", address, "list")
    both = f"{address},{crashctl.environment['EPITAPH_SERVER']}"
    assert len(crashctl.json("list", "--server", both)) == 2
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run(
                [CRASHCTL, "list"], stdout=full, env=crashctl.environment, check=False
            ).returncode
            == 1
        )


def on_terminal(crashctl, *words):
    screen, terminal = pty.openpty()
    output = b""
    with subprocess.Popen(
        [CRASHCTL, *words],
        stdout=terminal,
        stderr=terminal,
        env={**crashctl.environment, "TERM": "xterm", "NO_COLOR": ""},
    ):
        os.close(terminal)
        try:
            while chunk := os.read(screen, 65536):
                output += chunk
        except OSError:
            os.close(screen)
    return output.decode()


def test_text_from_reports_cannot_steer_the_terminal(served):
    crashctl, api = served
    text = "x\x1b]0;owned\x07\x9b2J\u202ey"
    [stored] = api.upload(
        report(
            [text],
            service=text,
            host=text,
            release=text,
            message=text,
            thread=text,
            attachments=[{"name": "hs_err", "data": text.encode()}],
        )
    )
    for words in (
        ["list"],
        ["list", "--json"],
        ["groups"],
        ["group", stored.group],
        ["stats"],
        ["show", "--last"],
        ["show", "--last", "--attachment", "hs_err"],
        ["resolve", stored.group],
        ["export"],
    ):
        output = on_terminal(crashctl, *words)
        assert "owned" in output and not any(
            mark in output for mark in ("\x1b]", "\x07", "\x9b", "\u202e")
        ), words
    assert "\x1b[1m" in on_terminal(crashctl, "list") and "\x1b" not in crashctl("list")
    assert crashctl("show", "--last", "--attachment", "hs_err") == text


def test_export_and_import_carry_reports_to_another_database(served, tmp_path):
    crashctl, api = served
    api.upload(
        *(report([f"bug_{number % 3}"], suppressed=number) for number in range(9)),
        report(service="other"),
    )
    assert "Exported 9 reports" in crashctl(
        "export", "service:checkout", "--output", tmp_path / "out"
    )
    (tmp_path / "out/README.md").write_text("Exported reports.")
    (tmp_path / "out/hs_err_pid1.log").write_text("")
    local = Crashctl(EPITAPH_DIR=tmp_path / "local")
    first = local.run("import", tmp_path / "out")
    assert (first.returncode, first.stdout) == (1, "Imported 9 reports; passed over 1 other file\n")
    assert "hs_err_pid1.log: " in first.stderr
    assert local.run("import", tmp_path / "out").stdout.startswith(
        "Imported 0 reports; 9 already there"
    )
    assert local("export") == crashctl("export", "service:checkout")
    assert len(local("export").splitlines()) == 9


def test_public_logs_import_once(tmp_path):
    logs = sorted((ROOT / "../shared/hs_err").glob("*.log"))
    if not logs:
        pytest.skip("../shared/hs_err is absent")
    crashctl = Crashctl(EPITAPH_DIR=tmp_path)
    assert crashctl("import", *logs) == f"Imported {len(logs)} reports\n"
    with logs[0].open("rb") as log:
        assert crashctl("import", "-", stdin=log) == "Imported 0 reports; 1 already there\n"
    assert crashctl.json("stats", "source:hs_err")["count"] == len(logs)


@pytest.mark.parametrize(
    "line, offered",
    [
        ("gro", ["groups", "group"]),
        ("list --fo", ["--follow"]),
        ("list since:1h -ten", ["-tenant:"]),
        ("list tenant:", [r"\$\(id\)"]),
        ("symbols ", ["upload", "list", "delete"]),
        ("show ab", ["ab" * 16]),
        ("resolve ", None),
        ("import ", []),
    ],
)
def test_completion_in_bash(served, line, offered):
    crashctl, api = served
    [stored] = api.upload(report(id="ab" * 16, annotations={"tenant": "$(id)"}))
    script = """source <("$0" completion bash); COMP_LINE="crashctl $1"; COMP_POINT=${#COMP_LINE}
                _crashctl "$0"; printf '%s\\n' "${COMPREPLY[@]}" """
    words = subprocess.check_output(
        ["bash", "-c", script, CRASHCTL, line], env=crashctl.environment, text=True
    )
    assert words.split() == ([stored.group] if offered is None else offered)
