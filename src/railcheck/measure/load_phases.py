"""Measure, once, all that the selected tests need and the evidence does not hold yet."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from railcheck.judge.benchmark import Groups, LeafToLeaf, ManyToOne, OnNode, PortPairs
from railcheck.judge.catalogue import BENCHMARKS, nccl, perftest
from railcheck.judge.catalogue.nccl.sizes import keeps_no_log
from railcheck.judge.records import Purpose, Request
from railcheck.measure import gathering
from railcheck.measure.estimate import Step, soaks, step_for, steps_for, total_seconds
from railcheck.measure.idle import IdleNodes
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.needs import Needs
from railcheck.measure.shapes.groups.running import GroupPhase
from railcheck.measure.shapes.leaf_to_leaf.running import LeafPhase, leaf_rounds
from railcheck.measure.shapes.many_to_one.running import IncastPhase
from railcheck.measure.shapes.node.running import NodePhase
from railcheck.measure.shapes.pairs.running import PairPhase
from railcheck.measure.shapes.phase import Phase
from railcheck.measure.store import Store
from railcheck.measure.waves import Waves
from railcheck.remote.protocol import Cluster

PHASES: dict[type, type[Phase]] = {
    OnNode: NodePhase,
    PortPairs: PairPhase,
    LeafToLeaf: LeafPhase,
    Groups: GroupPhase,
    ManyToOne: IncastPhase,
}
"""By shape, in the order of running: what fails in one phase explains failures in the next."""


@dataclass(frozen=True, slots=True)
class Progress:
    activity: str
    seconds_left: float | None = None
    """Of the scheduled rounds. Retests cannot be foreseen."""


def missing_requests(judged: JudgedRun, needs: Needs, wanted: Iterable[Request]) -> set[Request]:
    """Those that can run and have not, with what they must be compared with or rest on."""
    references = (peer for request in needs.compared for peer in judged.reference(request))
    needed = {*wanted, *references}
    if any(keeps_no_log(judged.inventory, request) for request in needed):
        needed.update(judged.sound_schedule.requests(nccl.ALL_REDUCE))
    return {r for r in needed if not judged.attempts(r) and not judged.blocker(r)}


class LoadPhases:
    """Each shape's rounds and then its retests. The facts are read again before many to one, the last."""

    def __init__(
        self,
        cluster: Cluster,
        judged: JudgedRun,
        store: Store,
        tell: Callable[[Progress], None],
        idle: IdleNodes | None = None,
    ) -> None:
        self._idle = idle
        self._cluster = cluster
        self._judged = judged
        self._store = store
        self._tell = tell
        self._waves = Waves(judged.inventory, judged.readiness)
        attempts = (attempt for tries in store.records.attempts.values() for attempt in tries)
        self._round = max((attempt.round for attempt in attempts), default=0)
        self._seconds_left = 0.0

    def run(self, needs: Needs, has_failed_enough: Callable[[], bool] = lambda: False) -> None:
        judged = self._judged
        phases = {shape: phase(self._cluster, judged) for shape, phase in PHASES.items()}
        wanted = {}
        for shape, phase in phases.items():
            own = [each for each in needs.requests if isinstance(BENCHMARKS[each.benchmark].shape, shape)]
            wanted[shape] = dict.fromkeys([*own, *phase.stand_ins(list(filter(judged.blocker, own)))])
        missing = missing_requests(judged, needs, (each for own in wanted.values() for each in own))
        steps = steps_for(judged.sound_schedule, judged.fleet, self._waves, missing)
        self._seconds_left = total_seconds(steps)
        short = [step for step in steps if not step.benchmark.intervals]
        for shape, phase in phases.items():
            if has_failed_enough():
                self._tell(Progress("Enough has failed for -x or --maxfail, so the load ends here"))
                self._read_counters()
                return
            if shape is LeafToLeaf and needs.leaf_load:
                wanted[shape] = self._load_leaves(phase)
            if shape is ManyToOne:  # It is meant to congest, so what it loses is judged on its own.
                self._read_counters()
            self._run_steps(phase, [step for step in short if isinstance(step.benchmark.shape, shape)])
            if shape is PortPairs:
                self._soak(phase, *soaks(steps))
            for number, requests in enumerate(phase.retests(wanted[shape]), 1):
                self._round += 1
                self._tell(Progress(f"{phase.title} retest {number}: {len(requests)} to measure"))
                for wave in self._waves.split(requests):
                    for _ in range(judged.schedule.retest_attempts(BENCHMARKS[wave[0].benchmark])):
                        self._measure(phase, wave, "retest")

    def _load_leaves(self, phase: Phase) -> dict[Request, None]:
        judged, rounds = self._judged, leaf_rounds(self._judged)
        # A port whose writes are carried over may be down or in use by now.
        missing = (
            [load for load in loads if not (judged.attempts(load) or judged.blocker(load))]
            for loads in rounds
        )
        steps = [
            step_for(perftest.LEAF_LOAD, loads, judged.schedule, judged.fleet, self._waves)
            for loads in missing
            if loads
        ]
        self._seconds_left += total_seconds(steps)
        self._run_steps(phase, steps)
        return {load: None for loads in rounds for load in loads}

    def _soak(self, network: Phase, of_gpus: list[Step], of_network: list[Step]) -> None:
        """Together, since some faults of power and cooling show only then."""
        gpus = NodePhase(self._cluster, self._judged)
        if not (of_gpus and of_network):
            self._run_steps(network, of_network)
            self._run_steps(gpus, of_gpus)
            return
        [step] = of_gpus
        first, *others = step.waves
        self._round += 1
        seconds = max(self._judged.scope.soak_s or 0, sum(each.seconds for each in of_network))
        with gpus.soaking(self._still_free(first), self._round, seconds) as attempts:
            self._run_steps(network, of_network)
            self._tell(Progress("Waiting for the end of the GPUs' soak"))
        self._store.add_attempts(attempts)
        self._run_steps(gpus, [replace(step, waves=others)] if others else [])

    def _read_counters(self) -> None:
        ran = (
            request for request, attempts in self._store.records.attempts.items() if attempts[-1].run is None
        )
        loaded = {name for request in ran for name in request.nodes}
        if loaded & self._store.records.nodes["before"].keys():
            self._tell(Progress("Reading counters and kernel logs"))
            gathering.read_again(self._cluster, self._judged.fleet, loaded, self._store)

    def _run_steps(self, phase: Phase, steps: Sequence[Step]) -> None:
        for number, step in enumerate(steps, 1):
            self._round += 1
            for part, wave in enumerate(step.waves, 1):
                of_waves = f", part {part} of {len(step.waves)}" if len(step.waves) > 1 else ""
                what = f"{step.benchmark.key}{of_waves}, {len(wave)} at once"
                self._tell(
                    Progress(f"{phase.title} round {number} of {len(steps)}: {what}", self._seconds_left)
                )
                self._measure(phase, wave, "scheduled")
                self._seconds_left -= step.wave_seconds

    def _measure(self, phase: Phase, wave: Sequence[Request], purpose: Purpose) -> None:
        if wave := self._still_free(wave):
            self._store.add_attempts(phase.run(wave, purpose, self._round))

    def _still_free(self, wave: Sequence[Request]) -> Sequence[Request]:
        if not self._idle:
            return wave
        names = {name for request in wave for name in request.nodes if not self._judged.readiness.taken(name)}
        if taken := self._idle.taken(names):
            self._store.add_records("before", taken)
        return [request for request in wave if not any(map(self._judged.readiness.taken, request.nodes))]
