"""Every measurement that an inventory defines, as rounds, and as the cases that tests are made from."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Protocol

from railcheck.inventory.model import Inventory
from railcheck.judge import applicability
from railcheck.judge.benchmark import Benchmark, Groups, LeafToLeaf, ManyToOne, OnNode, PortPairs
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.readiness import Readiness
from railcheck.measure.scope import Scope
from railcheck.measure.seats import Seats, SitsOut
from railcheck.measure.shapes.case import Case
from railcheck.measure.shapes.groups import rounds as of_groups
from railcheck.measure.shapes.leaf_to_leaf import rounds as of_leaves
from railcheck.measure.shapes.many_to_one import rounds as of_incasts
from railcheck.measure.shapes.node import rounds as of_nodes
from railcheck.measure.shapes.pairs import rounds as of_pairs

_MOST_RETEST_INTERVALS = 15
"""A fault that spoils three intervals in ten spares this many in a row once in 200 times."""


class Rounds(Protocol):
    """What a shape's `rounds` module provides."""

    def rounds(self, seats: Seats, benchmark: Benchmark) -> list[list[Request]]: ...

    def why_none(self, seats: Seats, benchmark: Benchmark) -> str | None: ...

    def cases(self, seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]: ...

    def blocker(self, readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None: ...

    def sits_out(self, readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
        """The node can take part with no other."""

    def likeness(self, readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
        """Equal for measurements that should give equal values."""


_ROUNDS: dict[type, Rounds] = {
    OnNode: of_nodes,
    PortPairs: of_pairs,
    LeafToLeaf: of_leaves,
    ManyToOne: of_incasts,
    Groups: of_groups,
}


def rounds_of(benchmark: Benchmark) -> Rounds:
    return _ROUNDS[type(benchmark.shape)]


def needs_partner(benchmark: Benchmark) -> bool:
    return not isinstance(benchmark.shape, OnNode) and benchmark.shape != Groups("node")


class Schedule:
    """Follows from the inventory, the cabling plan and the scope alone.

    With `sits_out`, it is the schedule that excluding those nodes would give.
    """

    def __init__(self, inventory: Inventory, scope: Scope, sits_out: SitsOut = lambda *_: False) -> None:
        self.inventory = inventory
        self.scope = scope
        self.seats = Seats(inventory, scope, sits_out)
        self._tested = set(scope.nodes)
        self._rounds: dict[Benchmark, list[list[Request]]] = {}
        self._by_node: dict[Benchmark, defaultdict[str, list[Request]]] = {}

    def skip_reason(self, benchmark: Benchmark) -> str | None:
        """Why the inventory and the options call for no such measurement."""
        inventory, partnered = self.inventory, needs_partner(benchmark)
        reasons = (
            benchmark.is_off(inventory.document, self.scope.soak_s),
            applicability.skip_reason(benchmark.only, inventory, None, None),
            benchmark.uses_rails and not inventory.most_rails and "the inventory declares no rails",
            partnered and len(inventory.nodes) < 2 and "the inventory has one node",
        )
        if reason := next(filter(None, reasons), None):
            return reason
        if self.rounds(benchmark) or self._lacks_partner(benchmark):
            return None
        return rounds_of(benchmark).why_none(self.seats, benchmark)

    def rounds(self, benchmark: Benchmark) -> list[list[Request]]:
        if benchmark not in self._rounds:
            rounds = rounds_of(benchmark).rounds(self.seats, benchmark)
            tested = (
                [each for each in requests if self._tested.intersection(each.nodes)] for requests in rounds
            )
            self._rounds[benchmark] = [requests for requests in tested if requests]
        return self._rounds[benchmark]

    def requests(self, benchmark: Benchmark) -> list[Request]:
        return [request for requests in self.rounds(benchmark) for request in requests]

    def requests_of(self, benchmark: Benchmark, name: str) -> list[Request]:
        if benchmark not in self._by_node:
            self._by_node[benchmark] = defaultdict(list)
            for request in self.requests(benchmark):
                for node in request.nodes:
                    self._by_node[benchmark][node].append(request)
        return self._by_node[benchmark][name]

    def cases(self, benchmark: Benchmark) -> list[Case]:
        if self._lacks_partner(benchmark):
            return [Case(name, (Subject(name),)) for name in self.scope.nodes]
        requests = sorted(self.requests(benchmark), key=lambda request: self.seats.position[request.nodes[0]])
        return rounds_of(benchmark).cases(self.seats, benchmark, requests)

    def attempts_due(self, benchmark: Benchmark) -> int:
        """For each of its requests."""
        return benchmark.intervals(self.scope.soak_s or 0) if benchmark.intervals else 1

    def retest_attempts(self, benchmark: Benchmark) -> int:
        return min(self.attempts_due(benchmark), _MOST_RETEST_INTERVALS)

    def _lacks_partner(self, benchmark: Benchmark) -> bool:
        return needs_partner(benchmark) and len(self.scope.loadable) < 2
