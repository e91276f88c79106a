"""Split a round so that the run's own load never fails a healthy port."""

from collections import Counter
from collections.abc import Hashable, Sequence

from railcheck.inventory.model import Inventory
from railcheck.judge.records import Transfer
from railcheck.measure.readiness import Readiness, ends_of


class Waves:
    def __init__(self, inventory: Inventory, readiness: Readiness) -> None:
        self._inventory = inventory
        self._readiness = readiness
        self._ratio = inventory.document.fabric.oversubscription
        rails = range(len(inventory.document.fabric.rails) if self._ratio > 1 else 0)
        self._leaf_ports = Counter(readiness.leaf((name, rail)) for name in inventory.nodes for rail in rails)

    def split(self, transfers: Sequence[Transfer]) -> list[list[Transfer]]:
        waves: list[tuple[list[Transfer], Counter[Hashable]]] = []
        for transfer in transfers:
            needs = self._needs(transfer)
            fitting = (wave for wave in waves if all(wave[1][link] < room for link, room in needs.items()))
            if (wave := next(fitting, None)) is None:
                waves.append(wave := ([], Counter()))
            wave[0].append(transfer)
            wave[1].update(needs.keys())
        return [wave for wave, _ in waves]

    def _needs(self, transfer: Transfer) -> dict[Hashable, int]:
        """The links that a transfer loads, each with how many transfers it carries at full rate."""
        needs: dict[Hashable, int] = {}
        for name, rail in ends_of(transfer):
            spec = self._inventory.nodes[name].rails[rail]
            needs[name, self._readiness.pcie_link((name, rail))] = 1
            needs[name, spec.card or spec.hca] = 1
        if self._ratio > 1 and transfer.benchmark != "latency":
            needs |= self._uplinks(transfer)
        return needs

    def _uplinks(self, transfer: Transfer) -> dict[Hashable, int]:
        leaves = [self._readiness.leaf(end) for end in ends_of(transfer)]
        if None in leaves:
            # Any pair may cross leaves, and all may start from the same one.
            return {("rail", transfer.sender_rail): max(1, int(len(self._inventory.nodes) / 2 / self._ratio))}
        if leaves[0] == leaves[1]:
            return {}
        # Both ends load their leaf's uplinks in both directions when the transfer is bidirectional.
        roles = (0, 0) if self._inventory.document.rdma.bidirectional else (0, 1)
        return {
            ("uplinks", leaf, role): max(1, int(self._leaf_ports[leaf] / self._ratio))
            for leaf, role in zip(leaves, roles, strict=True)
        }
