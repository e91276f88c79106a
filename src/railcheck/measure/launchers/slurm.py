"""Starts a job with srun, inside an allocation or in one of its own."""

import os
import shlex
from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.measure.launchers import common
from railcheck.measure.launchers.job import Job, Launched, LaunchError
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output
from railcheck.tools import mpirun, slurm

SRUNS_AT_ONCE = 256
"""Each holds pipes open on the login node, where a process may commonly have 1,024 files."""


def own_job_id(inventory: Inventory) -> str | None:
    """The Slurm allocation that this run works in, if any."""
    given = inventory.document.nccl.slurm.job_id
    return str(given) if given else os.environ.get("SLURM_JOB_ID") or None


def describe(inventory: Inventory, job: Job) -> str:
    return shlex.join(_command(inventory, job).argv)


class SlurmLauncher:
    def __init__(self, inventory: Inventory, cluster: Cluster) -> None:
        self._inventory = inventory
        self._cluster = cluster

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        login = common.login_node(self._inventory.document.nccl)
        commands = {f"job-{index}": _command(self._inventory, job) for index, job in enumerate(jobs)}
        reply = self._cluster.exchange({login: Batch(run=common.at_most(SRUNS_AT_ONCE, commands))})[login]
        if isinstance(reply, Lost):
            return [Launched(lost={login: reply}) for _ in jobs]
        outputs = [reply.outputs[key] for key in commands]
        return [Launched({"job": (login, out)}, launch_error=_launch_error(login, out)) for out in outputs]


def _launch_error(login: str, output: Output) -> LaunchError | None:
    if output.ok:
        return None
    if refusal := slurm.refusal(output.stderr):
        return "scheduler-refused", f"Slurm did not start the job: {refusal}"
    return common.missing_tool("srun", login, output)


def _command(inventory: Inventory, job: Job) -> Command:
    nccl = inventory.document.nccl
    site = nccl.slurm
    job = common.with_alike_values_shared(job)
    install, env = common.install_and_env(nccl, job)
    srun = slurm.srun_argv(
        slurm.with_node_env(job.argv, job.node_env),
        job.nodes,
        tasks_per_node=job.processes_per_node,
        gpus_per_node=inventory.gpus_per_node(job.nodes) if site.gres else 0,
        allocation=own_job_id(inventory)
        or slurm.NewAllocation(site.partition, site.account, site.reservation),
        mpi=site.mpi,
        wait_s=site.wait_s,
        timeout_s=job.timeout_s,
        extra_args=nccl.launcher_args,
    )
    settings = mpirun.transport_settings(site_mpi=job.site_mpi, interface=nccl.interface)
    # Not through --export, which splits values at commas and lets the login's own values win.
    argv = install.wrap(srun, mpirun.settings_env(settings) | env)
    return Command(argv, site.wait_s + job.timeout_s + common.GRACE_S, thin=job.thin)
