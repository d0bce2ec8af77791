"""JVMs with filled heaps, and what jcmd and `epitaph stack --memory` say is in them."""

import re
import subprocess
from contextlib import contextmanager

from support.java_stacks import running
from support.paths import CRASHERS

PRIMITIVES = dict(zip("ZBCSIJFD", "boolean byte char short int long float double".split()))


@contextmanager
def filled(jdk, options, *arguments, cwd=None):
    """Runs Filled.java until it is ready."""
    with running([jdk.java, "-XX:+UnlockExperimentalVMOptions", *options, "-cp",
                  CRASHERS / "heap.jar", "heap.Filled", *map(str, arguments)], cwd=cwd) as jvm:
        assert "ready\n" in jvm.stdout, f"the JVM ended with status {jvm.wait()}"
        yield jvm


def jcmd(jdk, pid, *command):
    return subprocess.check_output(
        [jdk.tool("jcmd"), "-J-XX:TieredStopAtLevel=1", str(pid), *command], text=True, timeout=240)


def source_name(name):
    element = name.lstrip("[")
    dimensions = len(name) - len(element)
    return (PRIMITIVES.get(element, element[1:-1]) if dimensions else name) + "[]" * dimensions


def histogram(jdk, pid, *options):
    """jcmd's {class: (instances, bytes)}, largest first. It collects first, unless given -all."""
    rows = re.findall(
        r"^ *\d+: +(\d+) +(\d+) +(\S+)", jcmd(jdk, pid, "GC.class_histogram", *options), re.M)
    assert rows
    classes = {}
    for instances, size, name in rows:
        if "jdk.internal.vm.Filler" not in name:
            classes.setdefault(source_name(name), (int(instances), int(size)))
    return classes


def classes_of(report):
    return {each["name"]: (each["instances"], each["bytes"])
            for each in reversed(report["memory"].get("classes", []))}


def errors(report, expected, count=5):
    """{class: (error of instances, error of bytes)} for the largest, as shares of the truth."""
    found = classes_of(report)
    return {
        name: tuple(abs(ours / true - 1) for ours, true in zip(found.get(name, (0, 0)), truth))
        for name, truth in list(expected.items())[:count]}
