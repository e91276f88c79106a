"""Measure, once, all that the selected tests need and the evidence does not hold yet."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from railcheck.judge.benchmarks import keeps_no_log
from railcheck.judge.records import Collective, Purpose, Request, Transfer
from railcheck.measure import bisection, gathering, retests
from railcheck.measure.assessor import Assessor
from railcheck.measure.estimate import Step, steps_for, wave_seconds
from railcheck.measure.needs import Needs
from railcheck.measure.readiness import ends_of
from railcheck.measure.run_collectives import CollectiveRunner
from railcheck.measure.run_transfers import TransferRunner
from railcheck.measure.schedule import nodes_of
from railcheck.measure.store import Store
from railcheck.measure.suspects import Suspects
from railcheck.measure.waves import Waves
from railcheck.remote.protocol import Cluster


@dataclass(frozen=True, slots=True)
class Progress:
    activity: str
    seconds_left: float | None = None
    """Of the scheduled rounds. Retests cannot be foreseen."""


def missing_requests(assessor: Assessor, needs: Needs, wanted: Iterable[Request]) -> set[Request]:
    """Those that can run and have not, with what they must be compared with or rest on."""
    references = (peer for request in needs.compared for peer in assessor.reference(request))
    needed = {*wanted, *references}
    if any(keeps_no_log(assessor.inventory, request) for request in needed):
        needed.update(assessor.sound_schedule.requests("cluster"))
    return {r for r in needed if not assessor.attempts(r) and not assessor.readiness.blocker(r)}


class Campaign:
    """The load phases: RDMA, its retests, NCCL, its retests, and the facts again."""

    def __init__(
        self, cluster: Cluster, assessor: Assessor, store: Store, tell: Callable[[Progress], None]
    ) -> None:
        self._cluster = cluster
        self._assessor = assessor
        self._store = store
        self._tell = tell
        self._waves = Waves(assessor.inventory, assessor.readiness)
        self._transfers = TransferRunner(cluster, assessor)
        self._collectives = CollectiveRunner(cluster, assessor.inventory, assessor.readiness)
        attempts = (attempt for tries in store.records.attempts.values() for attempt in tries)
        self._round = max((attempt.round for attempt in attempts), default=0)
        self._seconds_left = 0.0

    def run(self, needs: Needs) -> None:
        assessor = self._assessor
        wanted = {**needs.requests, **self._stand_ins(needs.requests)}
        missing = missing_requests(assessor, needs, wanted)
        steps = steps_for(assessor.sound_schedule, self._waves, missing)
        self._seconds_left = sum(step.seconds for step in steps)

        self._run_steps("RDMA", [step for step in steps if step.is_rdma])
        self._retest("RDMA", retests.MOST_ROUNDS, lambda: retests.next_retests(assessor, wanted))
        self._run_steps("NCCL", [step for step in steps if not step.is_rdma])
        jobs = {request: None for request in wanted if isinstance(request, Collective)}
        if any(assessor.latest_grade(job) in ("bad", "void") for job in jobs):
            self._localise_jobs(jobs)
        self._read_counters()

    def _stand_ins(self, requests: Collection[Request]) -> dict[Request, None]:
        """What is measured in place of the requests of nodes that sit out. It is just what excluding those
        nodes would ask for, so that `excluded` and --rejudge then need no further load."""
        assessor, sound = self._assessor, self._assessor.sound_schedule
        blocked = [request for request in requests if assessor.readiness.blocker(request)]
        jobs = [job for job in blocked if isinstance(job, Collective) and len(job.nodes) > 1]
        found: list[Request] = [*filter(None, (sound.without_absent(j.benchmark, j.nodes) for j in jobs))]
        orphans = {(t.benchmark, end) for t in blocked if isinstance(t, Transfer) for end in ends_of(t)}
        for benchmark in {benchmark for benchmark, _ in orphans}:
            scheduled = set(assessor.schedule.requests(benchmark))
            found += [
                transfer
                for transfer in sound.requests(benchmark)
                if isinstance(transfer, Transfer) and transfer not in scheduled
                if any((benchmark, end) in orphans for end in ends_of(transfer))
            ]
        return dict.fromkeys(found)

    def _localise_jobs(self, jobs: Collection[Request]) -> None:
        """Find the bad members of the jobs that failed, repeat the jobs without them, and so on again."""
        assessor, suspects = self._assessor, Suspects(self._assessor)
        most = bisection.most_rounds(len(assessor.scope.loadable))
        for _ in range(bisection.MOST_PASSES):
            self._retest("NCCL", most, lambda: bisection.Bisection(assessor, suspects).next_round(jobs))
            repeats = bisection.Bisection(assessor, suspects).repeats(jobs)
            for number, requests in enumerate(repeats, 1):
                self._round += 1
                self._tell(Progress(f"NCCL without the faulty nodes, round {number} of {len(repeats)}"))
                for wave in self._waves.split(requests):
                    self._measure(wave, "retest")
            if all(assessor.latest_grade(job) != "bad" for requests in repeats for job in requests):
                return

    def _read_counters(self) -> None:
        ran = (
            request for request, attempts in self._store.records.attempts.items() if attempts[-1].run is None
        )
        loaded = {name for request in ran for name in nodes_of(request)}
        if loaded & self._store.records.nodes["before"].keys():
            self._tell(Progress("Reading counters and kernel logs"))
            gathering.read_again(self._cluster, self._assessor.fleet, loaded, self._store)

    def _run_steps(self, suite: str, steps: Sequence[Step]) -> None:
        for number, step in enumerate(steps, 1):
            self._round += 1
            for part, wave in enumerate(step.waves, 1):
                of_waves = f", part {part} of {len(step.waves)}" if len(step.waves) > 1 else ""
                activity = (
                    f"{suite} round {number} of {len(steps)}: {step.series}{of_waves}, {len(wave)} at once"
                )
                self._tell(Progress(activity, self._seconds_left))
                self._measure(wave, "scheduled")
                self._seconds_left -= wave_seconds(self._assessor.schedule, wave)

    def _retest(self, suite: str, most_rounds: int, plan: Callable[[], Sequence[Request]]) -> None:
        for number in range(1, most_rounds + 1):
            if not (requests := plan()):
                return
            self._round += 1
            self._tell(
                Progress(f"{suite} retest {number} of at most {most_rounds}: {len(requests)} to measure")
            )
            for wave in self._waves.split(requests):
                self._measure(wave, "retest")

    def _measure(self, wave: Iterable[Request], purpose: Purpose) -> None:
        transfers = [request for request in wave if isinstance(request, Transfer)]
        jobs = [request for request in wave if isinstance(request, Collective)]
        if transfers:
            self._store.add_attempts(self._transfers.run(transfers, purpose, self._round))
        if jobs:
            self._store.add_attempts(self._collectives.run(jobs, purpose, self._round))
