"""Measure, once, all that the selected tests need and the evidence does not hold yet."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from railcheck.judge.benchmarks import keeps_no_log
from railcheck.judge.records import Collective, Purpose, Request, Transfer
from railcheck.measure import bisection, gathering, retests
from railcheck.measure.assessor import Assessor
from railcheck.measure.estimate import Step, steps_for, wave_seconds
from railcheck.measure.needs import Needs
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
        references = (peer for request in needs.compared for peer in assessor.reference(request))
        wanted = {*needs.requests, *references}
        if any(keeps_no_log(assessor.inventory, request) for request in wanted):
            wanted.update(assessor.schedule.requests("cluster"))
        missing = {r for r in wanted if not assessor.attempts(r) and not assessor.readiness.blocker(r)}
        steps = steps_for(assessor.schedule, self._waves, missing)
        self._seconds_left = sum(step.seconds for step in steps)

        self._run_steps("RDMA", [step for step in steps if step.is_rdma])
        self._retest("RDMA", retests.MOST_ROUNDS, lambda: retests.next_retests(assessor, needs.requests))
        self._run_steps("NCCL", [step for step in steps if not step.is_rdma])
        jobs = {request: None for request in needs.requests if isinstance(request, Collective)}
        if any(assessor.latest_grade(job) in ("bad", "void") for job in jobs):
            suspects, most = Suspects(assessor), bisection.most_rounds(len(assessor.scope.loadable))
            self._retest("NCCL", most, lambda: bisection.Bisection(assessor, suspects).next_round(jobs))
        self._read_counters()

    def _read_counters(self) -> None:
        loaded = {name for request in self._store.records.attempts for name in nodes_of(request)}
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
