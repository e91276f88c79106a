"""Has mpirun or srun start each rank inside the inventory's `container`."""

from collections.abc import Sequence
from dataclasses import replace

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import Job
from railcheck.measure.containers import image_on
from railcheck.measure.launchers.job import Launched, Launcher


def in_image(inventory: Inventory, job: Job) -> Job:
    container = inventory.document.container
    if not container or inventory.document.nccl.launcher not in ("mpirun", "slurm"):
        return job
    image = image_on(inventory, job.nodes[0])
    if container.runtime == "apptainer":
        return replace(job, argv=(*image.rank_prefix(), *job.argv))
    return replace(job, env={**image.enroot_hooks(), **job.env}, pyxis_image=container.image)


class InImage:
    def __init__(self, launcher: Launcher, inventory: Inventory) -> None:
        self._launcher = launcher
        self._inventory = inventory

    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        return self._launcher.run([in_image(self._inventory, job) for job in jobs])
