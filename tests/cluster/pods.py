"""The documented pod, with a name of its own for each test."""

import contextlib
import subprocess
import time
import urllib.request

import yaml

from cluster.node import apply, get, kubectl
from support.paths import ROOT
from support.waiting import wait_for


def until(probe, what):
    """Each look starts a program, so this looks less often than wait_for."""
    return wait_for(lambda: probe() or time.sleep(0.5), what, 240)


def documented_pod():
    return yaml.safe_load((ROOT / "deploy/kubernetes/pod.yaml").read_text())


def ask(step):
    """Has the Shop take a step, which it may not survive."""
    with contextlib.suppress(ConnectionError):
        urllib.request.urlopen(f"http://127.0.0.1:8080/{step}", timeout=240)


class Pod:
    def __init__(self, name):
        self.name = name
        self.manifest = documented_pod()
        metadata, self.spec = self.manifest["metadata"], self.manifest["spec"]
        metadata["name"] = metadata["labels"]["app.kubernetes.io/name"] = name
        [self.sidecar], [self.application] = self.spec["initContainers"], self.spec["containers"]

    def start(self):
        apply(self.manifest)
        self.await_start(0)

    def status(self, container="shop"):
        status = get("pod", self.name)["status"]
        every = status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
        return next((each for each in every if each["name"] == container), {})

    def log(self, container="shop", *flags):
        return subprocess.run(["kubectl", "logs", self.name, "-c", container, *flags],
                              capture_output=True, text=True).stdout

    def await_start(self, restarts, container="shop", words="open\n"):
        def has_started():
            status = self.status(container)
            return (status.get("restartCount") == restarts and "running" in status["state"]
                    and words in self.log(container))
        until(has_started, f"start {restarts + 1} of {container} in {self.name}")

    def last_end(self):
        """As the kubelet saw it."""
        return self.status()["lastState"]["terminated"]

    def execute(self, container, *command):
        return subprocess.run(["kubectl", "exec", self.name, "-c", container, "--", *command],
                              capture_output=True, text=True)

    def kill_sidecar(self):
        identity = self.status("epitaph")["containerID"].removeprefix("containerd://")
        subprocess.run(["ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", identity], check=True)

    def delete(self):
        """Returns once the sidecar has ended, so no report can come later. Gives its whole log."""
        with subprocess.Popen(["kubectl", "logs", "-f", self.name, "-c", "epitaph"],
                              stdout=subprocess.PIPE, text=True) as log:
            first = log.stdout.readline()
            kubectl("delete", "pod", self.name)
            text = first + log.stdout.read()
        print(text)
        return text
