"""Secrets planted in a JVM reach no spool file, database or output."""

import subprocess

import pytest

from support.jdks import on_jdks
from support.paths import CRASHERS
from support.runs import Runs, java
from support.server import Crashctl

HELD = "HeldQz7Wx9Kv3Canary"
PLANTED = ["PlainEnvCanary", "PropCanary", "FlagCanary", "UrlCanary", "ToolsCanary"]


def spellings(secret):
    """Each eight bytes of it as text, as a dump of bytes and as a dump of words."""
    for start in range(len(secret) - 7):
        piece = secret[start:start + 8].encode()
        yield from (piece, piece.hex(" ").encode(), piece[::-1].hex().encode())


def leaks(data, secrets):
    return [form for secret in secrets for form in spellings(secret) if form in data]


def crash(runs, jdk, loading):
    command = java(jdk, "-Dx.password=PropCanary", "-cp", CRASHERS / "reading.jar",
                   "-Ddb=jdbc:postgresql://db/orders?user=app&password=UrlCanary", "Secrets",
                   CRASHERS / "libreading_secrets.so", "--token", "FlagCanary")
    return runs.run(command, loading, env={
        "DB_PASSWORD": HELD, "ANYTHING": "PlainEnvCanary",
        "JAVA_TOOL_OPTIONS": "-Dapi.key=ToolsCanary"})


@on_jdks()
@pytest.mark.parametrize("loading", ["run", "agent"])
def test_a_live_capture(tmp_path, jdk, loading):
    runs = Runs(tmp_path)
    report = crash(runs, jdk, loading).report
    [log] = tmp_path.glob("hs_err_pid*.log")
    assert HELD[:8].encode()[::-1].hex() in log.read_text(), "the test no longer plants it"
    assert "-Dx.password=***" in report["jvm"]["options"]

    packed = report["path"].read_bytes()[8:]
    artefacts = [subprocess.check_output(["zstd", "-d"], input=packed)]
    crashctl = Crashctl(EPITAPH_DIR=runs.state)
    for flags in (["--json"], ["--all-threads"], ["--attachment", "hs_err"]):
        artefacts.append(crashctl("show", "--last", *flags).encode())
    assert b"Java_Secrets_crashHolding" in artefacts[-1]
    artefacts += [path.read_bytes() for path in runs.state.rglob("*") if path.is_file()]
    assert leaks(b"".join(artefacts), [HELD, *PLANTED]) == []


@on_jdks()
def test_an_imported_log(tmp_path, jdk):
    crash(Runs(tmp_path), jdk, "linked")
    crashctl = Crashctl(EPITAPH_DIR=tmp_path / "imported")
    crashctl("import", *tmp_path.glob("hs_err_pid*.log"))
    shown = crashctl("show", "--last", "--json")
    shown += crashctl("show", "--last", "--attachment", "hs_err")
    assert "--token ***" in shown
    # Nothing in the log says that the name of the class that was not found is a secret.
    lines = [line for line in shown.splitlines() if not line.startswith("Event:")]
    assert leaks("\n".join(lines).encode(), [HELD, *PLANTED]) == []
