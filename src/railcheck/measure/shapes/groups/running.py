"""Run one round of launched jobs, and sample the GPUs of the nodes that work alone."""

from collections.abc import Collection, Iterator, Sequence
from typing import cast

from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import OVER_NVLINK, Job
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.load import SAMPLES
from railcheck.judge.records import Attempt, Purpose, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.launchers import describe, launcher_for
from railcheck.measure.launchers.trial import TriedFirst
from railcheck.measure.shapes.groups import bisection, domain_search
from railcheck.measure.shapes.pairs.suspects import Suspects
from railcheck.remote.protocol import Batch, Cluster, Command, Lost, Output, Reply
from railcheck.tools import nvidia_smi

_SAMPLE_EVERY_MS = 500


class GroupPhase:
    title = "NCCL"

    def __init__(self, cluster: Cluster, judged: JudgedRun) -> None:
        self._cluster = cluster
        self._judged = judged
        self._launcher = launcher_for(judged.inventory, cluster)
        if judged.inventory.document.nccl.launcher != "direct":
            self._launcher = TriedFirst(self._launcher, judged.inventory)

    def stand_ins(self, blocked: Collection[Request]) -> list[Request]:
        seats, jobs = self._judged.sound_schedule.seats, (job for job in blocked if len(job.nodes) > 1)
        return list(
            filter(None, (seats.without_absent(BENCHMARKS[job.benchmark], job.nodes) for job in jobs))
        )

    def retests(self, wanted: Collection[Request]) -> Iterator[Sequence[Request]]:
        """Find the bad members of the jobs that failed, repeat the jobs without them, and so on again."""
        judged = self._judged
        domains = [job for job in wanted if job.benchmark == OVER_NVLINK]
        for _ in range(domain_search.MOST_ROUNDS):
            failed = (job for job in domains if judged.latest_grade(job) == "bad")
            planned = [
                each for job in failed for each in domain_search.DomainSearch(judged, job).next_round()
            ]
            if not planned:
                break
            yield planned
        wanted = {job: None for job in wanted if job.benchmark != OVER_NVLINK}
        if all(judged.latest_grade(job) in ("good", None) for job in wanted):
            return
        suspects = Suspects(judged)
        for _ in range(bisection.MOST_PASSES):
            for _ in range(bisection.most_rounds(len(judged.scope.loadable))):
                if not (jobs := bisection.Bisection(judged, suspects).next_round(wanted)):
                    break
                yield jobs
            yield from (repeats := bisection.Bisection(judged, suspects).repeats(wanted))
            if all(judged.latest_grade(job) != "bad" for jobs in repeats for job in jobs):
                return

    @staticmethod
    def describe(judged: JudgedRun, request: Request) -> list[str]:
        return [f"{fold(request.nodes)}: {describe(judged.inventory, _job(judged, request))}"]

    def run(self, requests: Sequence[Request], purpose: Purpose, round_number: int) -> list[Attempt]:
        nccl = self._judged.inventory.document.nccl
        jobs = [_job(self._judged, request) for request in requests]
        alone = [job for job in jobs if len(job.nodes) == 1 and nccl.ranks_run_on_hosts]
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


def _job(judged: JudgedRun, request: Request) -> Job:
    return cast(Job, BENCHMARKS[request.benchmark].command(judged.task(request)))


def _sampler(job_s: float) -> Command:
    """Its job may have to wait for another, and then for an epilog. It is stopped when they have ended."""
    return Command((*nvidia_smi.SAMPLE_ARGV, "-lms", str(_SAMPLE_EVERY_MS)), 3 * job_s, resumes=True)


def _samples(sampler: Command, reply: Reply | Lost) -> Output | None:
    if isinstance(reply, Lost):
        return Output(sampler.argv, None, stderr=f"The node was lost. {reply.message}", problem="stopped")
    return reply.outputs.get(SAMPLES)
