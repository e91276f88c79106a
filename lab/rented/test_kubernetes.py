"""A real API server and kubelets. The guests have no sshd, perftest or Python, and the user only our RBAC."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from lab.command import railcheck
from lab.guests import wait_until
from lab.rented.conftest import DISK, IMAGE, TENANTS
from lab.rented.control_plane import ControlPlane

RBAC = Path(__file__).parents[2] / "docs/kubernetes-rbac.yaml"
CONTAINERD = """version = 2
root = "/var/lib/k8s-containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "makeIPTablesUtilChains": False,
    "authentication": {"x509": {"clientCAFile": "/tmp/ca.pem"}},
}


def write(path, text):
    return f"printf %s {shlex.quote(text)} >{path}"


@pytest.fixture(scope="module")
def cluster(lab, on_tenants, tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.start()
        plane.kubectl("apply", f"--filename={RBAC}")
        for node in TENANTS:
            config = plane.kubeconfig(node, f"/O=system:nodes/CN=system:node:{node}")
            lab.ssh(node, write("/tmp/kubeconfig", config.read_text()))
        on_tenants(f"""
            {write("/tmp/ca.pem", plane.authority.read_text())}
            {write("/tmp/containerd.toml", CONTAINERD)}
            {write("/tmp/kubelet.json", json.dumps(KUBELET))}
            while pgrep -x containerd; do sleep 1; done
            setsid containerd --config /tmp/containerd.toml >/tmp/containerd.log 2>&1 </dev/null &
            until ctr version >/dev/null 2>&1; do sleep 1; done
            for image in pause tools; do ctr -n k8s.io images import {DISK}/$image.tar; done
            address=$(getent hosts $(hostname) | cut -d' ' -f1)
            setsid {DISK}/kubelet --config /tmp/kubelet.json --kubeconfig /tmp/kubeconfig \\
                --node-ip $address --node-labels tenant=lab >/tmp/kubelet.log 2>&1 </dev/null &
            kill $(cat /run/sshd.pid)  # The lab's own connection stays open.
            rm /usr/bin/python3
        """)
        wait_until(lambda: len(plane.kubectl("get", "nodes", "-o=name").split()) == 2, "the kubelets", 300)
        plane.user = plane.kubeconfig("railcheck", "/CN=railcheck")
        yield plane


def keys(cluster, **own):
    pods = {
        "image": IMAGE,
        "namespace": "acceptance",
        "kubeconfig": str(cluster.user),
        "pull_policy": "Never",
    }
    return {"nodes": list(TENANTS), "transport": {"kubernetes": pods | own}}


def phases(cluster):
    return cluster.kubectl("get", "pods", "-n=acceptance", "-o=jsonpath={.items[*].status.phase}").split()


def test_two_nodes_are_accepted_and_their_pods_removed(lab, cluster):
    run = lab.railcheck(**keys(cluster))

    assert run.verdict == ("accepted", 0)
    assert run.outcomes("test_write") == ["passed"] * 4
    assert (
        run.outcomes("test_lldp_neighbour") == ["passed"] * 4
    )  # By the host's lldpctl, as the image has none.
    assert all(node["software"]["image"].startswith("sha256:") for node in run.results["nodes"])
    wait_until(lambda: not phases(cluster), "the pods to go")


def test_discover_takes_a_label_selector(cluster, tmp_path):
    options = f"--image={IMAGE}", "--namespace=acceptance", f"--kubeconfig={cluster.user}"
    done = railcheck("discover", "--transport=kubernetes", "--selector=tenant=lab", *options, cwd=tmp_path)

    draft = yaml.safe_load((tmp_path / "site.yaml").read_text())
    assert done.returncode == 0
    assert (draft["nodes"], len(draft["fabric"]["rails"])) == ([{"name": "node[1-2]"}], 2)


def test_an_image_that_is_absent_is_one_finding(lab, cluster):
    run = lab.railcheck("-k", "test_mtu", **keys(cluster, image="localhost/absent:1"))

    assert [cause for cause, *_ in run.findings()] == ["pod-not-started"]


def test_a_killed_controller_leaves_no_load_and_its_pods_end(lab, cluster, kill_under_load):
    assert kill_under_load(lab.inventory(rdma={"duration_s": 300}, **keys(cluster))) < 30
    wait_until(lambda: set(phases(cluster)) == {"Succeeded"}, "the pods to end", 120)
