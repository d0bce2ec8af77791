"""Made-up reports, for tests of the server that need many, or need exact values."""

import secrets
import time

from support.rpc import message

HOUR = 3600 * 10**6
DAY = 24 * HOUR


def now():
    return time.time_ns() // 1000


def report(
    frames=("boom", "serve"),
    ago=0,
    service="checkout",
    host="node-1",
    signal="SIGSEGV",
    jvm=None,
    annotations=(),
    module="/lib/libapp.so",
    thread="main",
    **fields
):
    """A crash in `frames`, `ago` microseconds ago."""
    return message(
        "Report",
        **{
            "format_version": 1,
            "id": secrets.token_hex(16),
            "time_us": now() - ago,
            "kind": "SIGNAL",
            "source": "LIVE",
            "service": service,
            "host": {"name": host},
            "signal": {"name": signal},
            "jvm": jvm and {"version": jvm},
            "modules": [{"path": module}],
            "frames": [{"kind": "NATIVE", "function": name, "module": 0} for name in frames],
            "stacks": [{"frames": range(len(frames)), "end": "COMPLETE"}],
            "threads": [{"tid": 1, "name": thread, "crashed": True, "stack": 0}],
            "annotations": [
                {"key": key, "value": value} for key, value in dict(annotations).items()
            ],
            **fields,
        }
    )
