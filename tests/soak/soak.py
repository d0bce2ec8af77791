"""Processes start and die beside one sidecar, while it and the server are killed at random.

It passes when every death has exactly one report on the server, but for processes that started
around a time without a sidecar; when no process is left; and when memory and descriptors stayed
flat.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM
from typing import NamedTuple

from support.hangs import native_program
from support.server import Server
from support.sites import Site, crashes_in, status_field
from support.waiting import wait_for

# A sidecar that is killed this soon after a process started may have no record of it yet.
HANDOVER_SECONDS = 1
# Half of the processes live for up to this long, so that some outlive their sidecar.
LONG_LIFE_SECONDS = 6


class Life(NamedTuple):
    steps: list
    status: int
    has_record: bool
    signals: tuple = ()  # which end it; without any, the end of its input does


def lives_in(site, chance):
    threads = chance.choice([0, 3, 40])
    service = [site.victim, "threads", threads, "annotate", "key", "value", "wait"]
    helper = [site.victim, "fork", "exec", site.victim, "wait"]
    return {
        "crash": Life([*service, "crash"], -SIGSEGV, True),
        "abort": Life([*service, "raise", SIGABRT.value], -SIGABRT, True),
        "kill": Life(service, -SIGKILL, True, (SIGKILL,)),
        "bad exit": Life([*service, "exit", 3], 3, True),
        "good exit": Life(service, 0, False),
        "stop": Life(native_program(site, "handle", "return"), 3, False, (SIGTERM,)),
        "stuck shutdown": Life(native_program(site, "handle", "flush"), -SIGKILL, True,
                               (SIGTERM, SIGKILL)),
        "deadlock": Life(native_program(site, "deadlock"), -SIGKILL, True, (SIGKILL,)),
        "helper's crash": Life([*helper, "crash"], 0, True),
        "helper's bad exit": Life([*helper, "exit", 3], 0, False),
    }


def live_and_die(site, until, seed, longest_life):
    """Returns the pid, start and name of each life, and whether it should have a record."""
    chance = random.Random(seed)
    env = {**site.env, "LD_PRELOAD": str(site.client), "EPITAPH_SOCKET": str(site.socket)}
    ends = []
    while (start := time.monotonic()) < until:
        name, life = chance.choice(list(lives_in(site, chance).items()))
        with subprocess.Popen(map(str, life.steps), env=env, cwd=site.directory,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL) as process:
            _, *helper = process.stdout.readline().split()
            time.sleep(chance.uniform(0, longest_life))
            for number in life.signals:
                process.send_signal(number)
                time.sleep(chance.uniform(0.01, 0.3))
            process.stdin.close()
            assert process.wait(120) == life.status, name
        ends.append((int(helper[0]) if helper else process.pid, start, name, life.has_record))
        time.sleep(chance.uniform(0, 0.1))
    return ends


def footprint(site, sidecar):
    return (int(status_field(sidecar.pid, "RssAnon").split()[0]),
            len(os.listdir(f"/proc/{sidecar.pid}/fd")), len(site.handlers()))


def soak(site, server, options):
    def serve():
        return site.serve("--server", server.address, "--loop-limit", 100000)

    chance = random.Random(options.seed)
    until = time.monotonic() + options.seconds
    sidecar, outages, samples, server_kills = serve(), [], [], 0
    native_program(site)
    lives = [0, LONG_LIFE_SECONDS] * options.streams
    with ThreadPoolExecutor(len(lives)) as pool:
        streams = [pool.submit(live_and_die, site, until, options.seed + n, life)
                   for n, life in enumerate(lives)]
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, chance.uniform(1, 5)))
            samples.append(footprint(site, sidecar))
            # The last sidecar lives for half of the run, so that a leak has time to show.
            if left > options.seconds / 2 and chance.random() < 0.4:
                down = time.monotonic()
                sidecar.kill()
                sidecar.wait()
                sidecar = serve()
                outages.append((down - HANDOVER_SECONDS, time.monotonic()))
            elif chance.random() < 0.5:
                server.kill()
                server.start()
                server_kills += 1
        ends = [end for stream in streams for end in stream.result()]

    wait_for(lambda: not site.report_files() and len(site.handlers()) == 2, "the uploads", 300)
    site.stop_sidecar()
    rows = server.crashctl.json("list", "--limit", 10_000_000)
    stored = Counter(row["pid"] for row in rows if row["service"] != "epitaph")
    unknown = crashes_in(row for row in rows if row["service"] == "epitaph")
    caused = Counter(pid for pid, _, _, has_record in ends if has_record)
    excused = Counter(pid for pid, start, _, _ in ends
                      if any(down < start < up for down, up in outages))
    lost, extra = caused - stored, stored - caused
    unexplained = lost - excused
    late = samples[len(samples) * 2 // 3:]
    growth = max(kb for kb, _, _ in late) - min(kb for kb, _, _ in late)

    print(f"{caused.total()} deaths, {stored.total()} reports; the sidecar was killed "
          f"{len(outages)} times and the server {server_kills}")
    print(f"ends that need no record: {len(ends) - caused.total()}; counted as unknown: {unknown}")
    print("records:", dict(Counter(row["kind"] for row in rows)))
    for what, pids in [("lost", unexplained), ("twice or wrongly", extra)]:
        if pids:
            print(f"{what}:", dict(Counter(name for pid, _, name, _ in ends if pid in pids)))
    print(f"lost, having started with no sidecar: {(lost & excused).total()}; lost otherwise: "
          f"{unexplained.total()}; reported twice or wrongly: {extra.total()}")
    print(f"the sidecar's heap varied by {growth} KB over the last third, and it had at most "
          f"{max(fds for _, fds, _ in samples)} descriptors and "
          f"{max(count for _, _, count in samples)} processes")
    flat = growth < 512 and max(fds for _, fds, _ in late) < 30 * len(lives) + 20
    return flat and not unexplained and not extra and not site.processes()


def main():
    parser = argparse.ArgumentParser("tests/soak/run", description=__doc__)
    parser.add_argument("--seconds", type=float, default=900)
    parser.add_argument("--streams", type=int, default=3, help="of short lives, and of long ones")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    site = Site()
    try:
        with Server(site.directory / "server") as server:
            passed = soak(site, server, options)
    finally:
        site.remove()
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
