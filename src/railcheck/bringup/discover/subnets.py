"""Each rail's subnet: the one in use, the span of a routed rail, or a proposal."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network

from railcheck.bringup.discover.draft import Remarks
from railcheck.bringup.discover.layout import Slot
from railcheck.bringup.discover.majority import by_half, usual
from railcheck.bringup.routing import Routing
from railcheck.bringup.setup.addresses import Subnet, number_in
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Fleet, Node
from railcheck.judge.facts.caching import if_known


@dataclass(frozen=True)
class Addressing:
    subnet: Subnet | None
    is_routed: bool = False
    is_proposed: bool = False


def rail_addressing(rails: Sequence[Slot], fleet: Fleet, remarks: Remarks) -> list[Addressing]:
    proposals = _unused_subnets(fleet)
    found = []
    for slot in rails:
        addressing = _in_use(slot)
        if addressing.subnet is None and slot.usual.link_layer == "ethernet":
            addressing = Addressing(next(proposals), is_proposed=True)
        elif addressing.subnet:
            remarks.differences += _odd_addresses(slot, addressing.subnet)
        found.append(addressing)
    if proposed := [slot.usual.label for slot, each in zip(rails, found, strict=True) if each.is_proposed]:
        remarks.checks.append(
            f"No addresses are set on {fold(proposed)}, so the subnets there are proposals. "
            "Once they suit the site, `railcheck setup` gives out the addresses."
        )
    return found


def _in_use(slot: Slot) -> Addressing:
    ports = slot.seen.values()
    subnet = usual(port.address.network for port in ports if port.address)
    # One node's leftover IPoIB address does not make an addressed fabric.
    if subnet is None or (slot.usual.link_layer == "infiniband" and not by_half(p.address for p in ports)):
        return Addressing(None)
    routed = [
        port.address.network
        for port in ports
        if port.address
        and port.address.version == subnet.version
        and (port.gateway or port.address.network.num_addresses <= 4)
    ]
    if len(set(routed)) < 2:
        return Addressing(subnet)
    span = routed[0]
    while not all(network.network_address in span for network in routed):
        span = span.supernet()
    return Addressing(span, is_routed=True)


def _odd_addresses(slot: Slot, subnet: Subnet) -> Iterator[tuple[str, str]]:
    holders = Counter(port.address.ip for port in slot.seen.values() if port.address)
    for name, port in slot.seen.items():
        if not port.address or port.address.ip not in subnet:
            yield name, f"{port.label} has no address in {subnet}"
        elif holders[port.address.ip] > 1:
            yield name, f"{port.label} shares the address {port.address.ip}"


def _unused_subnets(fleet: Fleet) -> Iterator[IPv4Network]:
    """Clear of every address and route on the nodes, unless those leave no room at all."""
    used = {network for node in fleet.nodes for network in _networks_on(node)}
    taken = [network for network in used if network.version == 4 and network.prefixlen >= 8]
    large = [IPv4Network(f"10.{second}.0.0/16") for second in range(150, 250)]
    large += [IPv4Network(f"172.{second}.0.0/16") for second in range(20, 32)]
    small = [IPv4Network(f"192.168.{third}.0/24") for third in range(50, 256)]
    # Setup takes each address from the number in the node's name.
    names = fleet.inventory.nodes
    highest = max(len(names), *(number_in(name) or 0 for name in names))
    candidates = small + large if highest <= 254 else large
    free = (subnet for subnet in candidates if not any(map(subnet.overlaps, taken)))
    return itertools.chain(free, itertools.cycle(candidates))


def _networks_on(node: Node) -> set[Subnet]:
    interfaces = if_known(lambda: node.network.interfaces) or {}
    own = {address.network for interface in interfaces.values() for address in interface.addresses}
    return own | {route.destination for route in Routing(node).routes}
