"""A healthy program does with the client what it does alone."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import CRASHERS, ROOT
from support.sites import KEEPS_WAIT_STATUSES, as_user, on_services_and_helpers, status_field

EDGES = CRASHERS / "client_edges"
PLAIN = ROOT / "tests/crashers/client/plain.c"
FORKS_AND_PASSES_DESCRIPTORS = """
import os, socket, subprocess
here, there = socket.socketpair()
fresh = {name: value for name, value in os.environ.items() if name != "EPITAPH_ORIGIN"}
for turn in range(300):
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    # Each is a service, and says hello.
    subprocess.run(["true"], env=fresh, stderr=subprocess.DEVNULL)
    socket.send_fds(here, [b"x"], [0])
    os.close(socket.recv_fds(there, 1, 1)[1][0])
"""


def both(site, launch, *command):
    """How it ends and what it prints, alone and with the client."""
    alone = site.launch(*command)
    alone.stdin.close()
    alone.wait(120)
    ours = site.settled(launch(*command))
    assert [report["kind"] for report in ours.reports] == ["exit"] * (alone.returncode > 0)
    return ((alone.returncode, alone.out.read_text(), alone.err.read_text()),
            (ours.status, ours.stdout, ours.stderr))


@pytest.mark.parametrize("situation", [
    "reads_its_own_memory", "exits_in_a_sandbox", "exits_at_once_in_a_raw_sandbox",
    "blocks_and_ignores", "survives_its_own_signals", "resumes_after_faults",
    "spawns_with_a_handler"])
@on_services_and_helpers
def test_it_sees_no_difference(site, launch, wrapper, situation):
    alone, ours = both(site, launch, *wrapper, EDGES, situation)
    assert alone[0] >= 0 and ours == alone


def test_as_many_threads_fit_under_the_limit_of_mappings(site, launch):
    if int(Path("/proc/sys/vm/max_map_count").read_text()) > 300_000:
        pytest.skip("vm.max_map_count is too large to fill")
    alone, ours = both(site, launch, EDGES, "threads_under_the_mapping_limit")
    assert 4000 > int(alone[1]) and int(ours[1]) >= 0.99 * int(alone[1])


def test_as_many_threads_fit_under_the_limit_of_locked_memory(site, launch, root):
    """The library's own pages are locked too, and are worth two of these threads."""
    alone, ours = both(site, launch, "prlimit", f"--memlock={8 << 20}", *as_user(60001),
                       site.install(EDGES, "victims"), "threads_under_the_lock_limit")
    assert 50 < int(alone[1]) < 1000 and int(ours[1]) >= int(alone[1]) - 3


def test_alternate_stacks_are_not_made_resident(site, launch, root):
    """The library's own pages are, and there are about 200 of them."""
    alone, ours = both(site, launch, EDGES, "resident_pages_when_locked")
    assert int(ours[1]) - int(alone[1]) < 256


def test_a_script_may_use_any_descriptor(site, launch):
    script = """for n in $(seq 10 70); do
      eval "exec $n>file$n; echo $n >&$n; flock -n $n && ! flock -n file$n echo twice"; cat file$n
    done"""
    alone, ours = both(site, launch, "bash", "-c", script)
    assert ours == alone and alone[1].split() == [str(n) for n in range(10, 71)]


def test_a_program_behind_a_filter_that_kills_for_sockets(site, launch):
    alone, ours = both(site, launch, site.victim, "die-of-sockets", "exec", "sh", "-c",
                       "sleep 9 & kill -9 $!; echo through")
    assert ours == alone == (0, "through\n", "")


def test_a_helper_holds_nothing(site, launch):
    script = "(cd /proc/self && echo fd/*); ls /proc/self/fd; grep -c memfd /proc/self/maps"
    alone, ours = both(site, launch, "sh", "-c", script + "; exit")
    assert ours == alone


def test_the_same_library_serves_a_musl_program(site, launch):
    subprocess.check_call(["musl-gcc", "-g", PLAIN, "-o", site.directory / "musl"])
    alone, ours = both(site, launch, "sh", "-c", "./musl; exit")
    assert ours == alone == (0, "healthy\n", "")


def test_a_musl_program_can_load_it_late(site):
    subprocess.check_call(["musl-gcc", "-g", PLAIN.with_name("matrix.c"), "-o", "musl"],
                          cwd=site.directory)
    outcome = site.finish(site.launch("./musl", "null", "aborts", "n", "later", site.client))
    assert (outcome.signal, outcome.report["signal"]) == (signal.SIGABRT, "SIGSEGV")


def test_a_musl_program_has_its_report(site, launch):
    subprocess.check_call(["musl-gcc", "-g", PLAIN, "-o", site.directory / "musl"])
    outcome = site.settled(launch("sh", "-c", "./musl overflow; exit"))
    assert outcome.status == 128 + signal.SIGSEGV
    assert outcome.report["title"] == "Stack overflow in recurse"


@pytest.mark.parametrize("source, status", [
    ("int main(void) { return 7; }", 7),
    ("#include <stdlib.h>\nint main(void) { int* p = malloc(4); free(p); return *p; }", 9)],
    ids=["clean", "with an error"])
def test_valgrind(site, launch, source, status):
    program = site.directory / "program"
    subprocess.run(["gcc", "-w", "-xc", "-", "-o", program], input=source, text=True, check=True)
    alone, ours = both(site, launch, "valgrind", "-q", "--error-exitcode=9", program)
    assert ours[0] == alone[0] == status
    assert len(ours[2].splitlines()) == len(alone[2].splitlines())


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program(site, compiler, sanitizer):
    program = site.directory / "program"
    subprocess.check_call([compiler, f"-fsanitize={sanitizer}", "-pthread", PLAIN, "-o", program])
    alone, ours = both(site, lambda *command: site.launch(site.epitaph, "run", *command), program)
    if alone[0] != 0:
        pytest.skip(f"the sanitizer does not run on this kernel: {alone[2]}")
    assert ours == alone


def test_libjsig_has_nothing_to_warn_of(site):
    jsig = next(DEBIAN_JDK.home.glob("lib/libjsig.so"))
    outcome = site.finish(site.launch(site.epitaph, "run", site.victim, LD_PRELOAD=jsig))
    assert (outcome.status, outcome.stdout, outcome.stderr) == (0, "", "")


def test_stop_signals_are_left_alone_where_the_handler_learns_the_status(site, launch):
    if not KEEPS_WAIT_STATUSES:
        pytest.skip("this kernel does not keep a wait status for a pidfd")
    process = launch(EDGES, "waits_killably")
    pid = int(status_field(site.ready(process), "PPid"))
    stops = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGTERM]
    assert not int(status_field(pid, "SigCgt"), 16) & sum(1 << number - 1 for number in stops)
    os.kill(pid, signal.SIGTERM)
    assert process.wait(60) == -signal.SIGTERM
    assert site.settled(process).reports == []


def test_a_sidecar_that_does_not_read_harms_nobody(site, root):
    """Descriptors in flight count against the limit of their sender's user."""
    sidecar = site.serve()
    sidecar.send_signal(signal.SIGSTOP)
    process = site.launch("prlimit", "--nofile=1024", *as_user(60001), "env",
                          f"LD_PRELOAD={site.client}", "/usr/bin/python3", "-c",
                          FORKS_AND_PASSES_DESCRIPTORS, EPITAPH_SOCKET=site.socket)
    assert process.wait(200) == 0, process.err.read_text()
