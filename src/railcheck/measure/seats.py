"""Who can take part in a benchmark, in the order in which they partner each other."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property

from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.applicability import skip_reason
from railcheck.judge.benchmark import Benchmark
from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.scope import Scope

SitsOut = Callable[[Benchmark, str], bool]


def seating(inventory: Inventory, names: Iterable[str]) -> tuple[str, ...]:
    """Neighbours are on different leaves, as far as the cabling plan shows them."""

    def leaf(name: str) -> str | None:
        rails = inventory.declared[name].rails if name in inventory.declared else ()
        return switch_key(rails[0].cable.switch) if rails and rails[0].cable else None

    return tuple(pairings.across_leaves(list(names), leaf))


def job_kind(node: NodeSpec) -> Hashable:
    """Equal for the nodes whose collectives should be equally fast."""
    rails = tuple((port.link_layer, port.rate_gbps) for port in node.rails)
    return node.expect.gpus, node.expect.gpu_model, node.expect.nvls, rails


def link_layers(node: NodeSpec) -> Hashable:
    return frozenset(port.link_layer for port in node.rails)


class Seats:
    def __init__(self, inventory: Inventory, scope: Scope, sits_out: SitsOut) -> None:
        self.inventory = inventory
        self.scope = scope
        self.position = {name: position for position, name in enumerate(inventory.nodes)}
        self._sits_out = sits_out
        self._loadable = set(scope.loadable)
        self._present: dict[Benchmark, dict[str, None]] = {}

    def of(self, benchmark: Benchmark) -> list[str]:
        """Of the nodes that are equipped for it, and the empty ones."""
        return [
            name
            for name in self._all
            if name not in self.inventory.declared or self.is_equipped(benchmark, name)
        ]

    def is_equipped(self, benchmark: Benchmark, name: str) -> bool:
        node = self.inventory.declared[name]
        has_ports = node.rails or not benchmark.uses_rails
        return bool(has_ports) and not skip_reason(benchmark.only, self.inventory, node, None)

    def rows(self, benchmark: Benchmark, kind_of: Callable[[NodeSpec], Hashable]) -> list[list[str]]:
        """`of`, split by kind. An empty seat stays in the row of the one before it."""
        declared, seats = self.inventory.declared, self.of(benchmark)
        kinds = {name: kind_of(declared[name]) for name in seats if name in declared}
        rows: dict[Hashable, list[str]] = {}
        kind = next(iter(kinds.values()), None)
        for name in seats:
            rows.setdefault(kind := kinds.get(name, kind), []).append(name)
        return list(rows.values())

    def likest(self, name: str, others: Iterable[str]) -> list[str]:
        """Those of its own kind for a job or, without any, those that its rails can reach."""
        nodes, others = self.inventory.declared, [other for other in others if other != name]
        for kind_of in (job_kind, link_layers):
            kind = kind_of(nodes[name])
            if alike := [other for other in others if kind_of(nodes[other]) == kind]:
                return alike
        return []

    def present(self, benchmark: Benchmark) -> dict[str, None]:
        """An ordered set."""
        if benchmark not in self._present:
            loadable = (name for name in self.of(benchmark) if name in self._loadable)
            self._present[benchmark] = {
                name: None for name in loadable if not self._sits_out(benchmark, name)
            }
        return self._present[benchmark]

    def group(self, benchmark: str, nodes: Sequence[str], without_rail: int | None = None) -> Request:
        """In the inventory's order, which keeps NCCL's ring within a leaf as far as it can."""
        return Request(
            benchmark, tuple(sorted(nodes, key=self.position.__getitem__)), without_rail=without_rail
        )

    def without_absent(self, benchmark: Benchmark, nodes: Sequence[str]) -> Request | None:
        """The job of those who are left. One that is left alone is joined by the next in its row of seats."""
        left = [name for name in nodes if name in self.present(benchmark)]
        if len(left) == 1:
            present = list(self.present(benchmark))
            place = present.index(left[0])
            left += self.likest(left[0], present[place:] + present[:place])[:1]
        return self.group(benchmark.name, left) if len(left) > 1 else None

    @cached_property
    def _all(self) -> tuple[str, ...]:
        return self.scope.seats or seating(
            self.inventory, sorted(self._loadable, key=self.position.__getitem__)
        )
