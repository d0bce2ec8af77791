"""The dashboard's views in Chromium, on 1,000,000 reports.

The database is that of the server's rows, and EPITAPH_BENCH_DATABASES keeps it too.
"""

import json
import subprocess
from urllib.parse import quote

from bench.rows_server import ANY_MS, DEFAULT_MS, LARGE, NARROW, filled
from support.paths import CRASHERS, ROOT
from support.runs import Runs
from support.server import Server


def views(server):
    [group] = server.crashctl.json("groups", "--limit", 1)
    [report] = server.crashctl.json("list", "--limit", 1)
    return {
        "overview, 7 days": "/", "overview, all time": "/?range=all",
        "overview, seven terms": f"/?q={quote(NARROW)}", "list of reports": "/reports",
        "largest group, 7 days": f"/groups/{group['id']}",
        "largest group, all time": f"/groups/{group['id']}?range=all",
        "report": f"/reports/{report['id']}"}


def time_views(bench, urls):
    return json.loads(subprocess.check_output(
        ["node", ROOT / "web/tests/timings.js", str(bench.options.rounds), *urls]))


def run(bench):
    with Server(bench.directory(), database=filled(bench, LARGE), http=True) as server:
        paths = views(server)
        times = time_views(bench, [server.url + path for path in paths.values()])
        for name, taken in zip(paths, times):
            bench.figure(name, taken, "ms", at_most=ANY_MS if "terms" in name else DEFAULT_MS)

    report = Runs(bench.directory()).run([CRASHERS / "reading_faults", "threads"]).report
    with Server(bench.directory(), http=True) as server:
        server.crashctl("import", report["path"])
        [taken] = time_views(bench, [f"{server.url}/reports/{report['id']}?tab=threads"])
        bench.figure("5,000 threads with 2,000 stacks", taken, "ms")
