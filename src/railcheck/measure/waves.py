"""Split a round so that the run's own load never fails a healthy port, or draws more power than allowed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple, cast

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import PortPairs
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.records import Request
from railcheck.measure.readiness import Readiness
from railcheck.measure.shapes.node.rounds import draws_full_power

_OUT, _IN = 0, 1


class _Need(NamedTuple):
    """Both count flows at a port's full rate."""

    flows: int
    room: int


class Waves:
    def __init__(self, inventory: Inventory, readiness: Readiness) -> None:
        self._inventory = inventory
        self._readiness = readiness
        self._ratio = inventory.document.fabric.oversubscription
        self._rails = range(len(inventory.document.fabric.rails) if self._ratio > 1 else 0)
        self._leaf_ports = Counter(
            readiness.leaf((name, rail)) for name in inventory.nodes for rail in self._rails
        )

    def split(self, requests: Sequence[Request]) -> list[list[Request]]:
        if requests and draws_full_power(requests[0]):
            return self._within_power(requests)
        waves: list[tuple[list[Request], Counter[Hashable]]] = []
        for request in requests:
            needs = self._of_transfer(request) if request.rails else self._of_job(request)
            fitting = (
                wave
                for wave in waves
                if all(wave[1][link] + need.flows <= need.room for link, need in needs.items())
            )
            if (wave := next(fitting, None)) is None:
                waves.append(wave := ([], Counter()))
            wave[0].append(request)
            wave[1].update({link: need.flows for link, need in needs.items()})
        return [wave for wave, _ in waves]

    def _within_power(self, requests: Sequence[Request]) -> list[list[Request]]:
        places = {name: place for place, name in enumerate(dict.fromkeys(each.nodes[0] for each in requests))}
        most = self._inventory.document.gpu.nodes_at_once or len(places)
        waves: defaultdict[int, list[Request]] = defaultdict(list)
        for request in requests:
            waves[places[request.nodes[0]] // most].append(request)
        return list(waves.values())

    def _of_transfer(self, transfer: Request) -> dict[Hashable, _Need]:
        """The links that it loads."""
        needs: dict[Hashable, _Need] = {}
        for name, rail in transfer.ends:
            spec = self._inventory.nodes[name].rails[rail]
            needs[name, self._readiness.pcie_link((name, rail))] = _Need(1, 1)
            needs[name, spec.card or spec.hca] = _Need(1, 1)
        if self._ratio == 1 or not cast(PortPairs, BENCHMARKS[transfer.benchmark].shape).fills_link:
            return needs
        leaves = [self._readiness.leaf(end) for end in transfer.ends]
        if None in leaves:
            return needs | self._unknown_uplinks(transfer.rails[0], 1)
        if leaves[0] != leaves[1]:
            # Both ends load their leaf's uplinks in both directions when the transfer is bidirectional.
            ways = (_OUT, _OUT) if self._inventory.document.rdma.bidirectional else (_OUT, _IN)
            for leaf, way in zip(leaves, ways, strict=True):
                needs["uplinks", leaf, way] = _Need(1, self._uplinks(leaf))
        return needs

    def _of_job(self, job: Request) -> dict[Hashable, _Need]:
        """A ring leaves a leaf as often as it enters, and a scheduler may put its nodes in any order."""
        needs: dict[Hashable, _Need] = {}
        crossings: Counter[str | None] = Counter()
        for rail in self._rails if len(job.nodes) > 1 else ():
            leaves = Counter(self._readiness.leaf((name, rail)) for name in job.nodes)
            if None in leaves:
                needs |= self._unknown_uplinks(rail, len(job.nodes) // 2)
            else:
                crossings += Counter({leaf: min(on, len(job.nodes) - on) for leaf, on in leaves.items()})
        return needs | {leaf: _Need(flows, self._uplinks(leaf)) for leaf, flows in crossings.items()}

    def _uplinks(self, leaf: str | None) -> int:
        return max(1, int(self._leaf_ports[leaf] / self._ratio))

    def _unknown_uplinks(self, rail: int, flows: int) -> dict[Hashable, _Need]:
        """Any pair may cross leaves, and all may start from the same one."""
        return {("rail", rail): _Need(flows, max(1, int(len(self._inventory.nodes) / 2 / self._ratio)))}
