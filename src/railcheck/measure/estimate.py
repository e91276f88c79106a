"""The scheduled rounds that a set of requests takes, and roughly how long."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from railcheck.judge.benchmarks import TRANSFERS, is_mpi, perftest_options
from railcheck.judge.records import Request, Transfer
from railcheck.judge.sizes import largest_bytes, sweep_seconds, transfer_seconds
from railcheck.measure.schedule import SERIES, Schedule
from railcheck.measure.waves import Waves

_PERFTEST_SETUP_S = 3
_LATENCY_S = 2
_JOB_S = 45
_MPI_JOB_S = 10


@dataclass(frozen=True, slots=True)
class Step:
    """One round."""

    series: str
    waves: Sequence[Sequence[Request]]
    seconds: float

    @property
    def is_rdma(self) -> bool:
        return self.series in TRANSFERS


def steps_for(schedule: Schedule, waves: Waves, wanted: Collection[Request]) -> list[Step]:
    steps = []
    left = set(wanted)
    benchmarks = {request.benchmark for request in left}
    for series in SERIES:
        if series in TRANSFERS and series not in benchmarks:
            continue
        for scheduled in schedule.rounds(series):
            if not (requests := [request for request in scheduled if request in left]):
                continue
            left.difference_update(requests)
            repeats = schedule.soak_intervals if series == "soak" else 1
            parts = [wave for wave in waves.split(requests) for _ in range(repeats)]
            steps.append(Step(series, parts, sum(wave_seconds(schedule, wave) for wave in parts)))
    return steps


def wave_seconds(schedule: Schedule, wave: Sequence[Request]) -> float:
    request, inventory = wave[0], schedule.inventory
    if is_mpi(request):
        return _MPI_JOB_S
    if not isinstance(request, Transfer):
        return max(_JOB_S, sweep_seconds(inventory, request, largest_bytes(inventory, request)))
    options = perftest_options(request.benchmark, inventory.document, schedule.scope.soak_s)
    return _PERFTEST_SETUP_S + (transfer_seconds(options, inventory.document.fabric.rate_gbps) or _LATENCY_S)
