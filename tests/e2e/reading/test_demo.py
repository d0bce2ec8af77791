"""deploy/demo, on the build that the tests use."""

import json
import re
import signal
import subprocess
from urllib.request import ProxyHandler, build_opener

from support.paths import BUILD, ROOT
from support.server import clean_environment
from support.waiting import wait_for

DEMO = [ROOT / "deploy/demo", "--no-build"]


def environment(scratch):
    scratch.mkdir()
    return clean_environment(EPITAPH_BUILD=BUILD, TMPDIR=scratch, EPITAPH_SOCKET=scratch / "none")


def test_it_shows_a_mixed_stack_and_a_native_one_and_cleans_up(tmp_path):
    output = subprocess.check_output(DEMO, env=environment(tmp_path / "tmp"), text=True)
    _, listing, jvm, native = output.split("\n$ crashctl ")
    assert "checkout" in listing and "ledger" in listing

    assert re.search(r"(?s)\n  C  \S*strlen.*\n  j  Checkout.couponLength  Checkout.java:\d+", jvm)
    assert "Likely cause: Code followed a null pointer." in jvm
    assert re.search(r"\n +8  pool-1-thread-\d, \.\.\. ", jvm)
    assert len(output.splitlines()) < 200

    assert re.search(r"C  ledger::Book::post.*  ledger.cc:\d+ .*inlined", native)
    assert "account 7: +100 cents" in native
    assert not list((tmp_path / "tmp").iterdir())


def test_serve_leaves_the_dashboard_up_until_it_is_stopped(tmp_path):
    log = tmp_path / "output"
    with log.open("w") as output:
        demo = subprocess.Popen([*DEMO, "--serve"], env=environment(tmp_path / "tmp"),
                                stdout=output)
    try:
        wait_for(lambda: "Ctrl-C" in log.read_text() or demo.poll() is not None, "the demo", 280)
        url = re.search(r"The dashboard is at (\S+)", log.read_text())[1]
        with build_opener(ProxyHandler({})).open(f"{url}api/v1/ListGroups") as answer:
            groups = json.load(answer)
    finally:
        demo.terminate()
        demo.wait(60)
    kills = int("deflater-leak" in log.read_text())
    assert (int(groups["group_count"]), int(groups["count"])) == (8 + kills, 18 + kills)
    assert str(groups).count("out-of-memory killer in checkout: malloc") >= kills
    assert demo.returncode == 128 + signal.SIGTERM
    assert not list((tmp_path / "tmp").iterdir())
