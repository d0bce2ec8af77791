"""gVisor is another kernel, with a vDSO, a /proc and a ptrace of its own."""

import json
import subprocess

import pytest

from cluster import images
from support.jdks import DEBIAN_JDK
from support.paths import CLIENT, EPITAPH
from support.runs import CHEAP_JVM, functions, show

SHOP = f"{DEBIAN_JDK.java} {' '.join(CHEAP_JVM)} -cp {images.OUTPUT}/shop Shop"
PRELOAD = f"LD_PRELOAD={CLIENT}"
AGENT = f"JAVA_TOOL_OPTIONS=-agentpath:{CLIENT}"
SIDECAR = f"""export EPITAPH_SOCKET=/dev/shm/socket
    {EPITAPH} serve & sidecar=$!
    trap 'kill $sidecar; wait' EXIT
    until [ -S $EPITAPH_SOCKET ]; do sleep 0.1; done
    """


def only_report(directory, script):
    subprocess.run(
        ["runsc", "--root=/run/runsc", "--network=none", "--ignore-cgroups", "do",
         "-force-overlay=false", "env", "-C", directory, f"EPITAPH_DIR={directory}",
         "EPITAPH_TIMEOUT_MS=30000", "bash", "-c", script], stdin=subprocess.DEVNULL, timeout=300)
    [path] = directory.glob("spool/*.report")
    return json.loads(show(path, "--json"))


@pytest.mark.parametrize("start", [f"{EPITAPH} run", PRELOAD, SIDECAR + PRELOAD, SIDECAR + AGENT],
                         ids=["run", "own-handler", "sidecar", "agent"])
def test_a_fault_has_every_stack(tmp_path, start):
    report = only_report(tmp_path, f"{start} {SHOP} fault; true")
    assert report["host_info"]["kernel"] == "4.4.0"
    assert functions(report["threads"][0])[:2] == ["Java_Shop_fault", "Shop.fault"]
    assert any("java.lang.ref.Reference$ReferenceHandler.run" in functions(thread)
               for thread in report["threads"])


def test_a_kill_has_a_record(tmp_path):
    report = only_report(tmp_path, f"""{SIDECAR} {PRELOAD} {SHOP} >out &
        until grep -q open out; do sleep 0.1; done
        kill -9 $!; wait $!""")
    assert report["kind"] == "vanished"
