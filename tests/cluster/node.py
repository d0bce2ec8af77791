"""Kubernetes on one node: the control plane, containerd and a kubelet, as plain processes."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from cluster import images
from support.paths import BUILD, ROOT
from support.waiting import wait_for

# Kubernetes refuses 127.0.0.1 as a node's address. This one, too, is on the loopback interface.
ADDRESS = "192.0.2.1"
STATE = Path("/var/lib/cluster")
CONTAINERD = f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni.conf_dir = "{STATE}/cni"
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
    "protectKernelDefaults": True, "makeIPTablesUtilChains": False, "oomScoreAdj": 0,
    "cgroupDriver": "cgroupfs", "failSwapOn": False, "volumePluginDir": f"{STATE}/plugins",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"}, "syncFrequency": "5s",
    "featureGates": {"KubeletCrashLoopBackOffMax": True},
    "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
    "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100}
# A node is ready only once it has some CNI configuration. No pod uses it.
CNI = {"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}


def kubectl(*words, **options):
    return subprocess.check_output(["kubectl", *words], text=True, **options)


def apply(*objects, flags=()):
    return kubectl("apply", *flags, "-f", "-",
                   input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))


def get(*words):
    return json.loads(kubectl("get", *words, "-o", "json"))


def succeeds(*command):
    return subprocess.run(command, capture_output=True).returncode == 0


def write(name, content):
    path = STATE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def start_node(directory):
    """Returns once pods can run. Everything ends with the PID namespace.

    `directory` gets the logs, and stands in for the checkout's root, which is read-only here.
    """
    assert os.environ.get("ISOLATED") and not os.access("/proc/sys/vm/swappiness", os.W_OK), (
        "a kubelet would change this host: use tests/cluster/run")

    def start(*command):
        with open(directory / f"{command[0]}.log", "w") as log:
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                             start_new_session=True)

    (directory / "deploy").symlink_to(ROOT / "deploy")
    (directory / "build").symlink_to(BUILD)
    with open("/etc/hosts", "a") as hosts:
        # Both families, or gRPC would spend three seconds on the DNS server that is not there.
        hosts.write(f"{ADDRESS} epitaph.monitoring.svc\n::1 epitaph.monitoring.svc\n")
    subprocess.run(["ip", "address", "add", ADDRESS, "dev", "lo"], check=True)
    token = secrets.token_hex()
    config = write("kubeconfig", {
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443",
                                                  "insecure-skip-tls-verify": True}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})
    config.chmod(0o600)
    os.environ["KUBECONFIG"] = str(config)
    key = write("accounts.key", subprocess.check_output(["openssl", "genrsa"], text=True))
    write("cni/none.conflist", CNI)

    start("containerd", "--config", write("containerd.toml", CONTAINERD))
    start("etcd", f"--data-dir={STATE}/etcd")
    start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", f"--cert-dir={STATE}/api",
          f"--advertise-address={ADDRESS}", "--service-cluster-ip-range=10.96.0.0/24",
          f"--token-auth-file={write('tokens', f'{token},admin,admin,system:masters')}",
          f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}",
          "--service-account-issuer=https://node", "--kubelet-preferred-address-types=InternalIP",
          "--feature-gates=MutatingAdmissionPolicy=true",
          "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
    wait_for(lambda: succeeds("ctr", "version"), "containerd", 300)
    subprocess.run(["ctr", "-n", "k8s.io", "images", "import", images.OUTPUT / "images.tar"],
                   check=True)
    wait_for(lambda: succeeds("kubectl", "get", "--raw", "/readyz"), "the API server", 300)
    kubectl("apply", "-f", Path(__file__).with_name("node.yaml"))
    (STATE / "volume").mkdir()
    client = [f"--kubeconfig={config}", "--leader-elect=false", "--secure-port=0"]
    start("kube-scheduler", *client)
    start("kube-controller-manager", *client, f"--flex-volume-plugin-dir={STATE}/plugins")
    start("kubelet", f"--kubeconfig={config}", f"--config={write('kubelet.json', KUBELET)}",
          f"--node-ip={ADDRESS}")
    wait_for(lambda: succeeds("kubectl", "wait", "--for=condition=Ready", "node/node")
             and succeeds("kubectl", "get", "serviceaccount", "default"), "the node", 300)


if __name__ == "__main__":
    home = images.OUTPUT / "shell"
    home.mkdir()
    start_node(home)
    sys.exit(subprocess.run(["bash", *sys.argv[1:]], cwd=home).returncode)
