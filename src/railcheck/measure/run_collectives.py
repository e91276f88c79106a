"""Run one round of launched jobs, and sample the GPUs of the nodes that work alone."""

from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Collective, Purpose
from railcheck.measure.commands import job_for
from railcheck.measure.launchers import launcher_for
from railcheck.measure.launchers.trial import TriedFirst
from railcheck.measure.readiness import Readiness
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output, Reply
from railcheck.tools import nvidia_smi

_SAMPLE_EVERY_MS = 500


class CollectiveRunner:
    def __init__(self, cluster: Cluster, inventory: Inventory, readiness: Readiness | None = None) -> None:
        self._readiness = readiness
        self._cluster = cluster
        self._inventory = inventory
        self._launcher = TriedFirst(launcher_for(inventory, cluster), inventory)

    def run(self, requests: Sequence[Collective], purpose: Purpose, round_number: int) -> list[Attempt]:
        nccl = self._inventory.document.nccl
        jobs = [job_for(self._inventory, request, self._readiness) for request in requests]
        alone = [job for job in jobs if len(job.nodes) == 1 and nccl.launcher != "kubernetes"]
        # The launcher may run elsewhere, so the sampler cannot ride along in its batch.
        samplers = {job.nodes[0]: _sampler(job.timeout_s + nccl.slurm.wait_s) for job in alone}
        self._cluster.exchange({name: Batch(serve={SAMPLES: each}) for name, each in samplers.items()})
        launched = self._launcher.run(jobs)
        replies = self._cluster.exchange({name: Batch(collect_s=0) for name in samplers})
        attempts = []
        for request, job in zip(requests, launched, strict=True):
            outputs, name = dict(job.outputs), request.nodes[0]
            if name in samplers and (samples := _samples(samplers[name], replies[name])):
                outputs[SAMPLES] = name, samples
            errors = job.launch_error, job.launch_error_at
            attempts.append(Attempt(request, purpose, round_number, outputs, job.lost, job.hosts, *errors))
        return attempts


def _sampler(job_s: float) -> Command:
    """Its job may have to wait for another, and then for an epilog. It is stopped when they have ended."""
    return Command((*nvidia_smi.SAMPLE_ARGV, "-lms", str(_SAMPLE_EVERY_MS)), 3 * job_s, resumes=True)


def _samples(sampler: Command, reply: Reply | Lost) -> Output | None:
    if isinstance(reply, Lost):
        return Output(sampler.argv, None, stderr=f"The node was lost. {reply.message}", problem="stopped")
    return reply.outputs.get(SAMPLES)
