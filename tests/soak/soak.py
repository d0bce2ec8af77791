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

from support.server import Server
from support.sites import Site, crashes_in, status_field
from support.waiting import wait_for

# A victim's last steps, by the status that they give it.
ENDS = {-11: ["crash"], -6: ["raise", 6], -9: ["raise", 9], 3: ["exit", 3]}
# A sidecar that is killed this soon after a process started may not have made its will yet.
HANDOVER_SECONDS = 1
# Half of the processes live for up to this long, so that some outlive their sidecar.
LONG_LIFE_SECONDS = 6


def live_and_die(site, until, seed, longest_life):
    """Returns the pid and start of each process that should have a report."""
    chance = random.Random(seed)
    env = {**site.env, "LD_PRELOAD": str(site.client), "EPITAPH_SOCKET": str(site.socket)}
    deaths = []
    while (start := time.monotonic()) < until:
        status = chance.choice(list(ENDS))
        steps = ["threads", chance.choice([0, 3, 40]), "annotate", "seed", seed, "wait",
                 *ENDS[status]]
        with subprocess.Popen([site.victim, *map(str, steps)], env=env, cwd=site.directory,
                              stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                              stderr=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(0, longest_life))
            process.stdin.close()
            assert process.wait(120) == status
        if status < 0:
            deaths.append((process.pid, start))
        time.sleep(chance.uniform(0, 0.1))
    return deaths


def footprint(site, sidecar):
    return (int(status_field(sidecar.pid, "RssAnon").split()[0]),
            len(os.listdir(f"/proc/{sidecar.pid}/fd")), len(site.handlers()))


def soak(site, server, options):
    def serve():
        return site.serve("--server", server.address, "--loop-limit", 100000)

    chance = random.Random(options.seed)
    until = time.monotonic() + options.seconds
    sidecar, outages, samples, server_kills = serve(), [], [], 0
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
        deaths = [death for stream in streams for death in stream.result()]

    wait_for(lambda: not site.report_files() and len(site.handlers()) == 2, "the uploads", 300)
    site.stop_sidecar()
    rows = server.crashctl.json("list", "--limit", 10_000_000)
    stored = Counter(row["pid"] for row in rows if row["service"] != "epitaph")
    unknown = crashes_in(row for row in rows if row["service"] == "epitaph")
    caused = Counter(pid for pid, _ in deaths)
    excused = Counter(pid for pid, start in deaths
                      if any(down < start < up for down, up in outages))
    lost, extra = caused - stored, stored - caused
    unexplained = lost - excused
    late = samples[len(samples) * 2 // 3:]
    growth = max(kb for kb, _, _ in late) - min(kb for kb, _, _ in late)

    print(f"{caused.total()} deaths, {stored.total()} reports; the sidecar was killed "
          f"{len(outages)} times and the server {server_kills}")
    print(f"found by a later sidecar: {sum(row['kind'] == 'vanished' for row in rows)}; counted as "
          f"unknown ends: {unknown}")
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
