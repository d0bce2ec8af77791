"""Takes snapshots of javac and Tomcat at work, and checks that they finish correctly."""

import json
import subprocess
import zipfile
from collections import Counter

from support.cores import run_stack
from support.java_stacks import is_java, is_whole, running
from support.jdks import DEBIAN_JDK
from support.paths import ROOT

TOMCAT_JARS = "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar"
TOMCAT_SOURCE = ROOT / "tests/crashers/java_stacks/tomcat/Served.java"


def count_threads(report, counts):
    for thread in report["threads"]:
        if "vm_state" not in thread:
            continue
        counts["threads"] += 1
        counts["in Java code"] += thread["vm_state"] == "in_java"
        counts["whole"] += is_whole(thread)
        counts["with Java frames"] += any(map(is_java, thread["frames"]))
    counts["snapshots"] += 1


def sample(process, snapshots, counts):
    """Takes snapshots until `counts` has that many, or the process ends."""
    while counts["snapshots"] < snapshots:
        result = run_stack(process.pid, "--json")
        if result.returncode != 0:
            process.wait(60)  # only a process that is ending may refuse
            return
        count_threads(json.loads(result.stdout), counts)


def javac(jdk, snapshots, directory, packages):
    """Compiles packages of JDK 17's own source with the javac of `jdk`, as often as it takes."""
    with zipfile.ZipFile(DEBIAN_JDK.home / "lib/src.zip") as archive:
        names = [
            name
            for name in archive.namelist()
            if name.startswith(packages) and name.endswith(".java")
        ]
        archive.extractall(directory, names)
    (directory / "files").write_text("\n".join(names))
    module = names[0].split("/")[0]
    command = [
        jdk.tool("javac"),
        "-nowarn",
        "-Xlint:none",
        "-XDsuppressNotes",
        "-XDignore.symbol.file",
        "--system",
        DEBIAN_JDK.home,
        "--patch-module",
        f"{module}={module}",
        "@files",
        "-d",
    ]

    def classes(name):
        root = directory / name
        return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.class")}

    subprocess.run([*command, "undisturbed"], cwd=directory, check=True)
    expected = classes("undisturbed")
    assert len(expected) >= len(names) / 2
    counts = Counter()
    while counts["snapshots"] < snapshots:
        output = f"after-{counts['snapshots']}"
        with running([*command, output], cwd=directory) as compiler:
            sample(compiler, snapshots, counts)
            assert compiler.wait() == 0
        assert classes(output) == expected
    return counts


def tomcat(jdk, snapshots, directory):
    command = [jdk.java, "-Xmx256m", "-XX:+UseG1GC", "-cp", TOMCAT_JARS, TOMCAT_SOURCE, directory]
    counts = Counter()
    with running(command, stderr=subprocess.DEVNULL) as server:
        assert server.stdout.readline() == "ready\n"
        sample(server, snapshots, counts)
        right, wrong = map(int, server.communicate()[0].split())
        assert server.returncode == 0
    assert right > 0 and wrong == 0
    return counts
