"""Every launcher against the simulator's srun, kubectl and mpirun."""

from dataclasses import replace

import pytest

from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import launcher_for
from railcheck.remote.protocol import Batch, Command
from railcheck.simulator.cluster import SimulatedCluster
from railcheck.tools import nccl_tests, slurm

ARGV = nccl_tests.argv("all_reduce_perf", first_bytes=2**20, last_bytes=2**30)
PAIRS = [Job(nodes, ARGV, 8, timeout_s=120) for nodes in [("node1", "node2"), ("node3", "node4")]]


@pytest.fixture
def simulate(make_inventory):
    def make(launcher, *faults, **nccl):
        nccl |= {"launcher": launcher} | ({"kubernetes": {"image": "i"}} if launcher == "kubernetes" else {})
        inventory = make_inventory(nccl, profile="hgx-h100")
        cluster = SimulatedCluster(inventory, faults=faults)
        return launcher_for(inventory, cluster), cluster

    return make


@pytest.mark.parametrize("paths", [{}, {"mpi_home": "/opt/hpcx/ompi"}], ids=["plain", "hpcx"])
@pytest.mark.parametrize("name", ["mpirun", "slurm", "kubernetes"])
def test_ranks_run_on_the_jobs_nodes(simulate, name, paths):
    launcher, cluster = simulate(name, **paths)
    for job, launched in zip(PAIRS, launcher.run(PAIRS), strict=True):
        report = nccl_tests.parse(launched.outputs["job"][1].stdout)
        ranks = {launched.hosts.get(host, host): count for host, count in report.ranks_per_host.items()}
        assert (report.complete, ranks) == (True, dict.fromkeys(job.nodes, 8))
    assert cluster.model.mpijobs == {}


@pytest.mark.parametrize("name", ["mpirun", "slurm"])
def test_each_node_gets_its_own_values(simulate, name):
    job = replace(PAIRS[0], node_env={"node2": {"NCCL_DEBUG": "INFO"}, "node1": {"NCCL_DEBUG": "WARN"}})
    (launched,) = simulate(name)[0].run([replace(job, nodes=("node2", "node1"))])
    logged = {
        line.partition(":")[0] for line in launched.outputs["job"][1].text.splitlines() if "INFO" in line
    }
    assert logged == {"node2"}


@pytest.mark.parametrize(
    ("name", "fault", "cause"),
    [
        ("mpirun", "launcher-ssh@node2", "launcher-ssh"),
        ("slurm", "slurm-allocated@node2", "scheduler-refused"),
        ("slurm", "node-unreachable@node2", "scheduler-refused"),
        ("kubernetes", "gpu-busy@node2", "scheduler-refused"),
    ],
)
def test_one_job_is_refused_and_the_other_runs(simulate, name, fault, cause):
    refused, ran = simulate(name, fault)[0].run(PAIRS)
    assert refused.launch_error[0] == cause
    assert ran.outputs["job"][1].ok


def test_squeue_shows_whose_node_it_is(simulate):
    _, cluster = simulate("mpirun", "slurm-allocated@node2")
    replies = cluster.exchange({n: Batch(run={"jobs": Command(slurm.jobs_argv(n))}) for n in PAIRS[0].nodes})
    jobs = [slurm.foreign_jobs(reply.outputs["jobs"].stdout, "ops", None) for reply in replies.values()]
    assert jobs == [[], ["job 4711 of alice"]]
