"""The MPIJob that runs a job."""

import math

from railcheck.inventory.model import Inventory, InventoryError
from railcheck.inventory.schema import Kubernetes
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import common
from railcheck.tools import Argv, kubernetes, mpirun

_PROBE_S = 30
_LAUNCH_S = kubernetes.LAUNCH_ATTEMPTS * (_PROBE_S + kubernetes.LAUNCH_PAUSE_S)
_COLLECTING_S = 600


def site_settings(inventory: Inventory) -> Kubernetes:
    site = inventory.document.nccl.kubernetes
    if site is None:
        raise InventoryError(f"{inventory.path}: `launcher: kubernetes` needs `nccl.kubernetes.image`")
    return site


def running_limit_s(job: Job) -> float:
    """From the start of the launcher pod. mpirun's own limit ends a hung job sooner."""
    return _LAUNCH_S + job.timeout_s + common.GRACE_S


def mpirun_argv(inventory: Inventory, job: Job) -> Argv:
    nccl = inventory.document.nccl
    install, env = common.install_and_env(nccl, job)
    return mpirun.argv(
        job.argv,
        len(job.nodes),
        processes_per_host=job.processes_per_node,
        env=env,
        settings=mpirun.NO_TREE | common.transport_settings(nccl, job),
        timeout_s=job.program_limit_s or job.timeout_s,
        install=install,
        # Ranks start through sshd, which drops the variables that the image sets.
        inherit=["PATH", mpirun.LIBRARY_PATH],
        extra_args=nccl.launcher_args,
    )


def manifest(inventory: Inventory, job: Job, name: str, round_id: str) -> kubernetes.Json:
    site = site_settings(inventory)
    gpus = inventory.gpus_per_node(job.nodes)
    resources = {**({"nvidia.com/gpu": gpus} if gpus else {}), **site.resources}
    probe = Job(job.nodes, ("true",), job.processes_per_node, site_mpi=job.site_mpi, timeout_s=_PROBE_S)
    return kubernetes.manifest(
        name,
        round_id,
        nodes=job.nodes,
        slots_per_worker=job.processes_per_node,
        command=kubernetes.launcher_command(mpirun_argv(inventory, probe), mpirun_argv(inventory, job)),
        options=kubernetes.JobPodOptions(
            site.image,
            site.pull_secret,
            site.networks,
            {resource: str(amount) for resource, amount in resources.items()},
            site.tolerations,
        ),
        lifetime_s=math.ceil(site.wait_s + running_limit_s(job) + _COLLECTING_S),
    )
