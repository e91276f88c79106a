"""The `nodes` section of the draft: every node, with its own names where they are not the usual ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from railcheck.bringup.discover.draft import Remarks
from railcheck.bringup.discover.layout import Layout, Slot
from railcheck.inventory.model import port_label
from railcheck.inventory.ranges import fold

Names = tuple[str, str | None]
"""Of an HCA and its interface."""


class NodeEntries:
    def __init__(
        self,
        names: Iterable[str],
        layout: Layout,
        netdev_of: Callable[[Slot], str | None],
        domains: Mapping[str, str],
        remarks: Remarks,
    ) -> None:
        self._domains = domains
        self._slots = layout.declared
        self._rails = len(layout.rails)
        self._usual = tuple((slot.usual.hca, netdev_of(slot)) for slot in self._slots)
        self._own = {name: self._names_on(name) for name in names}
        for name, surplus in layout.surplus.items():
            if lacking := [slot.usual.label for slot in self._slots if name not in slot.seen]:
                remarks.differences.append((name, f"lacks what is {fold(lacking)} on the other nodes"))
            if active := [port.label for port in surplus if port.is_active and not port.is_management]:
                remarks.differences.append((name, f"also has {fold(active)}, with a link"))
            if self._own[name] != self._usual:
                remarks.differences.append((name, "has other names for its ports, given under nodes"))

    @property
    def rail_labels(self) -> dict[str, list[str]]:
        return {
            name: [_label(hca, slot) for (hca, _), slot in zip(own, self._slots[: self._rails], strict=False)]
            for name, own in self._own.items()
        }

    def entries(self) -> list[dict[str, object]]:
        groups = defaultdict(list)
        for name, own in self._own.items():
            groups[own, self._domains.get(name)].append(name)
        return [
            {"name": fold(names)}
            | ({"nvlink_domain": domain} if domain else {})
            | ({"rails": self._renames(own)} if own != self._usual else {})
            for (own, domain), names in groups.items()
        ]

    def _names_on(self, node: str) -> tuple[Names, ...]:
        own = []
        for slot, (hca, netdev) in zip(self._slots, self._usual, strict=True):
            port = slot.seen.get(node)
            # In the wrong link mode a port has another interface, which is a fault and not a name.
            has_own_netdev = netdev and port and port.netdev and port.link_layer == slot.usual.link_layer
            own.append((port.hca if port else hca, port.netdev if port and has_own_netdev else netdev))
        labels = [_label(hca, slot) for (hca, _), slot in zip(own, self._slots, strict=True)]
        netdevs = [netdev for _, netdev in own if netdev]
        # When a card is missing, the later ones take over its name until it is back.
        is_distinct = len(set(labels)) == len(labels) and len(set(netdevs)) == len(netdevs)
        return tuple(own) if is_distinct else self._usual

    def _renames(self, own: tuple[Names, ...]) -> list[tuple[str, object]]:
        # An HCA's name as a key covers all its ports, so a second port has to be spelt out too.
        changed = {usual[0] for usual, names in zip(self._usual, own, strict=True) if usual != names}
        return [
            (slot.usual.label, {"hca": hca} | ({"netdev": netdev} if netdev else {}))
            for slot, (hca, netdev) in zip(self._slots, own, strict=True)
            if slot.usual.hca in changed
        ]


def _label(hca: str, slot: Slot) -> str:
    return port_label(hca, slot.usual.number)
