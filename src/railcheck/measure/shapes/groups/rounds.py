"""Which nodes form a job, and when."""

from collections.abc import Hashable, Sequence
from typing import cast

from railcheck.judge import blockers
from railcheck.judge.benchmark import Benchmark, Groups, subjects_of
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case

_SMALLEST_RUNG = 4


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    size, nodes = cast(Groups, benchmark.shape).size, seats.inventory.nodes
    if size == "node":
        return [
            [Request(benchmark.name, (name,)) for name in seats.scope.nodes if nodes[name].expect.gpus > 1]
        ]
    row, present = seats.of(benchmark), seats.present(benchmark)
    if size == "pair":
        seated = (pair for pairs in pairings.ring(row)[::2] for pair in pairs)
        jobs = dict.fromkeys(filter(None, (seats.without_absent(benchmark, pair) for pair in seated)))
        return pairings.in_rounds(jobs, lambda job: job.nodes)
    if size == "cluster":
        return [[seats.group(benchmark.name, list(present))]] if len(present) > 1 else []
    rungs = []
    for rung in range(len(row).bit_length()):
        seated_groups = pairings.groups_of(_SMALLEST_RUNG * 2**rung, row)
        groups = ([name for name in group if name in present] for group in seated_groups)
        rungs.append(
            [seats.group(benchmark.name, group) for group in groups if 1 < len(group) < len(present)]
        )
    return rungs


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    return {
        "node": "a collective needs two GPUs",
        "ladder": f"there is no rung between a pair and {len(seats.present(benchmark))} nodes",
    }.get(cast(Groups, benchmark.shape).size, "no two nodes have GPUs and GPUDirect to test")


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    def name(nodes: tuple[str, ...]) -> str:
        names = {"ladder": f"{len(nodes)}-nodes-from-{nodes[0]}", "cluster": "cluster"}
        return names.get(cast(Groups, benchmark.shape).size) or "-".join(nodes)

    return [Case(name(job.nodes), subjects_of(seats.inventory, job), (job,)) for job in requests]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    if not readiness.fleet.inventory.document.nccl.ranks_run_on_hosts:
        return None  # The scheduler decides, and the nodes need not be reachable from here.
    rails = range(len(readiness.fleet.inventory.document.fabric.rails) if len(request.nodes) > 1 else 0)
    used = [rail for rail in rails if rail != request.without_rail]
    return blockers.first_of(readiness.host_blocker(name, benchmark, used) for name in request.nodes)


def sits_out(readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
    return bool(blocker(readiness, benchmark, Request(benchmark.name, (name, name))))


def likeness(readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
    expects = (readiness.fleet.inventory.nodes[name].expect for name in request.nodes)
    return frozenset((expect.gpus, expect.gpu_model, expect.nvls) for expect in expects)
