"""Runs one program across several nodes, under the launcher that the inventory names."""

from railcheck.inventory.model import Inventory
from railcheck.measure.launchers import mpirun
from railcheck.measure.launchers.job import Job, Launched, Launcher
from railcheck.remote.protocol import Cluster

__all__ = ["Job", "Launched", "Launcher", "describe", "launcher_for"]


def launcher_for(inventory: Inventory, cluster: Cluster) -> Launcher:
    return mpirun.MpirunLauncher(inventory, cluster)


def describe(inventory: Inventory, job: Job) -> str:
    """The command line or manifest that runs the job. Connects to nothing."""
    return mpirun.describe(inventory, job)
