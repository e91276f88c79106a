"""Starts a job with Open MPI's mpirun on the job's first node."""

import shlex
from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import common
from railcheck.measure.launchers.common import GRACE_S
from railcheck.measure.launchers.job import Launched
from railcheck.measure.launchers.node_ssh import NodeSsh, ssh_options
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Reply
from railcheck.tools import mpirun


def describe(inventory: Inventory, job: Job) -> str:
    return shlex.join(_command(inventory, job).argv)


class MpirunLauncher:
    def __init__(self, inventory: Inventory, cluster: Cluster) -> None:
        self._inventory = inventory
        self._cluster = cluster
        self._ssh = NodeSsh(inventory, cluster)

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        refusals = self._ssh.refusals(jobs)
        ready = [job for job, refusal in zip(jobs, refusals, strict=True) if refusal is None]
        replies = self._cluster.exchange(
            {job.nodes[0]: Batch(run={"job": _command(self._inventory, job)}) for job in ready}
        )
        # A job also fails when one of its other nodes dies under it.
        failed = [job for job in ready if not _succeeded(replies[job.nodes[0]])]
        replies |= self._cluster.exchange({node: Batch() for job in failed for node in job.nodes[1:]})
        return [refusal or self._result(job, replies) for job, refusal in zip(jobs, refusals, strict=True)]

    def _result(self, job: Job, replies: dict[str, Reply | Lost]) -> Launched:
        lost = {node: reply for node in job.nodes if isinstance(reply := replies.get(node), Lost)}
        head = job.nodes[0]
        answer = replies[head]
        if isinstance(answer, Lost):
            return Launched(lost=lost)
        output = answer.outputs["job"]
        tool = mpirun.Install(self._inventory.document.nccl.mpi_home).mpirun
        error = common.missing_on_node(tool, output) or common.unfit_mpirun(output)
        at = head if error else None
        return Launched({"job": (head, output)}, lost, launch_error=error, launch_error_at=at)


def _succeeded(reply: Reply | Lost) -> bool:
    return isinstance(reply, Reply) and reply.outputs["job"].ok


def _command(inventory: Inventory, job: Job) -> Command:
    nccl = inventory.document.nccl
    install, env = common.install_and_env(nccl, job)
    if gpus := inventory.gpus_per_node(job.nodes):  # A login's own value would hide GPUs from the ranks.
        env.setdefault("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus))))
    limit_s = job.program_limit_s or job.timeout_s
    # Under its own address the first node might not recognise itself, and would log in to itself.
    addresses = [mpirun.THIS_HOST, *(inventory.nodes[name].address for name in job.nodes[1:])]
    hosts = [
        mpirun.Host(at, job.node_env.get(name, {})) for name, at in zip(job.nodes, addresses, strict=True)
    ]
    starting = mpirun.ssh_settings(ssh_options(inventory, job)) if job.nodes[1:] else mpirun.NO_SSH
    argv = mpirun.argv(
        job.argv,
        hosts,
        processes_per_host=job.processes_per_node,
        env=env,
        settings=starting | common.transport_settings(nccl, job),
        timeout_s=limit_s,
        install=install,
        inherit=["PATH"] if inventory.document.path else [],
        extra_args=nccl.launcher_args,
    )
    return Command(argv, limit_s + GRACE_S, thin=job.thin)
