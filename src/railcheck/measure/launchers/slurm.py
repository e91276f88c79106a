"""Starts a job with srun, inside an allocation or in one of its own."""

import os
import shlex
from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import common
from railcheck.measure.launchers.job import Launched, LaunchError
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output
from railcheck.tools import mpirun, slurm

SRUNS_AT_ONCE = 256
"""Each holds pipes open on the login node, where a process may commonly have 1,024 files."""
_PAUSE_S = 1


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
        self._login = common.login_node(inventory.document.nccl)

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        if own_job_id(self._inventory):
            return self._start(jobs)
        # The epilog of a job on the login node may kill every srun there, so that job comes last.
        others = [job for job in jobs if self._login not in job.nodes]
        last = [job for job in jobs if self._login in job.nodes]
        results = [*self._start(others), *self._start(last, repeatable=True)]
        by_nodes = {job.nodes: launched for job, launched in zip([*others, *last], results, strict=True)}
        self._await_epilogs(
            [node for nodes, each in by_nodes.items() if not each.launch_error for node in nodes]
        )
        return [by_nodes[job.nodes] for job in jobs]

    def _start(self, jobs: Sequence[Job], *, repeatable: bool = False) -> list[Launched]:
        if not jobs:
            return []
        login = self._login
        commands = {f"job-{index}": _command(self._inventory, job) for index, job in enumerate(jobs)}
        batch = Batch(run=common.at_most(SRUNS_AT_ONCE, commands), repeatable=repeatable)
        reply = self._cluster.exchange({login: batch})[login]
        if isinstance(reply, Lost):
            return [Launched(lost={login: reply}) for _ in jobs]
        outputs = [reply.outputs[key] for key in commands]
        return [Launched({"job": (login, out)}, launch_error=_launch_error(login, out)) for out in outputs]

    def _await_epilogs(self, nodes: Sequence[str]) -> None:
        """srun ends before they run. One that kills the user's processes would kill what we start next."""
        ask = {"ending": Command(slurm.ending_jobs_argv(nodes))}
        commands, waited_s = ask, 0.0
        while nodes and waited_s < self._inventory.document.nccl.slurm.wait_s:
            batch = Batch(run=common.at_most(1, commands), repeatable=True)
            reply = self._cluster.exchange({self._login: batch})[self._login]
            if isinstance(reply, Lost) or not reply.outputs["ending"].stdout.strip():
                return
            waited_s += _PAUSE_S + reply.outputs["ending"].duration_s
            commands = {"pause": Command(("sleep", str(_PAUSE_S))), **ask}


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
    program = slurm.with_time_limit(job.argv, job.program_limit_s) if job.program_limit_s else job.argv
    srun = slurm.srun_argv(
        slurm.with_node_env(program, job.node_env),
        job.nodes,
        tasks_per_node=job.processes_per_node,
        gpus_per_node=inventory.gpus_per_node(job.nodes) if site.gres else 0,
        allocation=own_job_id(inventory)
        or slurm.NewAllocation(site.partition, site.account, site.reservation),
        mpi=site.mpi,
        wait_s=site.wait_s,
        timeout_s=job.timeout_s,
        extra_args=(
            *([f"--container-image={job.pyxis_image}"] if job.pyxis_image else []),
            *nccl.launcher_args,
        ),
    )
    settings = common.transport_settings(nccl, job)
    # Not through --export, which splits values at commas and lets the login's own values win.
    argv = slurm.without_gpu_settings(install.wrap(srun, mpirun.settings_env(settings) | env))
    return Command(argv, site.wait_s + job.timeout_s + common.GRACE_S, thin=job.thin)
