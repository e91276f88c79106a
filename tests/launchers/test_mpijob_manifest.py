import os
import re
import subprocess

import pytest
import yaml
from support.shared import CHECKOUT

from railcheck.inventory.load import load
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import describe
from railcheck.tools import Unreadable, kubernetes

TEXT = "=a,b $(HOME) $$ 'c'"


def templates(inventory, job):
    specs = yaml.safe_load(describe(inventory, job))["spec"]["mpiReplicaSpecs"]
    return specs["Launcher"]["template"], specs["Worker"]["template"]


@pytest.fixture
def run_launcher_pod(make_inventory, stand_in, tmp_path):
    def run(mpirun):
        stand_in("mpirun", mpirun)
        stand_in("sleep", "")
        inventory = make_inventory({"launcher": "kubernetes", "kubernetes": {"image": "image"}})
        launcher, _ = templates(inventory, Job(("node1", "node2"), ("prog",), env={"A": TEXT}))
        # What the kubelet does to a command.
        command = [
            re.sub(r"\$\$|\$\(HOME\)", lambda match: "$" if match[0] == "$$" else "/root", word)
            for word in launcher["spec"]["containers"][0]["command"]
        ]
        env = {"PATH": f"{tmp_path / 'bin'}:{os.defpath}"}
        return subprocess.run(command, cwd=tmp_path, env=env, text=True, capture_output=True)

    return run


def test_the_example_inventory_equips_and_pins_its_workers():
    inventory = load(CHECKOUT / "inventories/kubernetes.yaml")
    nodes = list(inventory.nodes)
    launcher, worker = templates(inventory, Job(tuple(nodes), ("all_reduce_perf_mpi",), 8))
    (container,) = worker["spec"]["containers"]
    assert len(worker["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"].split(",")) == 8
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "8"
    assert len(container["resources"]["limits"]) == 9
    assert container["securityContext"] == {"capabilities": {"add": ["IPC_LOCK"]}}
    assert container["volumeMounts"][0]["mountPath"] == "/dev/shm"
    assert "resources" not in launcher["spec"]["containers"][0]
    for pod in launcher["spec"], worker["spec"]:
        required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
        assert required["nodeSelectorTerms"][0]["matchExpressions"][0]["values"] == nodes
        assert pod["imagePullSecrets"] == [{"name": "registry-login"}]
        assert pod["tolerations"][0]["key"] == "nvidia.com/gpu"


def test_the_launch_is_retried_and_counted_but_the_benchmark_is_not(run_launcher_pod):
    done = run_launcher_pod(
        'echo >> calls; [ "$(wc -l < calls)" -lt 3 ] && { echo "ssh: no such host"; exit 255; }\n'
        'case "$*" in *prog) printf "%s\\n" "$@"; exit 3;; esac'
    )
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[0]) == (3, "railcheck: launch attempts: 3")
    assert lines.count("prog") == 1
    assert f"A={TEXT}" in lines
    assert not kubernetes.never_launched(done.stdout)


@pytest.mark.parametrize(("status", "attempts"), [(255, kubernetes.LAUNCH_ATTEMPTS), (127, 1)])
def test_the_launcher_gives_up(run_launcher_pod, status, attempts):
    done = run_launcher_pod(f"echo the reason >&2; exit {status}")
    assert done.returncode == status
    assert (
        done.stdout
        == f"the reason\nrailcheck: mpirun could not start on the workers in {attempts} attempts\n"
    )
    assert kubernetes.never_launched(done.stdout)


@pytest.mark.parametrize("text", ["No resources found", "MPIJob\tj\t{\t\t", "MPIJob\tj\t{}\t\t[1]"])
def test_unreadable_status(text):
    with pytest.raises(Unreadable):
        kubernetes.parse_status(text)
