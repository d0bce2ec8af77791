"""Runs the programs of tests/crashers/hangs in the layouts that users have."""

import os
import signal
import subprocess

from support.paths import CRASHERS
from support.runs import java
from support.sites import as_user

LAYOUTS = ["run", "pod", "host"]


def installed(site, name):
    path = site.directory / "victims" / name
    return path if path.exists() else site.install(CRASHERS / name, "victims")


def java_program(site, jdk, *words, options=()):
    return java(jdk, *options, "-cp", installed(site, "hangs.jar"), *words)


def native_program(site, *steps):
    return [installed(site, "hangs_native"), *steps]


def start_in(layout, site, container, command, **env):
    """A pod's sidecar has another user, and cannot see the process. A host's daemon may trace."""
    if layout == "run":
        return site.launch(*site.wrapper("run"), *command, **env)
    if not site.socket.exists():
        site.serve(through=[*container, *as_user(60001)] if layout == "pod" else [])
    return site.launch(*site.wrapper("sidecar"), *command, **env)


def kill_program(site, process, layout):
    """`epitaph run` lives on, as it does when it is not PID 1."""
    if layout != "run":
        return process.kill()
    os.kill(int(subprocess.check_output(["pgrep", "-P", str(process.pid), "java"])), signal.SIGKILL)


def snapshot(site, *words, through=()):
    return subprocess.run([*through, site.epitaph, "snapshot", "--socket", site.socket, *words],
                          capture_output=True, text=True, env=site.env)
