"""Every measurement that an inventory defines, as rounds, and as the cases that tests are made from."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from railcheck.inventory.model import Inventory
from railcheck.inventory.schema import Expect
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.benchmarks import TRANSFERS, soak_interval_s
from railcheck.judge.limits import ends
from railcheck.judge.records import Collective, Request, Transfer
from railcheck.judge.subject import Subject
from railcheck.measure import pairings
from railcheck.measure.scope import Scope

Round = list[Request]

CLUSTER_WIDE = ("all_gather", "reduce_scatter", "alltoall", "site_all_reduce")
SERIES = (*TRANSFERS, "node", "pair", "ladder", "cluster", *CLUSTER_WIDE, "mpi_host", "mpi_gpu")
"""What a test can ask for, in running order. `node` to `cluster` are all_reduce at each scale."""

_SMALLEST_RUNG = 4


@dataclass(frozen=True, slots=True)
class Case:
    """What one test is about."""

    id: str
    subjects: tuple[Subject, ...]
    requests: tuple[Request, ...] = ()


def subjects_of(inventory: Inventory, request: Request) -> tuple[Subject, ...]:
    if isinstance(request, Transfer):
        return tuple(Subject(port.node, port.label) for port in ends(inventory, request))
    return tuple(map(Subject, request.nodes))


def nodes_of(request: Request) -> tuple[str, ...]:
    return (request.sender, request.receiver) if isinstance(request, Transfer) else request.nodes


def seating(inventory: Inventory, names: Iterable[str]) -> tuple[str, ...]:
    """Neighbours are on different leaves, as far as the cabling plan shows them."""

    def leaf(name: str) -> str | None:
        rails = inventory.declared[name].rails if name in inventory.declared else ()
        return switch_key(rails[0].cable.switch) if rails and rails[0].cable else None

    return tuple(pairings.across_leaves(list(names), leaf))


class Schedule:
    """Follows from the inventory, the cabling plan and the scope alone.

    With `sits_out(benchmark, node)`, it is the schedule that excluding those nodes would give.
    """

    def __init__(
        self, inventory: Inventory, scope: Scope, sits_out: Callable[[str, str], bool] = lambda *_: False
    ) -> None:
        self.inventory = inventory
        self.scope = scope
        self._sits_out = sits_out
        self._loadable = set(scope.loadable)
        self._tested = set(scope.nodes)
        self._position = {name: position for position, name in enumerate(inventory.nodes)}
        self._rails = range(len(inventory.document.fabric.rails))
        self._rounds: dict[str, list[Round]] = {}
        self._by_node: dict[str, defaultdict[str, list[Request]]] = {}

    def why_not(self, series: str) -> str | None:
        """Why the inventory and the options call for no such measurement."""
        document, nodes = self.inventory.document, self.inventory.nodes.values()
        on_gpus = series not in (*TRANSFERS, "mpi_host") or series == "gpudirect"
        reasons = (
            (series == "sweep" and not document.rdma.sweep, "rdma.sweep is off"),
            (series == "cross_rail" and not document.rdma.cross_rail, "rdma.cross_rail is off"),
            (series == "soak" and not self.scope.soak_s, "--soak was not given"),
            (series.startswith("mpi") and not document.nccl.osu_bw, "nccl.osu_bw is not set"),
            (on_gpus and not any(node.expect.gpus for node in nodes), "the inventory declares no GPUs"),
            (series != "node" and not self._rails, "the inventory declares no rails"),
            (series != "node" and len(nodes) < 2, "the inventory has one node"),
        )
        if reason := next((reason for holds, reason in reasons if holds), None):
            return reason
        if self.rounds(series) or (series != "node" and len(self.scope.loadable) < 2):
            return None
        return {
            "node": "a collective needs two GPUs",
            "ladder": f"there is no rung between a pair and {len(self._present('all_reduce'))} nodes",
            "cross_rail": "the inventory declares one rail",
            "gpudirect": "expect.gpudirect is false, or no rail names its GPU",
        }.get(series, "no two nodes have GPUs and GPUDirect to test")

    def rounds(self, series: str) -> list[Round]:
        if series not in self._rounds:
            rounds = self._transfers(series) if series in TRANSFERS else self._collectives(series)
            tested = ([r for r in requests if self._tested.intersection(nodes_of(r))] for requests in rounds)
            self._rounds[series] = [requests for requests in tested if requests]
        return self._rounds[series]

    def requests(self, series: str) -> list[Request]:
        return [request for requests in self.rounds(series) for request in requests]

    def requests_of(self, series: str, name: str) -> list[Request]:
        if series not in self._by_node:
            self._by_node[series] = defaultdict(list)
            for request in self.requests(series):
                for node in nodes_of(request):
                    self._by_node[series][node].append(request)
        return self._by_node[series][name]

    def cases(self, series: str) -> list[Case]:
        if series != "node" and len(self.scope.loadable) < 2:
            return [Case(name, (Subject(name),)) for name in self.scope.nodes]
        requests = sorted(self.requests(series), key=lambda request: self._position[nodes_of(request)[0]])
        if self.scope.pairing == "ring" or series not in TRANSFERS or series == "soak":
            return [self._case(series, request) for request in requests]
        by_sender: defaultdict[Subject, list[Request]] = defaultdict(list)
        for request in requests:
            by_sender[subjects_of(self.inventory, request)[0]].append(request)
        return [Case(f"{port.node}-{port.hca}", (port,), tuple(sent)) for port, sent in by_sender.items()]

    @property
    def soak_intervals(self) -> int:
        """For each pair. The ring's rounds share the soak's time."""
        soak_s = self.scope.soak_s or 0
        return math.ceil(soak_s / soak_interval_s(soak_s) / 2)

    def group(self, benchmark: str, nodes: Sequence[str], without_rail: int | None = None) -> Collective:
        """In the inventory's order, which keeps NCCL's ring within a leaf as far as it can."""
        return Collective(benchmark, tuple(sorted(nodes, key=self._position.__getitem__)), without_rail)

    def without_absent(self, benchmark: str, nodes: Sequence[str]) -> Collective | None:
        """The job of those who are left. One that is left alone is joined by the next in its row of seats."""
        left = [name for name in nodes if self._takes_part(benchmark, name)]
        if len(left) == 1:
            present = self._present(benchmark)
            left = list({left[0], present[(present.index(left[0]) + 1) % len(present)]})
        return self.group(benchmark, left) if len(left) > 1 else None

    def _case(self, series: str, request: Request) -> Case:
        subjects = subjects_of(self.inventory, request)
        first, last = subjects[0], subjects[-1]
        if series == "cross_rail":
            name = f"{first.node}-{first.hca}-{last.node}-{last.hca}"
        elif series in TRANSFERS:
            name = f"{first.node}-{last.node}-{first.hca}"
        elif series == "ladder":
            name = f"{len(subjects)}-nodes-from-{first.node}"
        elif series in ("cluster", *CLUSTER_WIDE):
            name = "cluster"
        else:
            name = "-".join(subject.node for subject in subjects)
        return Case(name, subjects, (request,))

    @cached_property
    def _all_seats(self) -> tuple[str, ...]:
        loadable = sorted(self._loadable, key=self._position.__getitem__)
        return self.scope.seats or seating(self.inventory, loadable)

    def _seats(self, benchmark: str) -> list[str]:
        """Of the nodes that are equipped for the benchmark, and the empty ones."""
        declared = self.inventory.declared
        return [
            n for n in self._all_seats if n not in declared or _is_equipped(declared[n].expect, benchmark)
        ]

    def _takes_part(self, benchmark: str, name: str) -> bool:
        return name in self._loadable and not self._sits_out(benchmark, name)

    def _present(self, benchmark: str) -> list[str]:
        return [name for name in self._seats(benchmark) if self._takes_part(benchmark, name)]

    def _transfers(self, benchmark: str) -> list[Round]:
        nodes, rails = self._present(benchmark), self.inventory.document.fabric.rails
        if self.scope.pairing == "all" and benchmark != "soak":
            present = set(nodes)
            rounds = [
                list(filter(present.issuperset, pairs))
                for pairs in pairings.tournament(self._seats(benchmark))
            ]
            if benchmark == "read":  # Between them, write and read cover both directions of each pair.
                rounds = [[(b, a) for a, b in pairs] for pairs in rounds]
        else:
            rounds = pairings.ring(nodes)
        if benchmark == "cross_rail":
            lanes = [(rail, (rail + 1) % len(rails)) for rail in self._rails if len(rails) > 1]
        else:
            lanes = [(rail, rail) for rail in self._rails if benchmark != "gpudirect" or rails[rail].gpu]
        return [
            [Transfer(benchmark, a, out, b, into) for a, b in pairs for out, into in lanes]
            for pairs in rounds
        ]

    def _collectives(self, series: str) -> list[Round]:
        if series == "node":
            alone = [name for name in self.scope.nodes if self.inventory.nodes[name].expect.gpus > 1]
            return [[self.group("all_reduce", [name]) for name in alone]]
        benchmark = "all_reduce" if series in ("pair", "ladder", "cluster") else series
        seats = self._seats(benchmark)
        rounds: Sequence[Sequence[Sequence[str]]]
        if series in ("pair", "mpi_host", "mpi_gpu"):
            seated = (pair for pairs in pairings.ring(seats)[::2] for pair in pairs)
            jobs = dict.fromkeys(filter(None, (self.without_absent(benchmark, pair) for pair in seated)))
            return pairings.in_rounds(jobs, nodes_of)
        if series == "ladder":
            present = set(self._present(benchmark))
            sizes = (_SMALLEST_RUNG * 2**rung for rung in range(len(seats).bit_length()))
            rungs = (pairings.groups_of(size, seats) for size in sizes)
            rounds = [[[name for name in group if name in present] for group in groups] for groups in rungs]
            rounds = [[group for group in groups if 1 < len(group) < len(present)] for groups in rounds]
        else:
            rounds = [pairings.groups_of(len(seats) or 1, self._present(benchmark))]
        return [[self.group(benchmark, group) for group in groups] for groups in rounds]


def _is_equipped(expect: Expect, benchmark: str) -> bool:
    if benchmark in ("gpudirect", "mpi_gpu"):
        return bool(expect.gpus and expect.gpudirect)
    return benchmark in (*TRANSFERS, "mpi_host") or bool(expect.gpus)
