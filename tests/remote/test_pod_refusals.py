"""What a real API server says to railcheck's pods. No kubelet starts them; `make lab-rented` has those."""

import json
import threading

import pytest
from support.kube import CONTEXT, NAMESPACE, PODS, Kube
from support.machine import wait_until

from railcheck.remote.pods.transport import PodTransport
from railcheck.remote.settings import PodOptions, Target
from railcheck.remote.transport import LostError


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with Kube(tmp_path_factory.mktemp("kube"), ["gpu01", "gpu02"]) as kube:
        labels = {"pod-security.kubernetes.io/enforce": "baseline"}
        kube.call("POST", "/api/v1/namespaces", {"metadata": {"name": "strict", "labels": labels}})
        for node in ("gpu01", "gpu02"):
            gpus = {"nvidia.com/gpu": "8"}
            kube.call(
                "PATCH", f"/api/v1/nodes/{node}/status", {"status": {"capacity": gpus, "allocatable": gpus}}
            )
        yield kube


def refusal(kube, node="gpu01", *, namespace=NAMESPACE, kubeconfig=None, wait_s=1):
    options = PodOptions(
        "tools:1", namespace, CONTEXT, kubeconfig or kube.kubeconfig, None, wait_s, None, "Never", 60
    )
    transport = PodTransport(options, "test", lambda _: True)
    try:
        with pytest.raises(LostError) as raised:
            transport.open(Target(node, node))
    finally:
        transport.close()
    return str(raised.value)


def own_pods(kube):
    pods = kube.call("GET", PODS)["items"]
    return [
        each
        for each in pods
        if "generateName" in each["metadata"] and "deletionTimestamp" not in each["metadata"]
    ]


def claim_and_refusal(kube, node):
    """The kubelet's part: the image is absent."""
    seen = []

    def kubelet():
        wait_until(lambda: own_pods(kube))
        [pod] = own_pods(kube)
        seen.append(pod["spec"]["containers"][0]["resources"].get("limits"))
        state = {"waiting": {"reason": "ErrImageNeverPull", "message": "it is not present"}}
        status = {
            "name": "railcheck",
            "state": state,
            "image": "",
            "imageID": "",
            "ready": False,
            "restartCount": 0,
        }
        kube.set_status(pod["metadata"]["name"], containerStatuses=[status])

    (thread := threading.Thread(target=kubelet)).start()
    said = refusal(kube, node, wait_s=60)
    thread.join()
    return seen[0], said


def test_pod_security_is_named_with_the_label_that_lifts_it(kube):
    assert "namespace strict pod-security.kubernetes.io/enforce=privileged" in refusal(
        kube, namespace="strict"
    )


def test_a_node_that_kubernetes_lacks(kube):
    assert "no node of this name" in refusal(kube, "gpu09")


@pytest.mark.parametrize(
    ("token", "said"), [("stranger", "RBAC does not let this user get nodes"), ("x", "log in")]
)
def test_a_user_without_the_right(kube, tmp_path, token, said):
    config = json.loads(kube.kubeconfig.read_text())
    config["users"][0]["user"]["token"] = kube.token_without_rights if token == "stranger" else token
    (tmp_path / "config").write_text(json.dumps(config))
    assert said in refusal(kube, kubeconfig=tmp_path / "config")


def test_a_pod_that_no_kubelet_takes_up_is_given_up_and_removed(kube):
    assert "did not start within 1 s" in refusal(kube)
    assert own_pods(kube) == []


def test_free_gpus_are_claimed_and_those_of_another_pod_are_not(kube):
    container = {"name": "train", "image": "x", "resources": {"limits": {"nvidia.com/gpu": "1"}}}
    kube.call(
        "POST",
        PODS,
        {"metadata": {"name": "train"}, "spec": {"nodeName": "gpu02", "containers": [container]}},
    )

    claim, said = claim_and_refusal(kube, "gpu01")
    assert (claim, "ErrImageNeverPull" in said) == ({"nvidia.com/gpu": "8"}, True)
    assert claim_and_refusal(kube, "gpu02")[0] is None
