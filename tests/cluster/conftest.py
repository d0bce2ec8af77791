import contextlib
import json
import re
import subprocess

import pytest

from cluster import manual
from cluster.node import start_node
from support.server import Crashctl


class Cluster:
    """A node with the chart installed, and the directory in which the manual was followed."""

    def __init__(self, directory):
        self.directory = directory
        start_node(directory)
        self.follow("The server in Kubernetes", 0)
        self.follow("The sidecar in a pod", 0)
        self.crashctl = Crashctl(
            EPITAPH_SERVER="epitaph.monitoring.svc:7450", EPITAPH_TLS_CA=directory / "server.pem",
            EPITAPH_TOKEN=re.search("admin (.*)", (directory / "tokens").read_text())[1])

    def follow(self, heading, number):
        return manual.follow(manual.blocks(heading)[number], self.directory)

    def rows(self, service):
        return self.crashctl.json("list", f"service:{service}")

    def reports(self, service):
        """Oldest first."""
        return [json.loads(self.crashctl("show", row["id"], "--json"))
                for row in reversed(self.rows(service))]


@pytest.fixture(scope="session")
def running_cluster(tmp_path_factory):
    return Cluster(tmp_path_factory.mktemp("node"))


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    # For the output of a test that has failed.
    for command in ("describe pods", "logs --all-containers --prefix --tail=60 -l !none",
                    "delete deployments,jobs,cronjobs,pods --all --now"):
        with contextlib.suppress(subprocess.TimeoutExpired):
            subprocess.run(["kubectl", *command.split()], timeout=120)
