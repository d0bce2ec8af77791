"""Runs the Playwright tests of web/tests against real servers that hold real crashes."""

import subprocess

from support import made_up
from support.demo_crashes import DemoCrashes
from support.heartbeats import heartbeat, watch
from support.memory_and_locks import REPORTS
from support.paths import CRASHERS, EPITAPH, ROOT
from support.rpc import Api
from support.runs import Runs
from support.server import Server, clean_environment
from support.waiting import wait_for


def run_in_browser(name, directory, **variables):
    done = subprocess.run(["node", ROOT / "web/tests" / name], cwd=directory, text=True,
                          env=clean_environment(**variables), capture_output=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_triage(tmp_path):
    with Server(tmp_path, http=True) as server:
        demo = DemoCrashes(tmp_path, server.address)
        demo.crash("checkout", "null-coupon", "2.3.0")
        for _ in range(6):
            demo.crash("ledger", "closed-twice", "0.9.2", "initech")
            demo.crash("ledger", "unknown-account", "0.9.1")
        demo.crash("ledger", "own-parent", "0.9.1")
        run_in_browser("triage.js", tmp_path, DASHBOARD=server.url, **demo.variables)


def test_hard_reports(tmp_path):
    runs = Runs(tmp_path)
    runs.run([CRASHERS / "reading_faults", "threads"], env={"EPITAPH_SERVICE": "crowd"})
    runs.run([CRASHERS / "reading_faults", "markup"],
             env={"EPITAPH_SERVICE": "<b>service</b>",
                  "EPITAPH_RELEASE": '"><svg onload=alert(3)>'})
    crowd, markup = runs.reports()
    with Server(tmp_path, http=True) as server:
        server.crashctl("import", *runs.report_files())
        run_in_browser("hard-reports.js", tmp_path, DASHBOARD=server.url, CROWD=crowd["id"],
                       MARKUP=markup["id"])


def test_memory_and_locks(tmp_path):
    reports = {name: make() for name, make in REPORTS.items()}
    with Server(tmp_path, http=True) as server:
        results = Api(server.address).upload(*reports.values())
        assert not any(result.rejection for result in results), results
        run_in_browser("memory-and-locks.js", tmp_path, DASHBOARD=server.url,
                       **{name: report.id for name, report in reports.items()})


def test_freed_by(tmp_path):
    runs = Runs(tmp_path)
    runs.run([CRASHERS / "frees_native", "file"])
    named, storm = runs.run([CRASHERS / "frees_native", "short_storm"]).reports
    with Server(tmp_path, http=True) as server:
        server.crashctl("import", *runs.report_files())
        run_in_browser("freed-by.js", tmp_path, DASHBOARD=server.url, NAMED=named["id"],
                       STORM=storm["id"])


def test_fleet(tmp_path):
    with Server(tmp_path, http=True) as server:
        api = Api(server.address)
        api.Heartbeat(**heartbeat(watch("ledger"), host="lost", interval_seconds=1))
        api.Heartbeat(**heartbeat(watch('<b>"a* b"</b>', processes=0, idle=True, pod="typo-0")))
        for number in range(60):
            api.Heartbeat(**heartbeat(watch(release="1.1" if number < 2 else "1.0", hours=10,
                                            pod=f"web-{number}", pod_namespace="shop", node="n7")))
        crash = made_up.report(release="1.1", suppressed=3)
        crash.host.pod.MergeFrom(type(crash.host.pod)(name="web-0", namespace="shop", node="n7"))
        api.upload(crash)
        wait_for(lambda: api.GetFleet().coverage.silent, "a handler to go silent")
        run_in_browser("fleet.js", tmp_path, DASHBOARD=server.url, REPORT=crash.id)


def test_first_visit(tmp_path):
    token = "a-token-for-this-test"
    (tmp_path / "tokens").write_text(f"ingest,read {token}\n")
    with Server(tmp_path, "--tokens", tmp_path / "tokens", http=True) as server:
        run_in_browser("first-visit.js", tmp_path, DASHBOARD=server.url, TOKEN=token,
                       EPITAPH_DIR=tmp_path / "state", PROGRAMS=EPITAPH.parent)
