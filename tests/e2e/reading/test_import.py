"""hs_err logs: other people's, and those of the JDKs at hand, against live captures."""

import csv
import re
from datetime import datetime

import pytest

from support.demo_crashes import DemoCrashes
from support.jdks import on_jdks
from support.paths import PUBLIC_LOGS
from support.server import Crashctl

LETTERS = {"native": "C", "vm": "V", "interpreted": "j", "compiled": "J", "stub": "v"}
# A report names the distribution, where the table has the family.
SYSTEMS = {"linux": "Linux|Ubuntu", "bsd": "Darwin", "windows": "Windows", "solaris": "Solaris"}


def public_logs():
    if not PUBLIC_LOGS.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{PUBLIC_LOGS} is absent"))]
    with (PUBLIC_LOGS / "EXPECTED.tsv").open() as table:
        return [pytest.param(row, id=row["file"]) for row in csv.DictReader(table, delimiter="\t")]


@pytest.mark.parametrize("expected", public_logs())
def test_a_public_log(tmp_path, expected):
    crashctl = Crashctl(EPITAPH_DIR=tmp_path)
    crashctl("import", PUBLIC_LOGS / expected["file"])
    report = crashctl.json("show", "--last")
    crashed = report["threads"][0]
    cut_off = any(each["what"] == "the end of the log" for each in report["missing"])
    # The table has no name for a thread that has only a type.
    name = re.sub(r"^(VM|GCTask|ConcurrentGC)Thread$", "", crashed.get("name", ""))
    assert {
        "error_kind": report["kind"], "signal": report.get("signal", ""),
        "pid": str(report["pid"]), "jdk_version": report["jvm_version"],
        "arch": report["host_info"]["arch"].replace("x86_64", "amd64"),
        "thread_name": name, "truncated": "yes" if cut_off else "no",
    }.items() <= expected.items()
    assert [family for family, names in SYSTEMS.items()
            if re.search(names, report["host_info"]["os"])] == [expected["os"]]

    frames = crashed["frames"]
    native = int(expected["native_frame_lines"] or bool(expected["problematic_frame"]))
    gap = next((i for i, frame in enumerate(frames) if "gap" in frame), len(frames))
    assert gap + (crashed.get("end") == "frame_limit") == native
    assert len(frames) - gap <= int(expected["java_frame_lines"] or 0)
    if line := expected["problematic_frame"]:
        top = frames[0]
        place = f"[{top['module']}+{top['module_offset']}]" if "module" in top else ""
        assert line[0] == LETTERS[top["kind"]]
        assert place in line and top.get("function", "") in line
        assert place or "function" in top or int(top["address"], 16) == int(line[3:], 16)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return DemoCrashes(tmp_path_factory.mktemp("demo"))


def java_methods(report):
    return [frame["function"] for frame in report["threads"][0]["frames"]
            if re.match(r"Checkout\.|com\.sun\.jna\.", frame.get("function", ""))]


@on_jdks()
@pytest.mark.parametrize("bug", ["null-coupon", "cart-leak"])
def test_a_log_agrees_with_the_live_capture_and_joins_its_group(demo, jdk, bug, tmp_path):
    live = demo.crash("checkout", bug, jdk=jdk)
    # The log of this very process would be taken for the capture itself.
    pid = live["pid"] % 1_000_000 + 1
    log = (demo.directory / f"hs_err_pid{live['pid']}.log").read_bytes()
    (tmp_path / "log").write_bytes(log.replace(b", pid=%d," % live["pid"], b", pid=%d," % pid))
    demo.crashctl("import", tmp_path / "log")
    [row] = demo.crashctl.json("list", "source:hs_err", f"pid:{pid}")
    report = demo.crashctl.json("show", row["id"])
    for field in ("kind", "jvm_version", "group"):
        assert report[field] == live[field]
    for field in ("tid", "name"):
        assert report["threads"][0][field] == live["threads"][0][field]
    for field in ("collector", "max_heap_bytes", "command"):
        assert report["jvm"][field] == live["jvm"][field]
    assert java_methods(report) == java_methods(live) != []
    assert report["cause"]["name"] == live["cause"]["name"]
    if not any(each["what"] == "time zone" for each in report["missing"]):
        times = [datetime.fromisoformat(each["time"]) for each in (report, live)]
        assert abs(times[0] - times[1]).total_seconds() < 120


def test_importing_again_adds_nothing(demo, tmp_path):
    live = demo.crash("checkout", "null-coupon")
    log = (demo.directory / f"hs_err_pid{live['pid']}.log").read_bytes()
    (tmp_path / "plain.log").write_bytes(log)
    (tmp_path / "mailed.log").write_bytes(b"\xef\xbb\xbfHi,\r\n" + log.replace(b"\n", b"\r\n"))
    crashctl = Crashctl(EPITAPH_DIR=tmp_path / "state")
    for name in ("plain.log", "mailed.log", "plain.log"):
        crashctl("import", tmp_path / name)
    assert len(crashctl.json("list")) == 1
