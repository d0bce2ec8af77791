"""Adding Epitaph to a cluster harms nothing there."""

import json
import re
import shutil
import socket
import ssl
import subprocess
import urllib.request

import pytest
import yaml

from cluster import images, manual
from cluster.node import apply, get, kubectl
from cluster.pods import Pod, ask, documented_pod, until
from support.paths import ROOT
from support.runs import functions


def test_the_way_to_a_first_report(cluster):
    forward, settings, fleet, snapshot, crash, read = manual.blocks("A first report")

    def follow(block):
        return manual.follow(settings + block, cluster.directory)

    cluster.follow("The sidecar in a pod", 1)
    pod = Pod("shop")
    pod.await_start(0)
    assert get("pod", "shop")["status"]["qosClass"] == "Guaranteed"
    with subprocess.Popen(forward.split(), stdout=subprocess.PIPE, text=True) as forwarding:
        try:
            assert forwarding.stdout.readline().startswith("Forwarding")
            until(lambda: re.search(r"watching +shop +1\.0 .* default +shop +node", follow(fleet)),
                  "the pod to be listed")
            follow(snapshot)
            follow(crash)
            pod.await_start(1)
            pod.delete()
            text = follow(read)
            context = ssl.create_default_context(cafile=cluster.directory / "server.pem")
            assert urllib.request.urlopen("https://localhost:17451", context=context).status == 200
        finally:
            forwarding.kill()
    first, second = cluster.reports("shop")
    assert (first["kind"], second["signal"]) == ("snapshot", "SIGSEGV")
    assert any("java.util.TimerThread.run" in functions(thread) for thread in first["threads"])
    assert first["id"][:8] in text and second["id"] in text


def test_the_pod_and_the_chart_meet_the_restricted_level(cluster):
    flags = ["-n", "restricted", "--dry-run=server"]
    pod = documented_pod()
    apply(pod, flags=flags)
    server = get("-n", "monitoring", "statefulset", "epitaph")["spec"]["template"]["spec"]
    server["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
    apply(pod | {"spec": server}, flags=flags)
    del pod["spec"]["initContainers"][0]["securityContext"]["seccompProfile"]
    with pytest.raises(subprocess.CalledProcessError):
        apply(pod, flags=flags)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_the_chart_answers_on_each_port(cluster, host):
    context = ssl.create_default_context(cafile=cluster.directory / "server.pem")
    context.check_hostname = False
    socket.create_connection((host.strip("[]"), 7450)).close()
    assert b"<html" in urllib.request.urlopen(f"https://{host}:7451/", context=context).read()
    assert b"epitaph_" in urllib.request.urlopen(f"http://{host}:7452/metrics").read()


def test_the_component_covers_a_deployment_and_a_rollout_files_nothing(cluster):
    labels = {"app": "adopted"}
    container = {"name": "shop", "image": images.SHOP}
    (cluster.directory / "app").mkdir()
    (cluster.directory / "app/workloads.yaml").write_text(yaml.safe_dump_all([
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "adopted"},
         "spec": {"selector": {"matchLabels": labels}, "strategy": {"type": "Recreate"},
                  "template": {"metadata": {"labels": labels},
                               "spec": {"containers": [container]}}}},
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "adopted"},
         "spec": {"template": {"metadata": {"labels": labels}, "spec": {
             "restartPolicy": "Never", "containers": [container | {"command": ["true"]}]}}}}]))

    def running():
        kubectl("rollout", "status", "deployment/adopted")
        [pod] = get("pods", "-l", "pod-template-hash")["items"]
        pod = Pod(pod["metadata"]["name"])
        pod.await_start(0)
        return pod

    cluster.follow("The sidecar in existing workloads", 0)
    kubectl("wait", "--for=condition=Complete", "--timeout=240s", "job/adopted")
    first = running()
    kubectl("set", "env", "deployment/adopted", "EPITAPH_RELEASE=2.0", "-c", "shop")
    second = running()
    assert second.name != first.name and cluster.rows("adopted") == []

    ask("fault")
    second.await_start(1)
    kubectl("delete", "deployment", "adopted", "--cascade=foreground")
    [report] = cluster.reports("adopted")
    assert (report["kind"], report["release"]) == ("signal", "2.0")


def test_the_application_starts_when_the_volume_is_noexec(cluster, tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "noexec", "none", tmp_path], check=True)
    pod = Pod("noexec")
    pod.spec["volumes"][0] = {"name": "epitaph", "hostPath": {"path": str(tmp_path)}}
    # runc drops noexec when it makes a mount read-only.
    pod.application["volumeMounts"][0]["readOnly"] = False
    pod.start()
    assert "cannot be preloaded" in pod.log()


def test_a_program_with_musl_starts_and_is_covered(cluster):
    pod = Pod("musl")
    pod.spec["restartPolicy"] = "Never"
    pod.application["command"] = ["/shop/till"]
    apply(pod.manifest)
    end = until(lambda: pod.status().get("state", {}).get("terminated"), "the program's end")
    assert (end["exitCode"], pod.log()) == (139, "open\n")
    until(lambda: cluster.rows("musl"), "the report")
    [report] = cluster.reports("musl")
    assert (report["signal"], functions(report["threads"][0])[0]) == ("SIGSEGV", "main")


def test_reports_wait_for_a_missing_secret(cluster):
    pod = Pod("early")
    pod.spec["volumes"][2]["secret"]["secretName"] = "comes-later"
    pod.start()
    ask("fault")
    pod.await_start(1)
    until(lambda: "/etc/epitaph/" in pod.log("epitaph"), "the sidecar to name what it lacks")
    assert cluster.rows("early") == []
    apply(get("secret", "epitaph") | {"metadata": {"name": "comes-later"}})
    until(lambda: cluster.rows("early"), "the report")
    pod.delete()
    assert len(cluster.rows("early")) == 1


def test_a_report_that_goes_with_its_pod_is_in_the_log(cluster):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        pod = Pod("unheard")
        pod.sidecar["env"][0]["value"] = f"127.0.0.1:{silent.getsockname()[1]}"
        pod.spec["terminationGracePeriodSeconds"] = 1
        pod.start()
        ask("fault")
        pod.await_start(1)
        log = pod.delete()
    assert "unsent: SIGSEGV" in log and "Java_Shop_fault" in log and "Shop.take" in log


def with_component(directory, workloads):
    shutil.copytree(ROOT / "deploy/kubernetes", directory / "epitaph")
    (directory / "all.yaml").write_text(json.dumps({"kind": "List", "items": workloads}))
    (directory / "kustomization.yaml").write_text("resources: [all.yaml]\ncomponents: [epitaph]\n")
    return list(yaml.safe_load_all(kubectl("kustomize", directory)))


def test_the_component_fills_lists_that_a_chart_left_null(tmp_path):
    spec = {"initContainers": None, "volumes": None,
            "containers": [{"name": "only", "env": None, "volumeMounts": None}]}
    [made] = with_component(tmp_path, [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "charted"},
         "spec": {"template": {"spec": spec}}}])
    spec, example = made["spec"]["template"]["spec"], documented_pod()["spec"]
    assert all(spec[key] == example[key] for key in ("initContainers", "volumes"))
    [container] = spec["containers"]
    assert container["volumeMounts"] == example["containers"][0]["volumeMounts"]
    assert [entry["name"] for entry in container["env"]] == ["EPITAPH_SOCKET", "LD_PRELOAD"]


def test_the_component_leaves_other_resources_alone(tmp_path):
    other = {"apiVersion": "example.com/v1", "kind": "Job", "metadata": {"name": "custom"},
             "spec": {"tasks": []}}
    assert with_component(tmp_path, [other]) == [other]


def test_the_component_keeps_what_a_workload_has(tmp_path):
    containers = [{"name": "first", "env": [{"name": "LD_PRELOAD", "value": "libjemalloc.so"}]},
                  {"name": "second"}]
    own = [{"name": "migrate"}]
    template = {"template": {"spec": {"containers": containers, "initContainers": own}}}
    workloads = [
        {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels},
         "spec": {"jobTemplate": {"spec": template}} if kind == "CronJob" else template}
        for version, kind in [("apps/v1", "StatefulSet"), ("apps/v1", "DaemonSet"),
                              ("batch/v1", "CronJob")]
        for name, labels in [("covered", {"team": "a"}), ("spared", {"epitaph": "off"})]]
    made = with_component(tmp_path, workloads)
    assert len(made) == len(workloads)
    for each in made:
        if each["metadata"]["name"] == "spared":
            assert each in workloads
            continue
        spec = each["spec"].get("jobTemplate", each)["spec"]["template"]["spec"]
        assert spec["initContainers"] == own + documented_pod()["spec"]["initContainers"]
        first, second = spec["containers"]
        assert first["env"][0]["value"] == "libjemalloc.so:/run/epitaph/libepitaph.so"
        assert second == {"name": "second"}
