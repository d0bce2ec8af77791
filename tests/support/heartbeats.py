"""Made-up heartbeats, as the fields of a HeartbeatRequest."""

import secrets

HOUR_MS = 3_600_000


def watch(service="checkout", release="1.0", processes=1, hours=0, **fields):
    """Processes that have all been watched for that long."""
    age_ms = round(hours * HOUR_MS)
    return {"number": 1, "service": service, "release": release, "processes": processes,
            "age_ms": age_ms, "process_ms": age_ms * processes, **fields}


def heartbeat(*watches, **fields):
    """The first of a new handler."""
    return {"handler": secrets.token_hex(16), "sequence": 1, "interval_seconds": 3600,
            "host": "node-1", "version": "9.9", "watches": watches, **fields}
