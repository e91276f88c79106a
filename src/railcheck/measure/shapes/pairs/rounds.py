"""Which ports meet, and when."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import cast

from railcheck.judge import blockers
from railcheck.judge.benchmark import Benchmark, PortPairs, ports_of, subjects_of
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    shape, present = cast(PortPairs, benchmark.shape), seats.present(benchmark)
    if _takes_every_pair(seats, benchmark):
        tournament = pairings.tournament(seats.of(benchmark))
        meetings = [[(a, b) for a, b in pairs if a in present and b in present] for pairs in tournament]
        if shape.returns:
            meetings = [[(b, a) for a, b in pairs] for pairs in meetings]
    else:
        meetings = pairings.ring(list(present))
    rails = seats.inventory.document.fabric.rails
    if shape.to_next_rail:
        lanes = [(rail, (rail + 1) % len(rails)) for rail in range(len(rails)) if len(rails) > 1]
    elif shape.other_hcas:
        lanes = [(number, number) for number in shape.lanes(seats.inventory.document.fabric)]
    else:
        lanes = [(number, number) for number, rail in enumerate(rails) if rail.gpu or not benchmark.uses_gpus]
    return [[Request(benchmark.name, pair, lane) for pair in pairs for lane in lanes] for pairs in meetings]


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    if cast(PortPairs, benchmark.shape).to_next_rail:
        return "the inventory declares one rail"
    return "no two nodes have GPUDirect, or no rail names its GPU"


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    """One for each pair; or with all pairs, one for each port that sends."""
    pairs = {request: subjects_of(seats.inventory, request) for request in requests}
    if _takes_every_pair(seats, benchmark):
        by_sender: defaultdict[Subject, list[Request]] = defaultdict(list)
        for request, (sender, _) in pairs.items():
            by_sender[sender].append(request)
        return [Case(f"{port.node}-{port.hca}", (port,), tuple(sent)) for port, sent in by_sender.items()]
    crosses = cast(PortPairs, benchmark.shape).to_next_rail
    return [
        Case(
            f"{a.node}-{a.hca}-{b.node}-{b.hca}" if crosses else f"{a.node}-{b.node}-{a.hca}",
            (a, b),
            (request,),
        )
        for request, (a, b) in pairs.items()
    ]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    return blockers.first_of(readiness.port_blocker(end, benchmark) for end in request.ends)


def sits_out(readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
    return bool(readiness.node_blocker(name))


def likeness(readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
    hardware = tuple((port.rate_gbps, port.pcie) for port in ports_of(readiness.fleet.inventory, request))
    if not isinstance(benchmark.shape, PortPairs) or benchmark.shape.fills_link:
        return hardware
    sender, receiver = map(readiness.leaf, request.ends)
    return hardware, sender == receiver


def _takes_every_pair(seats: Seats, benchmark: Benchmark) -> bool:
    return seats.scope.pairing == "all" and benchmark.intervals is None
