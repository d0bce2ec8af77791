"""The text of a report that is sent to a vendor."""

import re
import subprocess
import urllib.request

from support.demo_crashes import DemoCrashes
from support.server import Server


def test_it_has_build_ids_and_jvm_options(tmp_path):
    with Server(tmp_path, http=True) as server:
        report = DemoCrashes(tmp_path, server.address).crash("checkout", "null-coupon", "2.3.0")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{server.url}/api/v1/reports/{report['id']}.txt") as response:
            text = response.read().decode()
        assert text == server.crashctl("show", report["id"], "--all-threads")
        assert "JVM options" not in server.crashctl("show", report["id"])

    assert "  -Ddb.password=***\n" in text.split("\nJVM options\n")[1]
    for name in ("libjvm.so", "libc.so.6"):
        build_id, path = re.search(rf"^  \w+  (\w+) +(\S+/{name})$", text, re.MULTILINE).groups()
        notes = subprocess.check_output(["readelf", "-n", path], text=True)
        assert f"Build ID: {build_id}\n" in notes
