"""A secret that was planted in a process is in nothing that Epitaph keeps or prints."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.jdks import on_jdks
from support.paths import CRASHERS
from support.runs import java
from support.server import Server
from support.waiting import wait_for

CANARIES = {place: f"{place}Qz7Kx9Wv3Jy5Pq8"
            for place in ("Env", "Prop", "Flag", "Jdbc", "User", "Tool")}
ENVIRONMENT = {"DB_PASSWORD": CANARIES["Env"], "INNOCENT_NAME": CANARIES["Env"] + "2",
               "JAVA_TOOL_OPTIONS": f"-Dapi.secret={CANARIES['Tool']}"}
OPTIONS = [f"-Dx.password={CANARIES['Prop']}",
           f"-Ddb=jdbc:postgresql://db/shop?user=app&password={CANARIES['Jdbc']}"]
ARGUMENTS = ["--token", CANARIES["Flag"], f"jdbc:mysql://app:{CANARIES['User']}@db/shop"]
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def spellings():
    """Each run of seven letters as text, in hex, and in hex as a little-endian word shows it."""
    for canary in CANARIES.values():
        for at in range(len(canary) - 6):
            piece = canary[at:at + 7].encode()
            yield from (piece, piece.hex().encode(), piece[::-1].hex().encode())


def assert_clean(content, where):
    if ZSTD_MAGIC in content[:16]:
        content = subprocess.run(["zstd", "-d"], input=content[content.index(ZSTD_MAGIC):],
                                 capture_output=True, check=True).stdout
    leaked = [spelling for spelling in spellings() if spelling in content]
    assert not leaked, f"{where} has {content[max(0, content.index(leaked[0]) - 200):][:400]}"


def assert_clean_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.text_factory = bytes
        tables = database.execute("select name from sqlite_master where type = 'table'").fetchall()
        for (table,) in tables:
            for row in database.execute(f'select * from "{table.decode()}"'):
                for value in row:
                    if isinstance(value, bytes):
                        assert_clean(value, f"table {table}")


def follow_everywhere(site, tmp_path, kind, has_hs_err):
    [file] = site.report_files()
    assert_clean(file.read_bytes(), "the spool")
    with Server(tmp_path) as server:
        kept = file.read_bytes()
        assert site.launch(site.uploader, EPITAPH_SERVER=server.address).wait(60) == 0
        file.write_bytes(kept)
        commands = [["list"], ["groups", "--json"], ["show", "--last", "--json"],
                    ["show", "--last", "--all-threads"]]
        for command in commands + [["show", "--last", "--attachment", "hs_err"]] * has_hs_err:
            for crashctl in (server.crashctl, site.crashctl):
                assert_clean(crashctl(*command).encode(), command)
        report = server.crashctl.json("show", "--last")
    assert report["kind"] == kind
    assert "--token" in report["process"]["arguments"]
    for database in (server.database, site.state / "reports.db"):
        assert_clean_database(database)
    for path in site.state.rglob("*"):
        assert path.stat().st_mode & 0o077 == 0, path


def start_jvm(site, jdk):
    command = java(jdk, *OPTIONS, "-cp", CRASHERS / "handler.jar", "Extracts",
                   CRASHERS / "libhandler_jni.so", *ARGUMENTS)
    process = site.launch(site.epitaph, "run", *command, **ENVIRONMENT)
    site.said(process, "ready")
    return process


@on_jdks()
def test_a_jvm_that_crashes(site, tmp_path, jdk):
    site.finish(start_jvm(site, jdk))
    [own_log] = site.directory.glob("hs_err_pid*.log")
    with pytest.raises(AssertionError):
        assert_clean(own_log.read_bytes(), "the VM's own log")
    follow_everywhere(site, tmp_path, "signal", has_hs_err=True)


@pytest.mark.parametrize("kind", ["signal", "killed"])
def test_a_native_program(site, tmp_path, kind):
    process = site.under_run("annotate", "url", ARGUMENTS[-1], "wait", "crash", "--", *OPTIONS,
                             *ARGUMENTS, **ENVIRONMENT)
    pid = site.ready(process)
    if kind == "killed":
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: process.poll() is not None, "its end")
    site.finish(process)
    follow_everywhere(site, tmp_path, kind, has_hs_err=False)
