"""The scheduled rounds that a set of requests takes, and roughly how long."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from railcheck.judge.benchmark import Benchmark, OnNode, Task
from railcheck.judge.catalogue import SERIES
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Request
from railcheck.measure.schedule import Schedule
from railcheck.measure.shapes.node.rounds import start_delays_s
from railcheck.measure.waves import Waves


@dataclass(frozen=True, slots=True)
class Step:
    """One round."""

    benchmark: Benchmark
    waves: Sequence[Sequence[Request]]
    wave_seconds: float

    @property
    def seconds(self) -> float:
        return self.wave_seconds * len(self.waves)


def steps_for(schedule: Schedule, fleet: Fleet, waves: Waves, wanted: Collection[Request]) -> list[Step]:
    steps, left = [], set(wanted)
    names = {request.benchmark for request in left}
    for benchmark in [each for each in SERIES.values() if each.name in names]:
        for scheduled in schedule.rounds(benchmark):
            if requests := [request for request in scheduled if request in left]:
                left.difference_update(requests)
                steps.append(step_for(benchmark, requests, schedule, fleet, waves))
    return steps


def step_for(
    benchmark: Benchmark, requests: Sequence[Request], schedule: Schedule, fleet: Fleet, waves: Waves
) -> Step:
    parts = [wave for wave in waves.split(requests) for _ in range(schedule.attempts_due(benchmark))]
    seconds = benchmark.seconds(Task(requests[0], fleet, schedule.scope.soak_s))
    return Step(benchmark, parts, seconds + max(start_delays_s(parts[0]).values(), default=0))


def soaks(steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """Those of the GPUs, whose first wave runs beside the others: those of the network."""
    long = [step for step in steps if step.benchmark.intervals]
    of_gpus = [step for step in long if isinstance(step.benchmark.shape, OnNode)]
    return of_gpus, [step for step in long if not isinstance(step.benchmark.shape, OnNode)]


def total_seconds(steps: Sequence[Step]) -> float:
    of_gpus, of_network = soaks(steps)
    shared = min(of_gpus[0].wave_seconds, sum(step.seconds for step in of_network)) if of_gpus else 0
    return sum(step.seconds for step in steps) - shared
