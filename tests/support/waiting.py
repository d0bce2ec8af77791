"""Waiting with a deadline."""

import time


def wait_for(probe, what, seconds=60):
    """Returns the first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
