"""Runs one program across several nodes, under the launcher that the inventory names."""

from collections.abc import Callable

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.launchers import direct, kubernetes, mpirun, slurm
from railcheck.measure.launchers.in_image import InImage, in_image
from railcheck.measure.launchers.interfaces import OnOneNetwork
from railcheck.measure.launchers.job import Launched, Launcher
from railcheck.measure.launchers.slurm import own_job_id
from railcheck.remote.protocol import Cluster

__all__ = ["Job", "Launched", "Launcher", "describe", "launcher_for", "own_job_id"]

_LAUNCHERS: dict[str, Callable[[Inventory, Cluster], Launcher]] = {
    "direct": direct.DirectLauncher,
    "mpirun": mpirun.MpirunLauncher,
    "slurm": slurm.SlurmLauncher,
    "kubernetes": kubernetes.KubernetesLauncher,
}
_DESCRIBERS = {
    "direct": direct.describe,
    "mpirun": mpirun.describe,
    "slurm": slurm.describe,
    "kubernetes": kubernetes.describe,
}


def launcher_for(inventory: Inventory, cluster: Cluster) -> Launcher:
    """Keep it for the whole run: it remembers the nodes' interfaces, and the logins that it has tried."""
    launcher = _LAUNCHERS[inventory.document.nccl.launcher](inventory, cluster)
    return OnOneNetwork(InImage(launcher, inventory), inventory, cluster)


def describe(inventory: Inventory, job: Job) -> str:
    """The command line or manifest that runs the job. Connects to nothing, so chooses no interface."""
    return _DESCRIBERS[inventory.document.nccl.launcher](inventory, in_image(inventory, job))
