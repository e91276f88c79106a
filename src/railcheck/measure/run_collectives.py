"""Run one round of launched jobs, and sample the GPUs of the nodes that work alone."""

from collections.abc import Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Collective, Purpose
from railcheck.measure.commands import job_for
from railcheck.measure.launchers import launcher_for
from railcheck.remote.protocol import Batch, Cluster, Command, Reply
from railcheck.tools import nvidia_smi

_SAMPLE_EVERY_MS = 500


class CollectiveRunner:
    def __init__(self, cluster: Cluster, inventory: Inventory) -> None:
        self._cluster = cluster
        self._inventory = inventory
        self._launcher = launcher_for(inventory, cluster)

    def run(self, requests: Sequence[Collective], purpose: Purpose, round_number: int) -> list[Attempt]:
        nccl = self._inventory.document.nccl
        alone = [r.nodes[0] for r in requests if len(r.nodes) == 1 and nccl.launcher != "kubernetes"]
        # The launcher may run elsewhere, so the sampler cannot ride along in its batch.
        sampler = Command((*nvidia_smi.SAMPLE_ARGV, "-lms", str(_SAMPLE_EVERY_MS)), 2 * nccl.timeout_s)
        self._cluster.exchange({name: Batch(serve={SAMPLES: sampler}) for name in alone})
        launched = self._launcher.run([job_for(self._inventory, request) for request in requests])
        replies = self._cluster.exchange({name: Batch(collect_s=0) for name in alone})
        attempts = []
        for request, job in zip(requests, launched, strict=True):
            outputs, name = dict(job.outputs), request.nodes[0]
            if isinstance(reply := replies.get(name), Reply) and SAMPLES in reply.outputs:
                outputs[SAMPLES] = name, reply.outputs[SAMPLES]
            attempts.append(
                Attempt(request, purpose, round_number, outputs, job.lost, job.hosts, job.launch_error)
            )
        return attempts
