"""Runs the Playwright tests of web/tests against real servers that hold real crashes."""

import contextlib
import subprocess

import pytest

from support import made_up
from support.certificates import self_signed
from support.demo_crashes import DemoCrashes
from support.hangs import java_program
from support.heartbeats import heartbeat, watch
from support.jdks import DEBIAN_JDK
from support.made_up import DAY, HOUR
from support.memory_and_locks import REPORTS
from support.paths import CRASHCTL, CRASHERS, EPITAPH, ROOT
from support.postgres import Cluster
from support.proxy import nginx_for_dashboard
from support.rpc import Api
from support.runs import Runs
from support.server import Crashctl, Server, clean_environment
from support.waiting import wait_for


def run_in_browser(name, directory, **variables):
    done = subprocess.run(["node", ROOT / "web/tests" / name], cwd=directory, text=True,
                          env=clean_environment(CRASHCTL=CRASHCTL, **variables),
                          capture_output=True, check=False)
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


def set_aside(server, one):
    """Returns the report's group and its file, and leaves the server without it."""
    [result] = Api(server.address).upload(one)
    server.crashctl("export", f"id:{one.id}", "--output", server.directory)
    server.crashctl("delete", one.id, "--yes")
    return result.group, server.directory / f"{one.id}.report"


def crowded_week(api):
    def crash(name, service, **fields):
        return made_up.report([name], service=service, **fields)

    minute = HOUR // 60
    may_2_in_tokyo = 1714575600 * 10**6
    api.upload(
        *(crash(f"bug_{n}", "search", ago=(n + 1) * minute, host=f"node-{n % 17}",
                jvm="21.0.3" if n % 3 else "21") for n in range(120)),
        *(crash(f"cart_{n}", "checkout", release="2.4.0", ago=3 * DAY) for n in range(3)),
        *(crash(f"cart_{n}", "checkout", release="2.5.0") for n in range(4)),
        *(crash("churn", "churn", release=f"build-{n}", ago=(10 - n) * minute) for n in range(10)),
        *(crash("dated", "dated", time_us=may_2_in_tokyo + n * HOUR) for n in (1, 23)))
    _, regressed, resolved, ignored = (result.group for result in api.upload(
        *(crash(f"post_{n}", "ledger", suppressed=more) for n, more in enumerate([0, 0, 3, 7]))))
    for group, state in [(regressed, "RESOLVED"), (resolved, "RESOLVED"), (ignored, "IGNORED")]:
        api.SetGroupState(id=group, state=state)
    api.upload(crash("post_1", "ledger"))


def test_lists(tmp_path):
    with Server(tmp_path, http=True) as server:
        _, late = set_aside(
            server, made_up.report(["bug_119"], service="search", ago=5 * HOUR, suppressed=99))
        crowded_week(Api(server.address))
        run_in_browser("lists.js", tmp_path, DASHBOARD=server.url, EPITAPH_SERVER=server.address,
                       LATE=late)


def test_one_group(tmp_path):
    with Server(tmp_path, http=True) as server:
        first, _ = Api(server.address).upload(made_up.report(), made_up.report())
        run_in_browser("one-group.js", tmp_path, DASHBOARD=server.url,
                       EPITAPH_SERVER=server.address, GROUP=first.group, REPORT=first.id)


def test_outage(tmp_path):
    with Server(tmp_path, http=True) as server:
        crash = made_up.report()
        group, file = set_aside(server, crash)
        run_in_browser("outage.js", tmp_path, DASHBOARD=server.url, EPITAPH_SERVER=server.address,
                       PID=server.process.pid, GROUP=group, REPORT=crash.id, FILE=file)


@pytest.mark.parametrize("setup", ["tls", "nginx", "nginx-path", "postgresql", "firefox"])
def test_tour(tmp_path, setup):
    token = "a-token-for-this-test"
    (tmp_path / "tokens").write_text(f"ingest,read,admin {token}\n")
    crash = Runs(tmp_path).run([CRASHERS / "reading_faults"], env={"EPITAPH_SERVICE": "till"})
    flags, database, variables = ["--tokens", tmp_path / "tokens"], None, {}
    with contextlib.ExitStack() as stack:
        if setup == "tls":
            certificate, key, variables["TLS_KEY_HASH"] = self_signed(tmp_path)
            flags += ["--tls-cert", certificate, "--tls-key", key]
            variables["EPITAPH_TLS_CA"] = certificate
        elif setup == "postgresql":
            cluster = stack.enter_context(Cluster(fsync="off"))
            database = cluster.url(cluster.new_database())
        elif setup == "firefox":
            variables["FIREFOX"] = "/usr/bin/firefox-esr"
        server = stack.enter_context(Server(tmp_path, *flags, http=True, database=database))
        url = server.url
        Crashctl(EPITAPH_SERVER=f"{url.split(':')[0]}://{server.address}", EPITAPH_TOKEN=token,
                 **variables)("import", crash.report["path"])
        if setup.startswith("nginx"):
            path = "/tools/crashes" if setup == "nginx-path" else ""
            proxy = stack.enter_context(nginx_for_dashboard(tmp_path / "nginx", url, path))
            url = f"http://{proxy}{path}"
        run_in_browser("tour.js", tmp_path, DASHBOARD=url, TOKEN=token, REPORT=crash.report["id"],
                       **variables)


def contended():
    blobs = [(b"\xff", False), (b"ok\xc3", False), (b"ok\xc3", True), ("a\ufffdb".encode(), False)]
    crash = made_up.report(["boom", "ThreadBlocked::wait"], jvm="21", blobs=[
        {"name": f"blob-{n}", "data": data, "truncated": cut}
        for n, (data, cut) in enumerate(blobs)])
    crash.stacks.add(frames=[1], end="COMPLETE")
    del crash.stacks[0].frames[1]
    for n in range(1000):
        crash.threads.add(tid=100 + n, name=f"worker-{n}", java_state="BLOCKED", stack=1,
                          annotations=[{"key": "order", "value": f"o-{n}"}])
    for n in range(13):
        crash.threads.add(tid=2 + n, name=f"idle-{n}", vm_state="blocked", stack=1)
    return crash


def test_hard_reports(tmp_path):
    runs = Runs(tmp_path)
    runs.run([CRASHERS / "reading_faults", "threads"], env={"EPITAPH_SERVICE": "crowd"})
    runs.run([CRASHERS / "reading_faults", "markup"],
             env={"EPITAPH_SERVICE": "<b>service</b>",
                  "EPITAPH_RELEASE": '"><svg onload=alert(3)>'})
    crowd, markup = runs.reports()
    with Server(tmp_path, http=True) as server:
        server.crashctl("import", *runs.report_files())
        [stored] = Api(server.address).upload(contended())
        run_in_browser("hard-reports.js", tmp_path, DASHBOARD=server.url, CROWD=crowd["id"],
                       MARKUP=markup["id"], CONTENDED=stored.id)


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


def test_exits_and_hangs(site, tmp_path):
    uncaught = site.run(java_program(site, DEBIAN_JDK, "Exits", "<b>db</b>"), "run").report
    process = site.start(java_program(site, DEBIAN_JDK, "Hangs", "short-hook", "deadlock"))
    site.said(process, "ready")
    process.terminate()
    site.finish(process)
    [hung] = [report for report in site.reports() if report["kind"] == "hang"]
    with Server(tmp_path, http=True) as server:
        server.crashctl("import", *site.report_files())
        run_in_browser("endings.js", tmp_path, DASHBOARD=server.url, UNCAUGHT=uncaught["id"],
                       HUNG=hung["id"])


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
