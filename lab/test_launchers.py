"""Real mpirun and Slurm start the stand-in for nccl-tests, which proves the launch and measures nothing.

railcheck takes its result only if the ranks ran on the right hosts and were given the right HCAs.
"""

import pytest

from lab.cluster import STAND_IN_DIR
from lab.gpus import BUSBW, GPUS, gpu_stand_ins
from lab.wiring import NODES

SLURM = {"launcher": "slurm", "login_node": "node1", "slurm": {"gres": False}}


@pytest.fixture
def run_nccl(lab):
    def run_nccl(selection, **nccl):
        return lab.railcheck(
            *("-m", "nccl", "-k", selection),
            expect={"gpus": GPUS},
            limits={"nccl_fabric_busbw": 0.8 * BUSBW},
            nccl={"bin_dir": STAND_IN_DIR, "env": {"STAND_IN_BUSBW": str(BUSBW)}} | nccl,
        )

    with gpu_stand_ins(lab):
        yield run_nccl


def jobs(run):
    return [
        (m["benchmark"], tuple(rank["node"] for rank in m["subjects"]), m["value"])
        for m in run.results["measurements"]
    ]


def test_mpirun(run_nccl):
    run = run_nccl("test_cluster")

    assert run.verdict == ("accepted", 0)
    assert jobs(run) == [("all_reduce", NODES, BUSBW)]


def test_slurm_outside_an_allocation(run_nccl):
    run = run_nccl("test_cluster", **SLURM)

    assert run.verdict == ("accepted", 0)
    assert jobs(run) == [("all_reduce", NODES, BUSBW)]


def test_slurm_inside_an_allocation(lab, run_nccl):
    with lab.allocation("node[1-3]", user="ops") as job_id:
        run = run_nccl("test_cluster", **SLURM | {"slurm": {"gres": False, "job_id": job_id}})

    assert run.verdict == ("accepted", 0)
    assert jobs(run) == [("all_reduce", NODES, BUSBW)]


def test_a_node_of_another_user_is_not_loaded(lab, run_nccl):
    """With mpirun, since nothing but railcheck keeps that off the node."""
    with lab.allocation("node3", user="nobody"):
        run = run_nccl("test_pair and not fleet")

    assert run.verdict == ("incomplete", 10)
    assert run.findings() == [("node-busy", "confirmed", {("node3", None)})]
    assert jobs(run) == [("all_reduce", ("node1", "node2"), BUSBW)]
