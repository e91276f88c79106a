"""Which leaves meet, and when. That is known only once the nodes are read and their ports measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from railcheck.judge.benchmark import Benchmark
from railcheck.judge.catalogue.perftest import LEAF_LOAD
from railcheck.judge.records import End, Request
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case
from railcheck.measure.shapes.pairs.rounds import blocker, likeness, sits_out

__all__ = ["blocker", "cases", "likeness", "rounds", "rounds_among", "sits_out", "why_none"]

_FEWEST_FLOWS = 2

_ByRail = dict[int, list[End]]


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    return []


def why_none(seats: Seats, benchmark: Benchmark) -> None:
    return None


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    return []


def rounds_among(readiness: Readiness, ports: Iterable[End]) -> list[list[Request]]:
    """The leaves of each rail form a ring, so a bad one fails with two others that each pass elsewhere."""
    leaves: defaultdict[str, _ByRail] = defaultdict(dict)
    for end in ports:
        if leaf := readiness.leaf(end):
            leaves[leaf].setdefault(end[1], []).append(end)
    rings: defaultdict[int, list[str]] = defaultdict(list)
    # Neighbours are of like size, since the smaller of two bounds their load.
    for leaf in sorted(leaves, key=lambda leaf: (-readiness.uplinks(leaf), leaf)):
        rings[_first_rail(leaves[leaf])].append(leaf)
    found: defaultdict[int, list[Request]] = defaultdict(list)
    for ring in rings.values():
        for number, meetings in enumerate(pairings.ring(ring)):
            loads = (_load(readiness, leaves[sender], leaves[receiver]) for sender, receiver in meetings)
            found[number] += [load for load in loads if len(load.nodes) >= 2 * _FEWEST_FLOWS]
    return [loads for loads in found.values() if loads]


def _first_rail(ports: _ByRail) -> int:
    """A stray cable from another rail does not count."""
    most = max(map(len, ports.values()))
    return min(rail for rail, ends in ports.items() if len(ends) * 2 >= most)


def _load(readiness: Readiness, senders: _ByRail, receivers: _ByRail) -> Request:
    ends: list[End] = []
    taken: set[tuple[str, str]] = set()
    for rail in sorted(senders.keys() & receivers.keys()):
        for pair in zip(senders[rail], receivers[rail], strict=False):
            links = {(end[0], readiness.pcie_link(end)) for end in pair}
            if taken.isdisjoint(links):  # Ports that share a PCIe link would slow each other.
                taken |= links
                ends += pair
    return Request.between(LEAF_LOAD.name, *ends)
