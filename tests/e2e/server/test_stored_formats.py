"""What a released version stored opens, whole, in this one.

Each archive is an EPITAPH_DIR as that version left it: docs/examples' C program crashed three times
and its group was resolved, and then a fourth report arrived in the spool. Never record one anew;
add one with each release that changes a format.
"""

import json
import subprocess
import tarfile

import pytest

from support.paths import CRASHCTL, ROOT
from support.runs import functions


@pytest.mark.parametrize(
    "archive", sorted(ROOT.glob("tests/fixtures/stored/*.tar.gz")), ids=lambda path: path.name)
def test_database_and_spool(archive, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path)

    def crashctl(*words):
        return json.loads(subprocess.check_output(
            [CRASHCTL, *words, "--json"], env={"EPITAPH_DIR": tmp_path}))

    rows = crashctl("list")
    assert [row["release"] for row in rows] == ["0.9", "1.1", "1.1", "1.0"]
    assert len(crashctl("list", "tenant:acme", "frame:main", "release:1.1")) == 2
    [group] = crashctl("groups")
    assert (group["count"], group["state"], group["resolved_in"]) == (4, "resolved", "1.2")
    for row in rows:
        report = crashctl("show", row["id"])
        assert (report["signal"], report["group"]) == ("SIGABRT", group["id"])
        assert "main" in functions(report["threads"][0])
        assert [blob["text"] for blob in report["blobs"]] == ["balance: -3"]
        assert [crumb["text"] for crumb in report["breadcrumbs"]] == ["opened the ledger"]
