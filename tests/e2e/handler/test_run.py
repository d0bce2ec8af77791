"""To whoever starts it, `epitaph run` looks like its command."""

import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.paths import CRASHCTL
from support.runs import Runs
from support.sites import assert_whole, status_field
from support.waiting import wait_for

DESCRIBE = """
import json, os, resource, signal, sys
status = [line for line in open("/proc/self/status")
          if line.startswith(("SigBlk", "SigIgn", "Umask"))]
print(json.dumps([sys.argv[1:], sys.stdin.read(), status, os.getpgrp(), os.getsid(0),
                  resource.getrlimit(resource.RLIMIT_NOFILE), os.environ.get("EPITAPH_TOKEN")]))
print("to stderr", file=sys.stderr)
"""
COUNT = """
import os, signal, sys
counted, last = map(int, sys.argv[1:])
signal.pthread_sigmask(signal.SIG_BLOCK, [counted, last])
print("ready", os.getpid(), flush=True)
count = 0
while signal.sigwait([counted, last]) == counted:
    count += 1
print("counted", count)
"""


def witness_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [pid for pid in children if status_field(pid, "Name") == "signal-witness"]


def test_report_is_on_disk_when_it_returns(site):
    process = site.under_run("threads", 3, "crash")
    assert process.wait(60) == -signal.SIGSEGV
    assert not site.handlers()
    [report] = site.reports()
    assert_whole(report, 3)
    assert report["service"] == "handler_victim"
    assert report["path"].name == f"{report['id']}.report"
    assert report["path"].stat().st_mode & 0o777 == 0o600
    assert site.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("code", [0, 1, 137, 139])
def test_an_exit_is_not_taken_for_a_signal(site, code):
    outcome = site.finish(site.under_run("exit", code))
    assert (outcome.status, outcome.stderr) == (code, "")
    assert [report["kind"] for report in outcome.reports] == ["exit"] * (code != 0)


def test_a_program_with_address_sanitizer_runs(tmp_path):
    program = tmp_path / "sanitized"
    subprocess.run(["gcc", "-fsanitize=address", "-xc", "-", "-o", program], check=True,
                   input=b"int main(void) { return 7; }")
    outcome = Runs(tmp_path / "run").run([program])
    assert (outcome.status, outcome.stderr, outcome.report["exit_code"]) == (7, "", 7)


def test_command_inherits_what_it_would_have(site):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.umask(0o027)

    command = [sys.executable, "-c", DESCRIBE, "--help", "[a,b]", "", "--", "--dir", "x y"]
    plain, wrapped = (
        subprocess.run([*wrapper, *command], env=site.env, input="in", capture_output=True,
                       text=True, preexec_fn=unusual, timeout=60)
        for wrapper in ([], [site.epitaph, "run", "--service", "s", "--token=secret"]))
    assert json.loads(wrapped.stdout) == json.loads(plain.stdout)
    assert (wrapped.returncode, wrapped.stderr) == (0, "to stderr\n")


def test_output_ends_when_the_command_closes_it(site):
    with subprocess.Popen([site.epitaph, "run", "sh", "-c", "exec >&-; read line"], env=site.env,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""
        assert process.poll() is None


def test_works_with_its_streams_closed(site):
    script = 'exec "$0" run "$1" threads 1 crash <&- >&- 2>&-'
    outcome = site.finish(site.launch("sh", "-c", script, site.epitaph, site.victim))
    assert_whole(outcome.report, 1)


@pytest.mark.parametrize("command, status, words", [
    (["no-such-program"], 127, "cannot run no-such-program: No such file"),
    (["/etc/passwd"], 126, "cannot run /etc/passwd: Permission denied"),
    ([], 2, "name the command"),
    (["--sevrice", "x", "true"], 2, "--sevrice"),
    (["--spool-mb", "lots", "true"], 0, 'EPITAPH_SPOOL_MB is "lots"'),
])
def test_mistakes_are_named(site, command, status, words):
    outcome = site.finish(site.launch(site.epitaph, "run", *command))
    assert outcome.status == status
    assert words in outcome.stderr


def test_flags_come_before_variables(site):
    process = site.launch(site.epitaph, "run", "--service", "flag", "--release=7", "--",
                          site.victim, "crash", EPITAPH_SERVICE="variable")
    report = site.finish(process).report
    assert (report["service"], report["release"]) == ("flag", "7")


def test_installed_under_a_path_with_spaces(site):
    site.install(site.client, "my tools")
    moved = site.install(site.epitaph, "my tools")
    assert_whole(site.finish(site.launch(moved, "run", site.victim, "crash")).report, 0)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1,
                                    signal.SIGTERM, signal.SIGWINCH, signal.SIGRTMIN + 3])
def test_signals_are_forwarded(site, number):
    process = site.under_run("catch", int(number), "wait")
    site.ready(process)
    process.send_signal(number)
    assert int(site.said(process, "got")) == number
    assert site.finish(process).status == 0


@pytest.mark.parametrize("wrapper", [[], ["setsid"]], ids=["in the group", "outside it"])
def test_a_signal_to_the_group_arrives_once(site, wrapper):
    """Real-time signals are queued one by one, and the lower number is delivered first."""
    counted, last = signal.SIGRTMIN + 3, signal.SIGRTMIN + 4
    process = site.launch("setsid", site.epitaph, "run", *wrapper, sys.executable, "-c", COUNT,
                          counted, last)
    site.ready(process)
    wait_for(lambda: witness_of(process), "the witness")
    for kill in (os.killpg, os.kill, os.killpg, os.killpg, os.kill):
        kill(process.pid, counted)
    os.kill(process.pid, last)
    assert site.said(process, "counted") == "5"
    assert site.finish(process).status == 0


def test_a_signal_to_every_process_of_its_name_reaches_the_command(site):
    """As by `kill $(pidof epitaph)`, which knows them by their executable too."""
    process = site.under_run("catch", int(signal.SIGTERM), "wait")
    site.ready(process)
    wait_for(lambda: witness_of(process) and site.handlers("epitaph-worker"), "its children")
    assert not set(witness_of(process)) & set(
        subprocess.check_output(["pidof", "epitaph"], text=True).split())
    for pid in sorted(site.handlers(), reverse=True):
        os.kill(pid, signal.SIGTERM)
    assert int(site.said(process, "got")) == signal.SIGTERM


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_files_nothing(site, number):
    process = site.launch("env", "--default-signal", site.epitaph, "run", site.victim, "wait")
    site.ready(process)
    process.send_signal(number)
    process.wait(60)
    outcome = site.finish(process)
    assert (outcome.signal, outcome.reports) == (number, [])


def test_killing_it_kills_the_command(site):
    process = site.under_run("wait")
    site.ready(process)
    process.kill()
    wait_for(lambda: not site.processes(), "the command and the worker to end")


class Terminal:
    def __init__(self, site):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            shell = ["env", "--default-signal", "bash", "--norc", "--noediting", "-i"]
            os.execvpe("env", shell, {**site.env, "PS1": "prompt$ ", "HISTFILE": ""})
        self.seen = ""
        self.expect("prompt$")

    def expect(self, text):
        """Returns what came before it."""
        while text not in self.seen:
            assert select.select([self.fd], [], [], 60)[0], f"no {text!r} in {self.seen!r}"
            self.seen += os.read(self.fd, 4096).decode()
        before, self.seen = self.seen.split(text, 1)
        return before

    def type(self, keys):
        os.write(self.fd, keys.encode())


def test_job_control_on_a_terminal(site):
    terminal = Terminal(site)
    try:
        terminal.type(f"{site.epitaph} run {site.victim} catch 2 wait crash\n")
        terminal.expect("ready ")
        pid = int(terminal.expect("\n"))
        terminal.type("\x03")
        terminal.expect("got 02")
        terminal.type("\x1a")
        assert "got 02" not in terminal.expect("Stopped")
        assert status_field(pid, "State").startswith("T")
        terminal.type("fg\n")
        wait_for(lambda: not status_field(pid, "State").startswith("T"), "the job to go on")
        terminal.type("\n")
        shown = terminal.expect("Segmentation fault")
    finally:
        os.close(terminal.fd)
        os.waitpid(terminal.pid, 0)
    [report] = site.reports()
    assert report["id"] in shown


@pytest.mark.parametrize("own_proc", [True, False])
def test_as_init_it_reports_and_exits_with_the_signals_number(site, container, own_proc):
    wrapper = container if own_proc else container[:-1]
    outcome = site.finish(site.launch(*wrapper, site.epitaph, "run", site.victim,
                                      "threads", 2, "crash"))
    assert outcome.status == 128 + signal.SIGSEGV
    assert_whole(outcome.report, 2)
    assert outcome.report["pid"] == 2


def test_as_init_it_reaps_orphans_and_can_be_stopped(site, container):
    script = ('orphan=$(sh -c "sleep 0.05 >/dev/null & echo \\$!");'
              'while [ -e /proc/$orphan ]; do sleep 0.05; done; exec "$0" wait')
    process = site.launch(*container, site.epitaph, "run", "sh", "-c", script, site.victim)
    site.ready(process)
    os.kill(site.daemon(), signal.SIGTERM)
    process.wait(60)
    outcome = site.finish(process)
    assert (outcome.status, outcome.reports) == (128 + signal.SIGTERM, [])


def test_needs_no_library_but_libc(site):
    if b"__asan_init" in site.epitaph.read_bytes() or not shutil.which("ldd"):
        pytest.skip("a sanitized build links dynamically")
    listing = subprocess.check_output(["ldd", site.epitaph], text=True)
    assert {line.split()[0] for line in listing.splitlines() if "=>" in line} <= {
        "libc.so.6", "libm.so.6"}


def test_names_that_are_not_utf8_arrive_escaped(tmp_path):
    """The kernel cuts a thread's name at 15 bytes, here in the middle of a letter."""
    source = """import ctypes, os
ctypes.CDLL(None).prctl(15, "\\x1b[2Jabcd\\u00e9\\u00e9\\u00e9\\u00e9".encode())
os.abort()"""
    runs = Runs(tmp_path)
    outcome = runs.run([sys.executable, "-c", source, os.fsdecode(b"/caf\xe9")])
    assert outcome.crashed["name"] == "\x1b[2Jabcd\u00e9\u00e9\u00e9\\xc3"
    assert outcome.report["process"]["arguments"][-1] == "/caf\\xe9"
    text = subprocess.check_output([CRASHCTL, "show", "--last"], env=runs.env, encoding="utf-8")
    assert "abcd\u00e9\u00e9\u00e9\\xc3" in text and "\x1b" not in text
