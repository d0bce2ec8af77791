"""Short runs of what tests/accuracy measures at length."""

from collections import Counter

from support import real_programs, stepping
from support.jdks import DEBIAN_JDK, on_jdks


@on_jdks()
def test_every_instruction(jdk):
    scores, bad_walks = stepping.step(jdk, "mixed", rounds=2)
    total = sum(scores.values(), Counter())
    assert total["checked"] > 10_000
    assert total["wrong"] == 0, bad_walks
    assert total["unresolved"] <= total["checked"] * 0.005, bad_walks


def test_javac_at_work(tmp_path):
    counts = real_programs.javac(DEBIAN_JDK, 30, tmp_path, ("java.logging/",))
    assert counts["with Java frames"] > 0
    assert counts["whole"] >= counts["threads"] * 0.99


def test_tomcat_under_load(tmp_path):
    counts = real_programs.tomcat(DEBIAN_JDK, 50, tmp_path)
    assert counts["with Java frames"] > 500
    assert counts["whole"] >= counts["threads"] * 0.995
