"""`epitaph check` proves the path, or names what is broken."""

import re

import pytest

from support.server import Server


def check(site, *flags, through=(), **env):
    process = site.launch(*through, site.epitaph, "check", *flags, **env)
    process.wait(120)
    return process.returncode, process.out.read_text()


def test_it_passes_and_leaves_no_report(site):
    status, output = check(site)
    assert status == 0, output
    assert "has the stacks of both threads" in output
    assert not list(site.state.rglob("*.report"))


def test_it_passes_without_ptrace(site):
    status, output = check(site, through=[site.victim, "forbid-ptrace", "exec"])
    assert status == 0, output


def test_it_reaches_the_server(site, tmp_path):
    with Server(tmp_path) as server:
        status, output = check(site, "--server", server.address)
        assert status == 0, output
        [row] = server.crashctl.json("list")
    assert (row["service"], row["id"] in output) == ("epitaph-check", True)


def test_it_goes_through_the_sidecar(site):
    site.serve()
    status, output = check(site, "--socket", site.socket)
    assert status == 0, output
    site.stop_sidecar()
    assert [report["service"] for report in site.reports()] == ["epitaph-check"]


@pytest.mark.parametrize("flags, step, words", [
    ("--dir /dev/null/state", "state directory", "Set EPITAPH_DIR"),
    ("--socket absent", "sidecar", "epitaph serve --socket"),
    ("--server 127.0.0.1:1", "server", "cannot upload to 127.0.0.1:1: Connection refused"),
    ("--server 127.0.0.1:1 --token-file absent", "server", "cannot open absent"),
])
def test_it_names_what_is_broken(site, flags, step, words):
    status, output = check(site, *flags.split())
    assert status == 1
    assert re.search(f"^FAILED +{step} ", output, re.M) and words in output


def test_it_misses_the_client_library(site):
    site.client.unlink()
    status, output = check(site)
    assert (status, "libepitaph.so is neither in" in output) == (1, True)
