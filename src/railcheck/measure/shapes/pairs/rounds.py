"""Which ports meet, and when."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import cast

from railcheck.inventory.model import NodeSpec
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
    """Among nodes with like ports, as a slower partner would hide a loss. One without any comes last."""
    present = seats.present(benchmark)
    rows = seats.rows(benchmark, partial(port_kind, benchmark))
    members = [[name for name in row if name in present] for row in rows]
    found = pairings.side_by_side(_rounds_among(seats, benchmark, row) for row in rows)
    lone = (row[0] for row in members if len(row) == 1)
    further = dict.fromkeys(transfer for name in lone for transfer in _with_unlike(seats, benchmark, name))
    return found + pairings.in_rounds(further, lambda transfer: list(map(str, transfer.ends)))


def port_kind(benchmark: Benchmark, node: NodeSpec) -> Hashable:
    ports = ((number, node.ports[number]) for number in _numbers(benchmark, node))
    return tuple((number, port.lane, port.rate_gbps, port.pcie, port.gpu_pcie) for number, port in ports)


def _numbers(benchmark: Benchmark, node: NodeSpec) -> list[int]:
    shape = benchmark.shape if isinstance(benchmark.shape, PortPairs) else PortPairs()
    return [number for number in shape.numbers_on(node) if node.ports[number].gpus or not benchmark.uses_gpus]


def _rounds_among(seats: Seats, benchmark: Benchmark, row: Sequence[str]) -> list[list[Request]]:
    shape, present = cast(PortPairs, benchmark.shape), seats.present(benchmark)
    members = [name for name in row if name in present]
    if _takes_every_pair(seats, benchmark):
        tournament = pairings.tournament(row)
        meetings = [[(a, b) for a, b in pairs if a in present and b in present] for pairs in tournament]
        if shape.returns:
            meetings = [[(b, a) for a, b in pairs] for pairs in meetings]
    else:
        meetings = pairings.ring(members)
    numbers = _numbers(benchmark, seats.inventory.nodes[members[0]]) if members else []
    if shape.to_next_rail:
        lanes = [(rail, (rail + 1) % len(numbers)) for rail in numbers if len(numbers) > 1]
    else:
        lanes = [(number, number) for number in numbers]
    return [[Request(benchmark.name, pair, lane) for pair in pairs for lane in lanes] for pairs in meetings]


def _with_unlike(seats: Seats, benchmark: Benchmark, name: str) -> Iterator[Request]:
    """Each of the node's ports, both ways, with the fastest that it can reach."""
    nodes = seats.inventory.nodes
    for number in _numbers(benchmark, nodes[name]) if benchmark.shape != PortPairs(to_next_rail=True) else ():
        lane = nodes[name].ports[number].lane
        facing = (
            (other, nodes[other].number_facing(lane)) for other in seats.present(benchmark) if other != name
        )
        ends = [
            (other, at) for other, at in facing if at is not None and at in _numbers(benchmark, nodes[other])
        ]
        if partner := max(ends, key=lambda end: nodes[end[0]].ports[end[1]].rate_gbps, default=None):
            yield Request.between(benchmark.name, (name, number), partner)
            yield Request.between(benchmark.name, partner, (name, number))


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    if cast(PortPairs, benchmark.shape).to_next_rail:
        return "the inventory declares one rail"
    return "no two nodes have GPUDirect, or no rail names its GPU"


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    """One for each pair; or with all pairs, one for each port that sends."""
    pairs = {request: subjects_of(seats.inventory, request) for request in requests}
    crosses = cast(PortPairs, benchmark.shape).to_next_rail
    alone = [] if crosses or benchmark.uses_gpus else _without_partner(seats, benchmark, requests)
    if _takes_every_pair(seats, benchmark):
        by_sender: defaultdict[Subject, list[Request]] = defaultdict(list)
        for request, (sender, _) in pairs.items():
            by_sender[sender].append(request)
        return [
            Case(f"{port.node}-{port.hca}", (port,), tuple(sent)) for port, sent in by_sender.items()
        ] + alone
    return [
        Case(
            f"{a.node}-{a.hca}-{b.node}-{b.hca}" if crosses else f"{a.node}-{b.node}-{a.hca}",
            (a, b),
            (request,),
        )
        for request, (a, b) in pairs.items()
    ] + alone


def _without_partner(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    """A port that faces no other is not checked, and must not pass for tested."""
    paired = {end for request in requests for end in request.ends}
    nodes = (seats.inventory.nodes[name] for name in seats.scope.nodes if seats.is_equipped(benchmark, name))
    ports = (
        node.ports[at] for node in nodes for at in _numbers(benchmark, node) if (node.name, at) not in paired
    )
    return [Case(f"{port.node}-{port.label}", (Subject(port.node, port.label),)) for port in ports]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    return blockers.first_of(readiness.port_blocker(end, benchmark) for end in request.ends)


def sits_out(readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
    return bool(readiness.node_blocker(name))


def likeness(readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
    hardware = tuple(
        (port.rate_gbps, port.pcie, port.gpu_pcie) for port in ports_of(readiness.fleet.inventory, request)
    )
    if not isinstance(benchmark.shape, PortPairs) or benchmark.shape.fills_link:
        return hardware
    sender, receiver = map(readiness.leaf, request.ends)
    return hardware, sender == receiver


def _takes_every_pair(seats: Seats, benchmark: Benchmark) -> bool:
    return seats.scope.pairing == "all" and benchmark.intervals is None
