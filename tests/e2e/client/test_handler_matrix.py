"""Whatever a program's own handler is like, the program sees and ends as it does alone, and there
is one report, of the first fault. EPITAPH_TEST_SEED draws other combinations."""

import itertools
import json
import os
import random
import resource
import subprocess

import pytest

from support.paths import CLIENT, CRASHCTL, CRASHERS

TITLES = {"null": "SIGSEGV in dereference_null", "overflow": "Stack overflow in recurse",
          "divide": "SIGFPE in divide", "abort": "SIGABRT in give_in"}
BEHAVIOURS = [
    "returns", "exits", "exits_at_once", "execs", "aborts", "faults", "kills_itself", "restores",
    "raises", "raises_resets", "resets", "resets_raises", "resets_unblocks_raises", "resets_kills",
    "resets_tgkills", "jumps", "resets_jumps", "runs_a_tool", "chains"]
# SA_ONSTACK, SA_NODEFER, SA_RESETHAND: each combination is tried.
FLAGS = ["".join(some) for size in range(4) for some in itertools.combinations("onr", size)]
# These are drawn: a full sa_mask, an own alternate stack, a thread, a jump that restores the mask,
# a handler underneath, and all signals blocked.
CHANCES = {"m": 0.3, "a": 0.5, "t": 0.5, "j": 0.5, "2": 0.25, "b": 0.1}
# The client is preloaded, or loaded after the handler is set, or before.
ORDERS = ["preloaded", "earlier", "later"]


def small_stack_and_no_core():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_STACK, (4 << 20, 4 << 20))


def play(words, env, directory):
    with subprocess.Popen([CRASHERS / "client_matrix", *words], env=env, cwd=directory, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          preexec_fn=small_stack_and_no_core) as process:
        try:
            return process.pid, (process.communicate(timeout=60)[0], process.returncode)
        finally:
            process.kill()


@pytest.mark.parametrize("fault", TITLES)
def test_the_matrix(runs, sidecar, fault):
    runs.env["EPITAPH_LOOP_LIMIT"] = "1000"
    sidecar.start()
    chance = random.Random(f"{fault}{os.environ.get('EPITAPH_TEST_SEED', '')}")
    expected, differences = {}, []
    for behaviour, flags in itertools.product(BEHAVIOURS, FLAGS):
        flags += "".join(flag for flag, odds in CHANCES.items() if chance.random() < odds)
        words = [fault, behaviour, flags, chance.choice(ORDERS)]
        _, alone = play(words, runs.env, runs.directory)
        env = {**runs.env, **sidecar.env}
        if words[-1] == "preloaded":
            pid, ours = play(words, {**env, "LD_PRELOAD": str(CLIENT)}, runs.directory)
        else:
            pid, ours = play([*words, CLIENT], env, runs.directory)
        if ours != alone:
            differences.append((words, alone, ours))
        title = "SIGSEGV in second_bug" if "recovered" in alone[0] else TITLES[fault]
        expected[pid] = (" ".join(words), [title])
    assert differences == []

    sidecar.stop()
    rows = json.loads(subprocess.check_output([CRASHCTL, "list", "--json", "--limit", "1000"],
                                              env=runs.env))
    assert {row["pid"] for row in rows} <= set(expected)
    titles = {words: [row["title"] for row in rows if row["pid"] == pid]
              for pid, (words, _) in expected.items()}
    assert titles == dict(expected.values())
