"""The cause that only the whole fleet shows. The reports are made up: no test can break a host."""

import pytest

from support.made_up import DAY, report


def scattered(host, count, **fields):
    return [report([f"{host}_{number}"], host=host, **{"release": "1.0", **fields})
            for number in range(count)]


def common_bug(*hosts):
    return [report(["parse"], host=host, release="1.0") for host in hosts]


def cause(server, uploaded):
    return server.crashctl.json("show", uploaded.id).get("cause", {})


def test_one_host_with_many_unrelated_crashes(server, api):
    odd, common = scattered("node-*", 6), common_bug("node-*", "node-2", "node-3")
    [elsewhere] = scattered("node-2", 1)
    api.upload(*odd, *common, elsewhere)
    found = cause(server, odd[0])
    assert found["name"] == "faulty_host"
    assert "had 6 groups" in found["evidence"][0]
    assert "Of 2 other hosts" in found["evidence"][1]
    assert cause(server, common[0]) == cause(server, elsewhere) == {}


FLEETS = {
    "a single machine": lambda: scattered("a", 8),
    "a canary": lambda: scattered("a", 8, release="2.0") + common_bug("b", "c"),
    "a bug that damages memory": lambda: scattered("a", 8) + scattered("b", 3) + scattered("c", 3),
    "aborts": lambda: scattered("a", 8, signal="SIGABRT") + common_bug("b", "c"),
    "crashes far apart": lambda: (scattered("a", 4) + common_bug("b", "c") + [
        report([f"old_{n}"], ago=9 * DAY, host="a", release="1.0") for n in range(4)]),
}


@pytest.mark.parametrize("fleet", FLEETS)
def test_no_host_is_blamed_for(server, api, fleet):
    reports = FLEETS[fleet]()
    api.upload(*reports)
    assert cause(server, reports[0]) == {}
