"""Split a round so that the run's own load never fails a healthy port, or draws more power than allowed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import LeafToLeaf, PortPairs, ends_by_rail
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.records import Request
from railcheck.judge.spines import is_hashed, may_have_spines
from railcheck.measure.readiness import Readiness
from railcheck.measure.shapes.node.rounds import draws_full_power

_OUT, _IN = 0, 1
_HASHED_LOAD = 0.5
"""The share of a leaf's uplinks that flows can fill without often meeting on one of them."""


class _Need(NamedTuple):
    """Both count flows at a port's full rate."""

    flows: int
    room: int


class Waves:
    def __init__(self, inventory: Inventory, readiness: Readiness) -> None:
        self._inventory = inventory
        self._readiness = readiness
        self._fabric = inventory.document.fabric
        self._are_thin = self._fabric.oversubscription > 1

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
            spec = self._inventory.nodes[name].ports[rail]
            needs[name, self._readiness.pcie_link((name, rail))] = _Need(1, 1)
            needs[name, spec.card or spec.hca] = _Need(1, 1)
        shape, hashed = BENCHMARKS[transfer.benchmark].shape, is_hashed(self._fabric, spec)
        # A leaf's load is meant to fill its uplinks.
        is_exempt = isinstance(shape, LeafToLeaf) or (isinstance(shape, PortPairs) and not shape.fills_link)
        if is_exempt or not (self._are_thin or hashed):
            return needs
        *senders, receiver = map(self._readiness.leaf, transfer.ends)
        if None in (*senders, receiver):
            return needs | self._unknown_uplinks(transfer.rails[0], 1, hashed=hashed)
        # Both ends load their leaf's uplinks in both directions when the transfer is bidirectional.
        inward = _OUT if self._inventory.document.rdma.bidirectional else _IN
        for sender in set(senders) - {receiver}:
            for leaf, way in ((sender, _OUT), (receiver, inward)):
                needs["uplinks", leaf, way] = _Need(1, _room(self._readiness.uplinks(leaf), hashed=hashed))
        return needs

    def _of_job(self, job: Request) -> dict[Hashable, _Need]:
        """A ring leaves a leaf as often as it enters, and a scheduler may put its nodes in any order."""
        needs: dict[Hashable, _Need] = {}
        crossings: Counter[str | None] = Counter()
        hashed = self._fabric.is_hashed
        for rail, ends in enumerate(ends_by_rail(self._inventory, job) if self._are_thin or hashed else ()):
            leaves = Counter(map(self._readiness.leaf, ends))
            if None in leaves:
                needs |= self._unknown_uplinks(rail, len(job.nodes) // 2, hashed=hashed)
            else:
                crossings += Counter({leaf: min(on, len(job.nodes) - on) for leaf, on in leaves.items()})
        for leaf, flows in crossings.items():
            room = _room(self._readiness.uplinks(leaf), hashed=hashed)
            needs[leaf] = _Need(min(flows, room), room)  # One that takes it all may still run beside others.
        return needs

    def _unknown_uplinks(self, rail: int, flows: int, *, hashed: bool) -> dict[Hashable, _Need]:
        """Any pair may cross leaves, and all may start from the same one."""
        if not may_have_spines(self._inventory):
            return {}
        uplinks = len(self._inventory.nodes) / 2 / self._fabric.oversubscription
        return {("rail", rail): _Need(flows, _room(uplinks, hashed=hashed))}


def _room(uplinks: float, *, hashed: bool) -> int:
    return max(1, int(uplinks * (_HASHED_LOAD if hashed else 1)))
