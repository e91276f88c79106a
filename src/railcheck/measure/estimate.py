"""The scheduled rounds that a set of requests takes, and roughly how long."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from railcheck.judge.benchmark import Benchmark, Task
from railcheck.judge.catalogue import SERIES
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Request
from railcheck.measure.schedule import Schedule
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
                parts = [
                    wave for wave in waves.split(requests) for _ in range(schedule.attempts_due(benchmark))
                ]
                steps.append(
                    Step(benchmark, parts, benchmark.seconds(Task(requests[0], fleet, schedule.scope.soak_s)))
                )
    return steps
