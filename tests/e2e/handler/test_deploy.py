"""The files in deploy/, without systemd running or a cluster. tests/cluster has both."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
import yaml

from support.jdks import DEBIAN_JDK
from support.paths import BUILD, CRASHERS, ROOT, SERVER
from support.runs import functions, java
from support.server import Server
from support.sites import as_user, assert_whole
from support.waiting import wait_for

UNITS = ROOT / "deploy/systemd"
CHART = ROOT / "deploy/helm/epitaph"


def test_systemd_accepts_the_units(tmp_path):
    for unit in UNITS.iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/usr/bin/", f"{BUILD}/bin/"))
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()],
                          capture_output=True, text=True)
    assert done.returncode == 0 and "epitaph" not in done.stdout + done.stderr, done


def test_the_host_daemons_capabilities_are_enough(site, root):
    unit = (UNITS / "epitaph.service").read_text()
    names = re.search("^CapabilityBoundingSet=(.*)", unit, re.M)[1]
    bounds = ",".join(["-all", *(f"+{name[4:].lower()}" for name in names.split())])
    site.serve(through=["setpriv", f"--bounding-set={bounds}", "--no-new-privs"])
    process = site.with_sidecar("threads", 2, "wait", "crash", through=as_user(60002))
    site.ready(process)
    site.victim.unlink()
    assert_whole(site.finish(process, reports=1).report, 2)


def as_container(site, container, spec, command, **overrides):
    """Starts a pod's container with its own pids and mounts, its uid and a read-only root."""
    steps = []
    for mount in spec["volumeMounts"]:
        if mount["name"] == "epitaph-secret":
            continue
        volume = site.directory / "volumes" / mount["name"]
        volume.mkdir(parents=True, exist_ok=True)
        for directory, mode in ((volume.parent, 0o755), (volume, 0o777)):
            directory.chmod(mode)
        path = mount["mountPath"]
        steps += [f"mount -t tmpfs -o mode=755 none {os.path.dirname(path)}", f"mkdir {path}",
                  f"mount --bind {volume} {path}"]
    context = spec["securityContext"]
    assert context["capabilities"] == {"drop": ["ALL"]}
    steps += ["mount -o remount,bind,ro /", "cd /", 'exec "$@"']
    env = {entry["name"]: entry.get("value", "") for entry in spec["env"]}
    env |= {"PATH": f"{site.epitaph.parent}:/usr/bin:/bin", **overrides}
    return site.launch(*container, "sh", "-c", " && ".join(steps), "sh",
                       *as_user(context["runAsUser"]), "--bounding-set=-all", "--no-new-privs",
                       "env", *(f"{name}={value}" for name, value in env.items()), *command)


def test_the_pod(site, container, tmp_path):
    pod = yaml.safe_load((ROOT / "deploy/kubernetes/pod.yaml").read_text())["spec"]
    [sidecar], [application] = pod["initContainers"], pod["containers"]
    jar, library = (site.install(CRASHERS / name, "victims")
                    for name in ("handler.jar", "libhandler_jni.so"))
    with Server(tmp_path) as server:
        command = [word.replace("/usr/lib/libepitaph.so", shlex.quote(str(site.client)))
                   for word in sidecar["command"]]
        handler = as_container(site, container, sidecar, command, EPITAPH_SERVER=server.address,
                               EPITAPH_TOKEN_FILE="", EPITAPH_TLS_CA="", APP_LABEL="shop")
        wait_for(lambda: "listening" in handler.err.read_text() or handler.poll(), "the sidecar")
        assert handler.poll() is None, handler.err.read_text()
        # No compiler thread comes or goes, so every thread has a stack to show.
        jvm = as_container(site, container, application, java(
            DEBIAN_JDK, "-XX:-UseDynamicNumberOfCompilerThreads",
            "-Djava.io.tmpdir=/run/epitaph", "-cp", jar, "Extracts", library))
        jvm.stdin.close()
        jvm.wait(120)
        # As when the pod is deleted at once: the sidecar is PID 1, and its spool goes with it.
        site.stop_sidecar()
        assert len(server.crashctl.json("list")) == 1, jvm.err.read_text()
        report = server.crashctl.json("show", "--last")
    stack = functions(report["threads"][0])
    assert stack[1:4] == ["Java_Extracts_crash", "Extracts.crash", "Extracts.main"]
    assert report["service"] == "shop"
    assert all(thread["frames"] for thread in report["threads"])
    assert [attachment["name"] for attachment in report["attachments"]] == ["hs_err"]


def helm(*words, **values):
    if not shutil.which("helm"):
        pytest.skip("helm is not on PATH; conda-forge has it as kubernetes-helm")
    settings = [f"--set={name}={value}" for name, value in values.items()]
    return subprocess.run(["helm", *words, CHART, *settings], capture_output=True, text=True)


@pytest.mark.parametrize("values, kind", [
    ({"tlsSecret": "tls"}, "StatefulSet"),
    ({"behindTlsProxy": "true", "postgresSecret": "db", "replicas": 3}, "Deployment")])
def test_the_chart_renders_flags_that_the_server_has(values, kind):
    linted = helm("lint", "--strict", tokensSecret="tokens", **values)
    assert linted.returncode == 0, linted.stdout
    objects = yaml.safe_load_all(helm("template", tokensSecret="tokens", **values).stdout)
    by_kind = {each["kind"]: each for each in objects}
    assert set(by_kind) == {"Service", kind}
    pod = by_kind[kind]["spec"]["template"]
    assert pod["metadata"]["labels"] == by_kind["Service"]["spec"]["selector"]
    known = re.findall(r"--[a-z-]+", subprocess.check_output([SERVER, "--help"], text=True))
    assert {word.split("=")[0] for word in pod["spec"]["containers"][0]["args"]} <= set(known)


@pytest.mark.parametrize("values, words", [
    ({"tlsSecret": "tls"}, "set tokensSecret"), ({"tokensSecret": "tokens"}, "set tlsSecret"),
    ({"tokensSecret": "tokens", "tlsSecret": "tls", "replicas": 2}, "needs postgresSecret")])
def test_the_chart_refuses_unsafe_values(values, words):
    assert words in helm("template", **values).stderr
