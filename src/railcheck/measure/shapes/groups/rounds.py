"""Which nodes form a job, and when."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import cast

from railcheck.judge import blockers
from railcheck.judge.benchmark import Benchmark, Groups, subjects_of
from railcheck.judge.catalogue.nccl import DOMAIN_ALL_REDUCE, SITE_ALL_REDUCE
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats, job_kind, link_layers
from railcheck.measure.shapes.case import Case

_SMALLEST_RUNG = 4


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    size, nodes = cast(Groups, benchmark.shape).size, seats.inventory.nodes
    if size == "node":
        return [
            [Request(benchmark.name, (name,)) for name in seats.scope.nodes if nodes[name].expect.gpus > 1]
        ]
    present = seats.present(benchmark)
    if size == "pair":
        rows = seats.rows(benchmark, job_kind)
        seated: list[Sequence[str]] = [
            pair for row in rows for pairs in pairings.ring(row)[::2] for pair in pairs
        ]
        seated += [row for row in rows if len(row) == 1]
        jobs = dict.fromkeys(filter(None, (seats.without_absent(benchmark, pair) for pair in seated)))
        return pairings.in_rounds(jobs, lambda job: job.nodes)
    if size == "ladder":
        return pairings.side_by_side(_rungs(seats, benchmark, row) for row in seats.rows(benchmark, job_kind))
    rows = seats.rows(benchmark, attrgetter("nvlink_domain") if size == "domain" else link_layers)
    groups = ([name for name in row if name in present] for row in rows)
    return [[seats.group(benchmark.name, group) for group in groups if len(group) > 1]]


def _rungs(seats: Seats, benchmark: Benchmark, row: Sequence[str]) -> list[list[Request]]:
    """The last is the whole row, unless that is the cluster."""
    present = seats.present(benchmark)
    rungs: list[list[Request]] = []
    for rung in range(len(row).bit_length() if len(row) > 2 else 0):
        seated_groups = pairings.groups_of(_SMALLEST_RUNG * 2**rung, row)
        groups = ([name for name in group if name in present] for group in seated_groups)
        rungs.append(
            [seats.group(benchmark.name, group) for group in groups if 1 < len(group) < len(present)]
        )
        if len(row) <= _SMALLEST_RUNG * 2**rung:
            break
    return rungs


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    return {
        "node": "a collective needs two GPUs",
        "domain": "no NVLink domain has two nodes to test",
        "ladder": f"there is no rung between a pair and {len(seats.present(benchmark))} nodes",
    }.get(cast(Groups, benchmark.shape).size, "no two nodes have GPUs and GPUDirect to test")


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    def name(nodes: tuple[str, ...]) -> str:
        names = {
            "domain": f"domain-{seats.inventory.nodes[nodes[0]].nvlink_domain}",
            "ladder": f"{len(nodes)}-nodes-from-{nodes[0]}",
            "cluster": "cluster" if len(requests) == 1 else f"cluster-from-{nodes[0]}",
        }
        return names.get(cast(Groups, benchmark.shape).size) or "-".join(nodes)

    return [Case(name(job.nodes), subjects_of(seats.inventory, job), (job,)) for job in requests]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    inventory = readiness.fleet.inventory
    # Otherwise the scheduler decides, and the nodes need not be reachable from here.
    for name in request.nodes if inventory.document.nccl.ranks_run_on_hosts else ():
        rails = range(
            len(inventory.nodes[name].rails) if len(request.nodes) > 1 and benchmark.uses_rails else 0
        )
        if found := readiness.host_blocker(
            name, benchmark, [rail for rail in rails if rail != request.without_rail]
        ):
            return found
    is_site_on = benchmark is SITE_ALL_REDUCE and inventory.document.nccl.env.get("NCCL_MNNVL_ENABLE") != "0"
    members = [name for name in request.nodes if inventory.nodes[name].nvlink_domain]
    if len(members) > 1 and (benchmark is DOMAIN_ALL_REDUCE or is_site_on):
        return blockers.first_of(map(readiness.nvlink_blocker, members))
    return None


def sits_out(readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
    return bool(blocker(readiness, benchmark, Request(benchmark.name, (name, name))))


def likeness(readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
    return frozenset(job_kind(readiness.fleet.inventory.nodes[name]) for name in request.nodes)
