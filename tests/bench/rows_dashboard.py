"""The dashboard's views in Chromium, on 100,000 and on 1,000,000 reports.

The databases are those of the server's rows, and EPITAPH_BENCH_DATABASES keeps them too.
"""

import json
import subprocess
from urllib.parse import quote

from bench.rows_server import LARGE, NARROW, SMALL, filled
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
    small, large = (filled(bench, count) for count in (SMALL, LARGE))
    with Server(bench.directory(), database=small, http=True) as few, \
            Server(bench.directory(), database=large, http=True) as many:
        paths = {server: views(server) for server in (few, many)}
        times = time_views(bench, [server.url + paths[server][name]
                                   for name in paths[few] for server in (few, many)])
        for name, at_small, at_large in zip(paths[few], times[::2], times[1::2]):
            bench.compare(name, at_large, "at 100,000", at_small, at_most=2)

    report = Runs(bench.directory()).run([CRASHERS / "reading_faults", "threads"]).report
    with Server(bench.directory(), http=True) as server:
        server.crashctl("import", report["path"])
        [taken] = time_views(bench, [f"{server.url}/reports/{report['id']}?tab=threads"])
        bench.figure("5,000 threads with 2,000 stacks", taken, "ms")
