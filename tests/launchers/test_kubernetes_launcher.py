"""Real kubectl against a real API server. Each test plays the operator."""

from dataclasses import replace

import pytest
from support.kube import CONTEXT, MPIJOBS, NAMESPACE, Kube
from support.shared import CHECKOUT

from railcheck.inventory.load import load
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import launcher_for
from railcheck.remote.protocol import CONTROLLER

NODES = [f"node{number}" for number in range(1, 9)]
PAIR = Job(("node1", "node2"), ("all_reduce_perf_mpi",), 8, timeout_s=60)
TABLE = "".join(f"row {number}\n" for number in range(50))
POLL_S = 100


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    with Kube(tmp_path_factory.mktemp("kube"), NODES) as kube:
        yield kube


class Operated:
    """The real cluster, where the operator acts before the first poll and each poll takes 100 s."""

    def __init__(self, cluster, kube, operator):
        self.cluster, self.kube, self.operator = cluster, kube, operator
        self.polls = 0

    def exchange(self, batches):
        run = {key: command for key, command in batches[CONTROLLER].run.items() if key != "pause"}
        if "get" in run:
            self.polls += 1
            if self.polls == 1:
                self.operator(*self.kube.jobs())
        if "gone" in run:
            self.kube.collect_garbage()
        replies = self.cluster.exchange({CONTROLLER: replace(batches[CONTROLLER], run=run)})
        if "get" in run:
            outputs = replies[CONTROLLER].outputs
            outputs["get"] = replace(outputs["get"], duration_s=POLL_S)
        return replies


@pytest.fixture
def launch(kube, make_inventory, local_cluster, stand_in, tmp_path):
    """With the example inventory's pod settings."""
    stand_in("kubectl", f'HOME={kube.kubeconfig.parent} exec {kube.programs["kubectl"]} "$@"')
    example = load(CHECKOUT / "inventories/kubernetes.yaml").document.nccl.kubernetes.model_dump(mode="json")
    ours = {"kubeconfig": str(kube.kubeconfig), "context": CONTEXT, "namespace": NAMESPACE, "wait_s": 250}

    def run(operator, jobs=(PAIR,), **site):
        inventory = make_inventory({"launcher": "kubernetes", "kubernetes": example | ours | site})
        return launcher_for(inventory, Operated(local_cluster, kube, operator)).run(jobs)

    yield run
    left = kube.jobs()
    kube.call("DELETE", MPIJOBS)
    kube.collect_garbage()
    assert left == []


def start(kube, job, nodes, log, **launcher_state):
    for index, node in enumerate(nodes):
        kube.set_container(kube.add_pod(job, "worker", index, node), running={})
    launcher = kube.add_pod(job, "launcher", "x7k2p", nodes[0])
    kube.set_container(launcher, **launcher_state)
    if log is not None:
        kube.logs[launcher] = log


def test_success_failure_and_hang_in_one_round(kube, launch):
    def operator(good, bad, hung):
        start(kube, good, ["node2", "node1"], TABLE + "log 1 a\nlog 1 b\n", terminated={"exitCode": 0})
        kube.end_job(good, "Succeeded", "MPIJobSucceeded")
        start(kube, bad, ["node3"], "Test NCCL failure\n", terminated={"exitCode": 3})
        kube.end_job(bad, "Failed", "BackoffLimitExceeded")
        start(kube, hung, ["node4"], "row 0\n", running={})

    jobs = [replace(PAIR, thin=r"log (\d)"), replace(PAIR, nodes=("node3",)), replace(PAIR, nodes=("node4",))]
    results = launch(operator, jobs)
    outputs = [launched.outputs["job"][1] for launched in results]
    assert [(output.exit_code, output.problem, output.stdout) for output in outputs] == [
        (0, None, TABLE + "log 1 a\n"),
        (3, None, "Test NCCL failure\n"),
        (None, "timeout", "row 0\n"),
    ]
    assert [launched.launch_error for launched in results] == [None] * 3
    assert {pod[-8:]: node for pod, node in results[0].hosts.items()} == {
        "worker-0": "node2",
        "worker-1": "node1",
    }


def test_jobs_that_do_not_start_are_explained(kube, launch):
    def operator(crowded, no_image, ignored, evicted, deleted):
        kube.set_container(kube.add_pod(crowded, "worker", 0, "node1"), running={})
        reason = {"reason": "Unschedulable", "message": "1 Insufficient nvidia.com/gpu"}
        condition = {"type": "PodScheduled", "status": "False", **reason}
        kube.set_status(kube.add_pod(crowded, "worker", 1), conditions=[condition])
        waiting = {"reason": "ImagePullBackOff", "message": "unauthorized"}
        kube.set_container(kube.add_pod(no_image, "worker", 0, "node3"), waiting=waiting)
        kube.end_job(evicted, "Failed", "MPIJobEvicted", "1/1 workers are evicted")
        kube.call("DELETE", f"{MPIJOBS}/{deleted['metadata']['name']}")

    results = launch(operator, [PAIR, *(replace(PAIR, nodes=(node,)) for node in NODES[2:6])])
    assert [(cause, message.partition(";")[0]) for cause, message in (r.launch_error for r in results)] == [
        (
            "scheduler-refused",
            "Kubernetes placed no pod on node2 (Unschedulable: 1 Insufficient nvidia.com/gpu)",
        ),
        ("launcher-failed", "node3 cannot pull the image (ImagePullBackOff: unauthorized)"),
        ("launcher-failed", "the MPIJob did not start in 250 s: nothing created its workers"),
        (
            "launcher-failed",
            "the MPIJob ended before its launcher did: MPIJobEvicted: 1/1 workers are evicted",
        ),
        ("launcher-failed", "the MPIJob was deleted before it ended"),
    ]
    assert "Unschedulable" in results[0].outputs["get"][1].stdout
    assert "Unschedulable" not in results[1].outputs["get"][1].stdout


def test_a_launcher_pod_without_a_benchmark_log(kube, launch):
    gave_up = "railcheck: mpirun could not start on the workers in 8 attempts\n"

    def operator(no_sshd, no_mpirun, no_log):
        start(kube, no_sshd, ["node1"], gave_up, terminated={"exitCode": 255})
        start(kube, no_mpirun, ["node2"], gave_up, terminated={"exitCode": 127})
        start(kube, no_log, ["node3"], None, terminated={"exitCode": 0})

    results = launch(operator, [replace(PAIR, nodes=(node,)) for node in NODES[:3]])
    assert [r.launch_error[0] for r in results] == ["launcher-ssh", "tool-missing", "launcher-failed"]
    assert "job" not in results[2].outputs


def test_validation_is_strict(launch):
    (launched,) = launch(None, tolerations=[{"kye": "gpu"}])
    assert launched.launch_error[1].startswith("kubectl create failed:")
    assert "tolerations[0].kye" in launched.launch_error[1]


def test_values_that_differ_by_node_are_refused_but_alike_ones_pass(kube, launch):
    def operator(alike):
        assert (
            "H=c"
            in alike["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]["command"]
        )
        start(kube, alike, ["node3"], TABLE, terminated={"exitCode": 0})

    differing = replace(PAIR, node_env={"node1": {"H": "a"}, "node2": {"H": "b"}})
    refused, ran = launch(operator, [differing, Job(("node3",), ("prog",), node_env={"node3": {"H": "c"}})])
    assert refused.launch_error[1].endswith("but H must differ")
    assert ran.outputs["job"][1].ok


def test_ctrl_c_deletes_the_job(kube, launch):
    def interrupt(_job):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        launch(interrupt)
    assert kube.jobs() == []


def test_the_runner_deletes_the_job_when_its_connection_ends(kube, launch, local_cluster):
    (launched,) = launch(lambda _job: local_cluster.close())
    assert list(launched.lost) == [CONTROLLER]
    assert kube.jobs() == []


def test_a_failed_deletion_is_reported_and_tried_again_at_the_end(kube, launch, local_cluster, tmp_path):
    kubectl = tmp_path / "bin/kubectl"
    working = kubectl.read_text()

    def operator(job):
        start(kube, job, PAIR.nodes, TABLE, terminated={"exitCode": 0})
        kubectl.write_text(
            working.replace("\n", '\ncase "$*" in *" delete "*) echo no >&2; exit 1;; esac\n', 1)
        )

    (launched,) = launch(operator)
    assert launched.launch_error[1].startswith("the MPIJob was not deleted (no); run: kubectl ")
    kubectl.write_text(working)
    local_cluster.close()
    assert kube.jobs() == []
