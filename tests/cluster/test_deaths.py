"""Each way in which a pod's application ends arrives at the server once, with the right kind."""

import pytest

from cluster.node import apply
from cluster.pods import Pod, ask, until
from support.runs import functions


def kinds(reports):
    return [report["kind"] for report in reports]


def has_frame(report, function):
    return any(function in functions(thread) for thread in report["threads"])


@pytest.mark.parametrize("name, read_only", [("faults", False), ("faults-read-only", True)])
def test_a_jni_fault(cluster, name, read_only):
    pod = Pod(name)
    pod.application["securityContext"]["readOnlyRootFilesystem"] = read_only
    pod.start()
    ask("fault")
    pod.await_start(1)
    assert ("# Can not save log file" in pod.log("shop", "--previous")) == read_only
    assert sorted(pod.execute("shop", "ls", "/run/epitaph").stdout.split()) == [
        "libepitaph.so", "socket"]
    assert "unsent" not in pod.delete()

    [report] = cluster.reports(name)
    assert (report["kind"], report["signal"], report["release"]) == ("signal", "SIGSEGV", "1.0")
    assert functions(report["threads"][0])[:3] == ["Java_Shop_fault", "Shop.fault", "Shop.take"]
    assert report["host_info"]["os"] == "Shop Linux"
    assert "END." in cluster.crashctl("show", report["id"], "--attachment", "hs_err")
    assert len(cluster.crashctl.json("list", f"pod:{name} namespace:default node:node")) == 1


def test_an_out_of_memory_kill(cluster):
    pod = Pod("leaks")
    pod.start()
    ask("leak")
    pod.await_start(1)
    assert pod.last_end()["reason"] == "OOMKilled"
    pod.delete()
    [report] = cluster.reports("leaks")
    assert (report["kind"], report["host_info"]["os"]) == ("oom_killed", "Shop Linux")
    assert report["memory"]["cgroup_limit_bytes"] == 512 << 20


@pytest.mark.parametrize("name, status", [("obeys", 143), ("resists", 137)])
def test_a_liveness_kill_of_a_deadlock(cluster, name, status):
    pod = Pod(name)
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 2}
    pod.application["startupProbe"] = probe | {"failureThreshold": 200}
    pod.application["livenessProbe"] = probe | {"terminationGracePeriodSeconds": 8}
    pod.start()
    until(lambda: pod.status()["started"], "the startup probe")
    if name == "resists":
        ask("stuck")
    ask("deadlock")
    pod.await_start(1)
    assert pod.last_end()["exitCode"] == status
    pod.delete()
    [report] = cluster.reports(name)
    assert report["kind"] == "hang"
    names = {thread["tid"]: thread["name"] for thread in report["threads"]}
    assert [sorted(map(names.get, cycle)) for cycle in report["deadlocks"]] == [
        ["checkout", "restock"]]


@pytest.mark.parametrize("name, hook", [("late", None), ("later", ["sleep", "1.7"])])
def test_a_kill_at_the_end_of_the_grace_period(cluster, name, hook):
    """The kubelet counts a hook's time in whole seconds, so the second kill is later."""
    pod = Pod(name)
    pod.spec["terminationGracePeriodSeconds"] = 8
    pod.application["resources"] = {"limits": {"memory": "3Gi"}}
    if hook:
        pod.application["lifecycle"] = {"preStop": {"exec": {"command": hook}}}
    pod.start()
    ask("gigabyte")
    ask("stuck")
    pod.delete()
    [report] = cluster.reports(name)
    assert report["kind"] == "killed"
    assert report["stop_time"] and has_frame(report, "Shop.drainOrders")


@pytest.mark.parametrize("step, kind", [("fault", "signal"), ("throw", "exit")])
def test_a_crash_loop_at_start(cluster, step, kind):
    pod = Pod(f"loops-{step}")
    pod.spec["volumes"].append({"name": "starts", "emptyDir": {}})
    pod.application["volumeMounts"].append({"name": "starts", "mountPath": "/starts"})
    pod.application["args"] = [step]
    apply(pod.manifest)
    pod.await_start(3)
    pod.delete()
    assert kinds(cluster.reports(pod.name)) == [kind] * 3
    rows = cluster.rows(pod.name)
    assert len({row["group"] for row in rows}) == 1, [row["title"] for row in rows]


def test_a_sidecars_restart(cluster):
    pod = Pod("restarts")
    pod.start()
    library = pod.execute("shop", "stat", "-c", "%i", "/run/epitaph/libepitaph.so").stdout
    pod.kill_sidecar()
    pod.await_start(1, "epitaph", "listening")
    assert pod.execute("shop", "stat", "-c", "%i", "/run/epitaph/libepitaph.so").stdout == library
    assert pod.status()["restartCount"] == 0
    ask("fault")
    pod.await_start(1)
    pod.delete()
    [report] = cluster.reports("restarts")
    assert report["kind"] == "signal" and has_frame(report, "Java_Shop_fault")


@pytest.mark.parametrize("shared", [False, True], ids=["own-pids", "shared-pids"])
def test_commands_that_enter_the_container_are_not_its_service(cluster, shared):
    pod = Pod(f"visited-{int(shared)}")
    pod.spec["shareProcessNamespace"] = shared
    pod.application["command"] = [
        "sh", "-c", "echo open; until rm /dev/shm/end 2>/dev/null; do sleep 0.2; done; exit 7"]
    pod.application["readinessProbe"] = {"exec": {"command": ["sleep", "3"]}, "periodSeconds": 1}
    pod.start()
    assert pod.execute("shop", "sh", "-c", "sleep 1; exit 3").returncode == 3
    assert pod.execute("shop", "sh", "-c", "sleep 1; kill -9 $$").returncode == 137
    pod.execute("shop", "touch", "/dev/shm/end")
    pod.await_start(1)
    until(lambda: cluster.rows(pod.name), "the service's own exit")
    [report] = cluster.reports(pod.name)
    assert (report["kind"], report["exit_code"]) == ("exit", 7)
