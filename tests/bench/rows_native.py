"""A native program with N threads parked 32 frames deep dereferences null."""

from bench import crashes
from bench.table import timed
from support.oracles import UNWIND_PTRACE

REAPED_TARGETS = {1: 3, 100: 1.4, 1000: 1.25, 5000: 1.25}
REPORT_TARGETS = {1: 1, 100: 10, 1000: 20}
# Without libc's separate DWARF, which would cost them more than all the rest.
EU_STACK = ["eu-stack", "-s", "-n0", "--debuginfo-path=/nonexistent"]
GDB = ["gdb", "-batch", "-nx", "-iex", "set debug-file-directory /nonexistent",
       "-ex", "thread apply all backtrace"]


def peer_environment(directory):
    """Hides libdebuginfod, whose forty libraries would triple eu-stack's time on a small target."""
    (directory / "libdebuginfod.so.1").touch()
    return crashes.clean_environment(LD_LIBRARY_PATH=directory, DEBUGINFOD_URLS="")


def attach(tool, command, directory, cold=()):
    env = peer_environment(directory) if tool is EU_STACK else None
    with crashes.Workload(command, directory) as workload:
        crashes.evict(cold)
        return timed(*tool, "-p", workload.pid, env=env)


def unwind_ptrace(command, directory):
    """It prints addresses alone, which is its best case."""
    with crashes.Workload(command, directory) as workload:
        return timed(UNWIND_PTRACE, workload.pid)


def through_core(command, directory):
    core, reaped = crashes.dump(command, directory)
    env = peer_environment(directory)
    report = reaped + timed(*EU_STACK, "--core", core, "-e", command[0], env=env)
    core.unlink()
    return {"reaped": reaped, "report": report}


def measure(bench, label, command, threads, reaped_target=None, report_target=None, rounds=None,
            cold=()):
    directory = bench.directory()
    figures = bench.interleaved({
        "floor": lambda: crashes.floor(command, directory, cold),
        "eu-stack": lambda: attach(EU_STACK, command, directory, cold),
        **crashes.handlers(bench, command, threads, cold)}, rounds)
    for loading in bench.options.loading:
        bench.compare(f"{label}, {loading}: fault to reaped", figures[loading]["reaped"],
                      "floor", figures["floor"], at_most=reaped_target)
    for loading in bench.options.loading:
        bench.compare(f"{label}, {loading}: fault to report", figures[loading]["report"],
                      "eu-stack", figures["eu-stack"], faster=report_target)
    if "run" in figures:
        bench.figure(f"{label}: until `epitaph run` returns", figures["run"]["returned"], "ms")
    return figures[bench.options.loading[0]]


def compare_with_other_peers(bench, label, command, ours):
    directory = bench.directory()
    peers = {"none": lambda: crashes.unhandled(command, directory),
             "libunwind": lambda: unwind_ptrace(command, directory),
             "gdb": lambda: attach(GDB, command, directory)}
    if crashes.cores_allowed():
        peers["core"] = lambda: through_core(command, directory)
    figures = bench.interleaved(peers, rounds=3)
    bench.compare(f"{label}: fault to reaped", ours["reaped"], "no handler", figures["none"])
    bench.compare(f"{label}: fault to report", ours["report"], "gdb", figures["gdb"])
    bench.compare(f"{label}: fault to report", ours["report"],
                  "libunwind-ptrace, no names", figures["libunwind"])
    for event in ("reaped", "report") if "core" in figures else ():
        bench.compare(f"{label}: fault to {event}", ours[event],
                      "core, eu-stack", figures["core"][event])


def run(bench):
    for threads in bench.threads(1, 100, 1000, 5000):
        label, command = f"N={threads}", crashes.native(threads)
        ours = measure(bench, label, command, threads, REAPED_TARGETS.get(threads),
                       REPORT_TARGETS.get(threads))
        bench.figure(f"{label}: report file", ours["bytes"] / 1000, "KB",
                     at_most=64 if threads == 1000 else None)
        if not bench.options.quick and threads <= 1000:
            compare_with_other_peers(bench, label, command, ours)
