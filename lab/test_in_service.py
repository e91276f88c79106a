"""--idle and the printed commands, under real Slurm."""

import shlex

from lab.cluster import STAND_IN_DIR

SLURM = {"launcher": "slurm", "login_node": "node1", "bin_dir": STAND_IN_DIR, "slurm": {"gres": False}}


def verdicts(run):
    return {name: own["verdict"] for name, own in run.results["node_verdicts"].items()}


def states(lab):
    return dict(line.split() for line in lab.ssh("node1", "sinfo -h -N -o '%N %t'").splitlines())


def paste(lab, run):
    lab.ssh("node1", f"sudo sh -c {shlex.quote(chr(10).join([*run.results['scheduler_commands'], 'true']))}")


def test_idle_spares_a_node_with_a_job_of_the_users_own(lab):
    with lab.allocation("node3", user="ops") as job_id:
        run = lab.railcheck("--idle", "-k", "test_write and not fleet and not latency", nccl=SLURM)
        jobs_left = lab.ssh("node1", "squeue -h -t running -o %i").split()
        holders = lab.ssh("node1", "squeue -h -t all -o '%N %j'")

    assert run.verdict == ("accepted", 0)
    assert verdicts(run)["node3"] == "not_tested"
    assert {end["node"] for each in run.scheduled() for end in each["subjects"]} == {"node1", "node2"}
    assert "node[1-2] railcheck" in holders
    assert jobs_left == [str(job_id)]


def test_the_printed_commands_drain_a_node_and_return_it(lab):
    with lab.wrong_mtu("node2", "rxe0"):
        faulty = lab.railcheck("-k", "test_mtu", nccl=SLURM)
    lab.ssh("node1", "sudo scontrol update NodeName=node1 State=DRAIN Reason=someone-else")
    try:
        paste(lab, faulty)
        assert states(lab) == {"node1": "drain", "node2": "drain", "node3": "idle"}

        mended = lab.railcheck("--nodes=node2", "--partners=node1", nccl=SLURM)
        assert verdicts(mended)["node2"] == "accepted"
        paste(lab, mended)
        assert states(lab) == {"node1": "drain", "node2": "idle", "node3": "idle"}
    finally:
        lab.ssh("node1", "sudo scontrol update NodeName=node[1-2] State=UNDRAIN", check=False)
