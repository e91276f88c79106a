"""The ports of the usual node, and each node's counterpart of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from railcheck.bringup.discover.majority import by_half, usual, usual_number
from railcheck.bringup.discover.observed_port import ObservedPort
from railcheck.bringup.discover.pairing import rails_among


@dataclass
class Slot:
    usual: ObservedPort
    """With the majority's value in each field."""
    gpus: tuple[int, ...] = ()
    seen: dict[str, ObservedPort] = field(default_factory=dict)
    """By node. A node that lacks the port is left out."""


@dataclass
class Layout:
    rails: list[Slot]
    others: list[Slot]
    """Active, but no GPU's: storage."""
    left_out: list[Slot]
    """Management, and ports without a link."""
    surplus: dict[str, list[ObservedPort]]
    """By node, the ports that the usual node lacks."""

    @property
    def declared(self) -> list[Slot]:
        return self.rails + self.others


def find_layout(nodes: Mapping[str, Sequence[ObservedPort]]) -> Layout:
    slots = [Slot(port) for port in _usual_node(list(nodes.values()))]
    rails = rails_among([slot.usual for slot in slots])
    for place, gpus in rails.items():
        slots[place].gpus = gpus
    layout = Layout([slots[place] for place in rails], [], [], {})
    for slot in (slot for place, slot in enumerate(slots) if place not in rails):
        is_storage = slot.usual.is_active and not slot.usual.is_management
        (layout.others if is_storage else layout.left_out).append(slot)
    for name, ports in nodes.items():
        layout.surplus[name] = _match(name, ports, layout.declared + layout.left_out)
    return layout


def _usual_node(nodes: list[Sequence[ObservedPort]]) -> list[ObservedPort]:
    by_positions = defaultdict(list)
    for ports in nodes:
        by_positions[frozenset(port.position for port in ports)].append(ports)
    # On a tie, a card is more likely missing from one node than added to another.
    alike = max(by_positions.values(), key=lambda group: (len(group), len(group[0])))
    # Names are voted on as a whole, so that no two ports end up with the same one.
    names = usual(tuple((port.position, port.hca) for port in ports) for ports in alike) or ()
    at = [{port.position: port for port in ports} for ports in alike]
    columns = [[ports[position] for ports in at] for position, _ in names]
    netdevs = usual(tuple(ports[position].netdev for position, _ in names) for ports in at) or ()
    return [
        replace(_usual_port(column), hca=hca, netdev=netdev)
        for column, (_, hca), netdev in zip(columns, names, netdevs, strict=True)
    ]


def _usual_port(column: list[ObservedPort]) -> ObservedPort:
    # A port in the wrong mode has no link, so the active ones know best.
    working = [port for port in column if port.is_active] or column
    layer = usual(port.link_layer for port in working) or column[0].link_layer
    mtu = usual_number(port.mtu for port in column if port.link_layer == layer)
    gpus = usual_number(len(port.distances) or None for port in column)
    return replace(
        column[0],
        link_layer=layer,
        is_active=by_half(port.is_active for port in column),
        is_management=by_half(port.is_management for port in column),
        is_unplugged=all(port.is_unplugged for port in column),
        rate_gbps=usual_number(port.rate_gbps for port in column),
        mtu=int(mtu) if mtu else None,
        address=usual(port.address for port in column) if by_half(port.address for port in column) else None,
        pcie=usual(port.pcie for port in column),
        gpu_pcie=usual(port.gpu_pcie for port in column),
        distances=usual(port.distances for port in column if len(port.distances) == gpus) or (),
    )


def _match(name: str, ports: Sequence[ObservedPort], slots: list[Slot]) -> list[ObservedPort]:
    """Enters the node's ports in their slots, and returns those that fit none."""
    rails = rails_among(ports)
    gpus = {ports[place].position: served for place, served in rails.items()}
    left = list(ports)
    for of_slot, of_port in _clues(ports, slots, gpus):
        for slot in (slot for slot in slots if name not in slot.seen and of_slot(slot)):
            if match := next((port for port in left if of_port(port) == of_slot(slot)), None):
                slot.seen[name] = match
                left.remove(match)
    return left


def _clues(
    ports: Sequence[ObservedPort], slots: list[Slot], gpus: Mapping[tuple[str, int], tuple[int, ...]]
) -> Iterator[tuple[Callable[[Slot], Hashable], Callable[[ObservedPort], Hashable]]]:
    """What shows that a port is a slot's, most telling first."""
    positions = {port.position for port in ports}
    if 2 * sum(slot.usual.position in positions for slot in slots) > len(slots):
        yield (lambda slot: slot.usual.position), (lambda port: port.position)
    else:  # Another model of server, whose PCI addresses mean nothing here.
        yield (lambda slot: slot.gpus), (lambda port: gpus.get(port.position))
    yield (lambda slot: slot.usual.label), (lambda port: port.label)
    yield (lambda slot: slot.gpus), (lambda port: gpus.get(port.position))
