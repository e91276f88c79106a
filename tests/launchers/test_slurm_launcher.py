import pytest

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import describe, launcher_for, own_job_id
from railcheck.remote.protocol import CONTROLLER
from railcheck.tools import slurm

PAIR = Job(("node1", "node2"), ("all_reduce_perf",), 8, {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1"}, timeout_s=90)
SITE = {"partition": "gpu", "account": "ops", "reservation": "burn-in"}

# Runs one task for each of two nodes.
SRUN = """
while [ "${1#--}" != "$1" ]; do shift; done
for node in node1 node2; do SLURMD_NODENAME=$node "$@"; done
"""


@pytest.fixture
def slurm_inventory(make_inventory):
    return lambda slurm=None, **nccl: make_inventory({"launcher": "slurm", "slurm": slurm or {}, **nccl})


def test_outside_an_allocation(slurm_inventory):
    assert describe(slurm_inventory(SITE), PAIR).endswith(
        " env OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_coll_hcoll_enable=0 "
        "NCCL_IB_HCA==mlx5_0:1,mlx5_1:1 srun --job-name=railcheck --mpi=pmix --nodes=2 "
        "--nodelist=node1,node2 --ntasks=16 --ntasks-per-node=8 --distribution=block --cpu-bind=none "
        "--gpus-per-node=8 --exclusive --mem=0 --partition=gpu --account=ops --reservation=burn-in "
        "--immediate=120 --time=2 --kill-on-bad-exit=1 --export=ALL --propagate=NONE all_reduce_perf"
    )


@pytest.mark.parametrize(("site", "job_id"), [(SITE, "77"), ({**SITE, "job_id": 88}, "88")])
def test_inside_an_allocation(slurm_inventory, monkeypatch, site, job_id):
    monkeypatch.setenv("SLURM_JOB_ID", "77")
    inventory = slurm_inventory(site)
    line = describe(inventory, PAIR)
    assert own_job_id(inventory) == job_id
    assert f"--jobid={job_id} --overlap" in line
    assert "--partition" not in line
    assert "--exclusive" not in line


def test_slurm_that_does_not_manage_gpus(slurm_inventory):
    assert "--gpus" not in describe(slurm_inventory({"gres": False}), PAIR)


def test_each_node_gets_its_own_values_as_text(slurm_inventory, local_cluster, stand_in, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/login")
    stand_in("srun", SRUN)
    node_env = {"node1": {"H": "=a,b $(id)"}, "node2": {"H": "c; 'd'"}}
    job = Job(PAIR.nodes, ("sh", "-c", 'echo "$A|$H|$LD_LIBRARY_PATH"'), 1, {"A": "x y"}, node_env)
    (launched,) = launcher_for(slurm_inventory(login_node="login", library_path=["/l"]), local_cluster).run(
        [job]
    )
    node, output = launched.outputs["job"]
    assert (node, output.stdout) == ("login", "x y|=a,b $(id)|/l:/login\nx y|c; 'd'|/l:/login\n")


def test_inherited_settings_hide_no_gpu(slurm_inventory, local_cluster, stand_in, monkeypatch):
    inherited = {"SLURM_GPUS_PER_TASK": "1", "SLURM_TRES_BIND": "gres/gpu:per_task:1", "SLURM_CONF": "/kept"}
    for name, value in (inherited | {"CUDA_VISIBLE_DEVICES": "0"}).items():
        monkeypatch.setenv(name, value)
    stand_in("srun", "env | grep -E '^(SLURM|CUDA)_' | sort")
    jobs = [Job(("node1",), ("x",)), Job(("node2",), ("x",), env={"CUDA_VISIBLE_DEVICES": "1,0"})]
    results = launcher_for(slurm_inventory(), local_cluster).run(jobs)
    assert [launched.outputs["job"][1].stdout.split() for launched in results] == [
        ["SLURM_CONF=/kept"],
        ["CUDA_VISIBLE_DEVICES=1,0", "SLURM_CONF=/kept"],
    ]


def test_a_round_ends_when_its_epilogs_have(slurm_inventory, local_cluster, stand_in, tmp_path):
    stand_in("srun", f"touch {tmp_path}/epilog")
    stand_in("squeue", f"echo asked >> {tmp_path}/log; rm {tmp_path}/epilog && echo 17")
    launcher_for(slurm_inventory(), local_cluster).run([PAIR])
    assert (tmp_path / "log").read_text().split() == ["asked", "asked"]


def test_a_refusal_is_told_from_a_failed_task(slurm_inventory, local_cluster, stand_in):
    stand_in(
        "srun",
        'case "$*" in *node1*) echo "srun: error: Unable to allocate resources: Requested nodes are busy";;\n'
        '*) echo "srun: error: node2: task 0: Exited with exit code 3";; esac >&2; exit 1',
    )
    jobs = [Job(("node1",), ("prog",)), Job(("node2",), ("prog",))]
    refused, failed = launcher_for(slurm_inventory(), local_cluster).run(jobs)
    assert refused.launch_error == (
        "scheduler-refused",
        "Slurm did not start the job: Unable to allocate resources: Requested nodes are busy",
    )
    assert (failed.launch_error, failed.outputs["job"][0]) == (None, CONTROLLER)


def test_missing_srun(slurm_inventory, local_cluster):
    (launched,) = launcher_for(slurm_inventory(), local_cluster).run(
        [Job(("node1",), ("x",), env={"PATH": "/no"})]
    )
    assert launched.launch_error == ("tool-missing", "srun was not found on the controller")


def test_a_lost_login_node_is_named_by_every_job(slurm_inventory, local_cluster):
    local_cluster.close()
    results = launcher_for(slurm_inventory(login_node="login"), local_cluster).run([PAIR, PAIR])
    assert [list(launched.lost) for launched in results] == [["login"], ["login"]]


def test_foreign_jobs():
    text = "CLUSTER: a\n11|alice|RUNNING\n12|ops|RUNNING\n13|bob|RUNNING\n"
    assert slurm.foreign_jobs(text, "ops", 13) == ["job 11 of alice"]
    assert slurm.foreign_jobs(text, None, None) == ["job 11 of alice", "job 12 of ops", "job 13 of bob"]
