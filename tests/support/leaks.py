"""Runs the programs of tests/crashers/memory in the layouts that users have."""

from support.paths import CRASHERS
from support.sites import as_user

MIB = 1 << 20
LAYOUTS = ["run", "pod", "host"]
# The part that each leak of Leaks.java fills.
PARTS = {"direct": "direct_buffers", "deflater": "malloc", "threads": "thread_stacks",
         "heap": "java_heap", "classes": "metaspace"}


def leaks(site, jdk, *steps, options=()):
    jar = site.directory / "victims/leaks.jar"
    if not jar.exists():
        site.install(CRASHERS / "leaks.jar", "victims")
    return [jdk.java, "-Xshare:auto", "-XX:TieredStopAtLevel=1", *options, "-cp", jar, "Leaks",
            *steps]


def launch_in(layout, site, container, cgroup, command):
    """`run` shares the cgroup. A pod's sidecar has another user, and cannot see the process. A
    host's daemon may trace it."""
    if layout == "run":
        return site.launch(*cgroup.enter, *site.wrapper("run"), *command)
    site.serve(through=[*container, *as_user(60001)] if layout == "pod" else [])
    return site.launch(*cgroup.enter, *site.wrapper("sidecar"), *command)
