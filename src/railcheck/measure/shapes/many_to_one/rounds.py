"""Small groups of nodes, in which each takes its turn to receive from the others."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from railcheck.judge import blockers
from railcheck.judge.benchmark import Benchmark, subjects_of
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case
from railcheck.measure.shapes.pairs.rounds import likeness, port_kind, sits_out

__all__ = ["FEWEST_SENDERS", "blocker", "cases", "likeness", "rounds", "sits_out", "why_none"]

FEWEST_SENDERS = 2
_SENDERS = 3


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    rows = seats.rows(benchmark, partial(port_kind, benchmark))
    turns: defaultdict[int, list[Request]] = defaultdict(list)
    for group in filter(None, (group for row in rows for group in _groups(row, seats.present(benchmark)))):
        rails = range(len(seats.inventory.nodes[group[0]].rails))
        for turn, receiver in enumerate(group):
            nodes = (*(group[turn + 1 :] + group[:turn])[:_SENDERS], receiver)
            turns[turn] += [Request(benchmark.name, nodes, (rail,) * len(nodes)) for rail in rails]
    return list(turns.values())


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    return f"many to one needs {FEWEST_SENDERS + 1} nodes"


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    """One for each port that receives."""
    receivers = {subjects_of(seats.inventory, request)[-1]: request for request in requests}
    in_order = sorted(receivers, key=lambda port: seats.position[port.node])
    return [Case(f"{port.node}-{port.hca}", (port,), (receivers[port],)) for port in in_order]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    """A sender whose port is down is left out, as long as enough remain."""
    *of_senders, of_receiver = (readiness.port_blocker(end, benchmark) for end in request.ends)
    too_few = of_senders.count(None) < FEWEST_SENDERS
    of_nodes = map(readiness.node_blocker, request.nodes)
    return of_receiver or blockers.first_of(of_senders if too_few else of_nodes)


def _groups(row: Sequence[str], present: Collection[str]) -> list[list[str]]:
    """By seats, so that a node that leaves changes only its own group. One too small joins the next."""
    groups: list[list[str]] = [[]]
    for start in range(0, len(row), _SENDERS + 1):
        if len(groups[-1]) > FEWEST_SENDERS:
            groups.append([])
        groups[-1] += [name for name in row[start : start + _SENDERS + 1] if name in present]
    if len(groups[-1]) <= FEWEST_SENDERS:
        rest = groups.pop()
        if groups:
            groups[-1] += rest
    return groups
