"""Secrets planted in a JVM reach no spool file, database or output."""

import configparser
import dataclasses
import io
import json
import plistlib
import random
import shlex
import string
import subprocess
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pytest
import yaml

from support.jdks import DEBIAN_JDK, on_jdks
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


@pytest.mark.parametrize("loading", ["run", "linked"])
def test_a_private_key_in_an_option(tmp_path, loading):
    """It is captured under `epitaph run`, and otherwise imported from the JVM's own log."""
    key = subprocess.check_output(["openssl", "genpkey", "-algorithm", "RSA", "-quiet"], text=True)
    runs = Runs(tmp_path)
    runs.run(java(DEBIAN_JDK, f"-Dssl.keystore.key={key}", "-cp", CRASHERS / "reading.jar",
                  "Secrets", CRASHERS / "libreading_secrets.so"), loading,
             env={"DB_PASSWORD": HELD})
    [log] = tmp_path.glob("hs_err_pid*.log")
    body = key.splitlines()[1:-2]
    assert body[1] in log.read_text(), "the test no longer plants it"
    crashctl = Crashctl(EPITAPH_DIR=runs.state)
    if loading == "linked":
        crashctl("import", log)
    shown = crashctl("show", "--last", "--json")
    shown += crashctl("show", "--last", "--attachment", "hs_err")
    assert "-Dssl.keystore.key=***" in shown
    assert leaks(shown.encode(), body) == []


def as_ini(settings):
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser["db"] = settings
    parser.write(text)
    return text.getvalue()


def as_elements(settings):
    root = ElementTree.Element("db")
    for name, value in settings.items():
        ElementTree.SubElement(root, name).text = value
    return ElementTree.tostring(root, "unicode")


def as_pairs(settings):
    return [{"name": name, "value": value} for name, value in settings.items()]


def as_options(settings):
    return ["app", *(word for name, value in settings.items() for word in (f"--{name}", value))]


PRINTERS = {
    "json": json.dumps,
    "indented json": lambda settings: json.dumps(settings, indent=2),
    "json in json": lambda settings: json.dumps({"body": json.dumps(settings)}),
    "json thrice": lambda settings: json.dumps([json.dumps([json.dumps(settings)])]),
    "json pairs": lambda settings: json.dumps(as_pairs(settings)),
    "dict": repr,
    "items": lambda settings: repr(list(settings.items())),
    "dataclass": lambda settings: repr(dataclasses.make_dataclass("Db", settings)(**settings)),
    "yaml": lambda settings: yaml.dump({"db": settings}, sort_keys=False),
    "yaml pairs": lambda settings: yaml.dump(as_pairs(settings)),
    "ini": as_ini,
    "xml elements": as_elements,
    "xml attributes": lambda settings: ElementTree.tostring(
        ElementTree.Element("db", settings), "unicode"),
    "plist": lambda settings: plistlib.dumps(settings, sort_keys=False).decode(),
    "query": lambda settings: "https://db.example/?" + urlencode(settings),
    "url": lambda settings: "pg://{}:{}@{}/".format(*(quote(each, safe="")
                                                      for each in settings.values())),
    "shell": lambda settings: shlex.join(as_options(settings)),
    "argv": lambda settings: repr(as_options(settings)),
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_what_libraries_print(tmp_path, printer):
    """Passwords have any punctuation between their three parts. Their neighbours must stay."""
    chance = random.Random(printer)
    parts, texts = [], []
    for number in range(200):
        own = ["".join(chance.choices(string.ascii_letters, k=7)) + "7" for _ in range(3)]
        marks = chance.choices([*string.punctuation, " ", ""], k=3)
        password = "".join(mark + part for mark, part in zip(marks, own)).strip()
        parts.append(own)
        texts.append(PRINTERS[printer](
            {"user": f"user{number}x", "password": password, "host": f"host{number}x"}))
    log = tmp_path / "hs_err_pid1.log"
    log.write_text("#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n"
                   "#  SIGSEGV (0xb) at pc=0x00007f0000001000, pid=1, tid=2\n#\n\n"
                   "---------------  P R O C E S S  ---------------\n\n" + "\n".join(texts) + "\n")
    crashctl = Crashctl(EPITAPH_DIR=tmp_path / "state")
    crashctl("import", log)
    shown = crashctl("show", "--last", "--attachment", "hs_err")
    assert [text for text, own in zip(texts, parts) if any(part in shown for part in own)] == []
    assert [text for number, text in enumerate(texts)
            if f"user{number}x" not in shown or f"host{number}x" not in shown] == []
