"""The manual's examples, built by the manual's commands."""

import subprocess

import pytest

from support.jdks import DEBIAN_JDK
from support.paths import BUILD, ROOT
from support.runs import java, show

EXAMPLES = ROOT / "docs/examples"


@pytest.mark.parametrize("page, example", [
    ("native-programs.md", "ledger.c"), ("native-programs.md", "flush.cc"),
    ("jvm.md", "Checkout.java")])
def test_the_page_shows_the_example_as_it_is(page, example):
    assert (EXAMPLES / example).read_text() in (ROOT / "docs" / page).read_text()


def run_native(runs, compiler, standard, example):
    program = runs.directory / "example"
    subprocess.check_call([
        compiler, standard, "-g", "-Wall", "-Wextra", "-Werror", EXAMPLES / example,
        f"-I{ROOT}/client/include", f"-L{BUILD}/lib", "-lepitaph", f"-Wl,-rpath,{BUILD}/lib",
        "-o", program])
    return show(runs.run([program], "linked").report["path"])


def test_c(runs):
    text = run_native(runs, "gcc", "-std=c99", "ledger.c")
    assert all(words in text for words in ["SIGABRT", "acme", "opened the ledger", "balance: -3"])


def test_cxx(runs):
    text = run_native(runs, "g++", "-std=c++17", "flush.cc")
    assert all(words in text for words in ["SIGSEGV", "store-buffer", "<- 1", "0x10 <- 2", "phase"])


def test_java(runs):
    jar = BUILD / "lib/epitaph.jar"
    subprocess.check_call([DEBIAN_JDK.tool("javac"), "-J-XX:TieredStopAtLevel=1", "-cp", jar, "-d",
                           runs.directory, EXAMPLES / "Checkout.java"])
    text = show(runs.run(java(DEBIAN_JDK, "-cp", f"{jar}:.", "Checkout"), "agent").report["path"])
    assert all(words in text for words in ["checkout is slow", "acme", "cart loaded", "1042",
                                           "ca fe f0 0d"])
