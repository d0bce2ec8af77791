"""How many requests a healthy Tomcat answers, with and without a sidecar watching it."""

import contextlib
import subprocess
import time

from bench import crashes
from support.jdks import DEBIAN_JDK
from support.paths import CLIENT
from support.real_programs import TOMCAT_JARS, TOMCAT_SOURCE

# Long enough for the first checks of its locks, which are the closest together.
SECONDS = 10


def microseconds_a_request(bench, classes, watched):
    directory = bench.directory()
    with contextlib.ExitStack() as stack:
        variables = {}
        if watched:
            variables = {**stack.enter_context(crashes.sidecar(directory))[1], "LD_PRELOAD": CLIENT}
        process = stack.enter_context(subprocess.Popen(
            [DEBIAN_JDK.java, "-Xmx256m", "-cp", f"{classes}:{TOMCAT_JARS}", "Served", directory],
            env=crashes.clean_environment(**variables), text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        assert process.stdout.readline() == "ready\n"
        time.sleep(SECONDS)
        right, wrong = map(int, process.communicate()[0].split())
    assert wrong == 0 and not list(directory.glob("spool/*.report"))
    return SECONDS * 1e6 / right


def run(bench):
    classes = bench.directory()
    subprocess.run([DEBIAN_JDK.tool("javac"), "-cp", TOMCAT_JARS, "-d", classes, TOMCAT_SOURCE],
                   check=True)
    times = bench.interleaved({
        way: lambda way=way: microseconds_a_request(bench, classes, way == "watched")
        for way in ["alone", "watched", "again"]})
    noise = max(times["again"] / times["alone"], times["alone"] / times["again"])
    bench.compare("Tomcat, a request: alone again", times["again"], "alone", times["alone"],
                  unit="µs")
    bench.compare("Tomcat, a request: watched", times["watched"], "alone", times["alone"],
                  at_most=round(max(1.01, noise), 3), unit="µs")
