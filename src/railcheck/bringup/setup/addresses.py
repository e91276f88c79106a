"""Which address each port is to have. The choice never depends on a node's place in the inventory."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_interface

from railcheck.bringup.errors import BringupError
from railcheck.bringup.text import folded
from railcheck.inventory.model import NodeSpec, PortSpec
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.network import Address

Subnet = IPv4Network | IPv6Network

_GIVE_ADDRESSES = "give the addresses in the cabling CSV's address column"


class AddressPlan:
    """Raises BringupError unless every named port can have an address of its own."""

    def __init__(self, fleet: Fleet, names: Sequence[str], untouchable: Collection[Port]) -> None:
        specs = [port for node in fleet.inventory.nodes.values() for port in node.ports]
        self._routed_rails = {port.rail for port in specs if port.cable and port.cable.gateway}
        self._ports_in = Counter(port.subnet for port in specs if port.subnet)
        self._planned = {address.ip: spec for spec in specs if (address := _from_cabling(spec))}
        self._holders = _holders(fleet)
        self._errors: list[tuple[str, str]] = []
        self._targets: dict[Port, Address] = {}
        for node in (fleet.node(name) for name in names):
            for port in () if node.lost else node.ports:
                if target := self._choose(port):
                    self._targets[port] = target
        self._takers = defaultdict(list)
        for port, target in self._targets.items():
            self._takers[target.ip].append(port)
        self._configured = {_place(port) for port in self._targets if port not in untouchable}
        self._errors += self._collisions()
        if self._errors:
            raise BringupError("\n".join(folded(self._errors)))

    def target(self, port: Port) -> Address | None:
        """None for a port that needs no address."""
        return self._targets.get(port)

    def in_the_way(self, port: Port) -> list[Address]:
        """The port's addresses that belong to another port or rail. Any others are the site's business."""
        target = self._targets[port]
        subnets = [spec.subnet for spec in port.node.spec.ports if spec.subnet]
        return [
            held
            for held in _held(port)
            if held != target
            and (
                held.ip in self._takers
                or held.ip in self._planned
                or (any(held.ip in subnet for subnet in subnets) and not self._may_keep(port, held))
            )
        ]

    def strangers_holding(self, port: Port) -> list[tuple[str, str]]:
        """The nodes and interfaces that have the port's address, and that this run leaves alone."""
        holders = self._holders.get(self._targets[port].ip, ())
        return [place for place in holders if place not in self._configured and place != _place(port)]

    def _choose(self, port: Port) -> Address | None:
        spec = port.spec
        if (planned := _from_cabling(spec)) or not spec.subnet:
            return planned
        derived = _derived(spec, port.node.spec, spec.subnet)
        if derived in _held(port):
            return derived
        if kept := next((held for held in _held(port) if self._may_keep(port, held)), None):
            return kept
        if complaint := self._obstacle_to(port, spec.subnet, derived):
            self._errors.append((spec.node, complaint))
            return None
        return derived

    def _may_keep(self, port: Port, held: Address) -> bool:
        subnet = port.spec.subnet
        return (
            subnet is not None
            and held.ip in subnet
            and int(held.ip) - int(subnet.network_address) in _host_numbers(subnet)
            and self._holders[held.ip] == [_place(port)]
            and held.ip not in self._planned
        )

    def _obstacle_to(self, port: Port, subnet: Subnet, derived: Address | None) -> str | None:
        room = _host_numbers(subnet).stop - _host_numbers(subnet).start
        if port.spec.rail in self._routed_rails:
            return f"{port.label} is on a routed rail, but has no address; {_GIVE_ADDRESSES}"
        if self._ports_in[subnet] > room:
            return f"{subnet} has {room} addresses for {self._ports_in[subnet]} ports; use a larger subnet"
        if number_in(port.node.name) is None:
            return f"the name has no number to take an address from; {_GIVE_ADDRESSES}"
        if derived is None:
            return (
                f"the number in the name is too large for {subnet}; use a larger subnet, or {_GIVE_ADDRESSES}"
            )
        return None

    def _collisions(self) -> Iterator[tuple[str, str]]:
        for address, ports in self._takers.items():
            owner = self._planned.get(address)
            if len(ports) > 1 or (owner and owner != ports[0].spec):
                names = {port.node.name for port in ports} | ({owner.node} if owner else set())
                yield from ((name, f"would share the address {address}; {_GIVE_ADDRESSES}") for name in names)
            else:
                yield from self._held_elsewhere(ports[0])

    def _held_elsewhere(self, port: Port) -> Iterator[tuple[str, str]]:
        target = self._targets[port]
        # A port without its interface gets no address in this run.
        if if_known(lambda: port.netdev) and target not in _held(port):
            for node, interface in self.strangers_holding(port):
                held = f"needs {target.ip}, which {interface} of {node} holds"
                yield port.node.name, f"{held}; move that address, or {_GIVE_ADDRESSES}"


def _from_cabling(spec: PortSpec) -> Address | None:
    return spec.cable.address if spec.cable else None


def _held(port: Port) -> tuple[Address, ...]:
    netdev = (if_known(lambda: port.node.network.interfaces) or {}).get(_place(port)[1])
    return netdev.addresses if netdev else ()


def _place(port: Port) -> tuple[str, str]:
    return port.node.name, port.spec.netdev or if_known(lambda: port.netdev.name) or port.label


def _holders(fleet: Fleet) -> dict[object, list[tuple[str, str]]]:
    holders: dict[object, list[tuple[str, str]]] = defaultdict(list)
    for node in fleet.nodes:
        for name, address in if_known(partial(_addresses_on, node)) or ():
            holders[address.ip].append((node.name, name))
    return holders


def _addresses_on(node: Node) -> list[tuple[str, Address]]:
    return [(name, held) for name, netdev in node.network.interfaces.items() for held in netdev.addresses]


def _host_numbers(subnet: Subnet) -> range:
    size = subnet.num_addresses
    return range(size) if size <= 2 else range(1, size - 1)


def number_in(name: str) -> int | None:
    """The last one before the domain; of an IP address, its last part."""
    host = name if re.fullmatch(r"[0-9.]+", name) else name.partition(".")[0]
    numbers = re.findall(r"[0-9]+", host)
    return int(numbers[-1]) if numbers else None


def _derived(spec: PortSpec, node: NodeSpec, subnet: Subnet) -> Address | None:
    """Node N has the Nth address, or block of them where rails share the subnet. Node 0 has the last."""
    sharing = [port for port in node.ports if port.subnet == subnet]
    hosts, number = _host_numbers(subnet), number_in(node.name)
    blocks = (hosts.stop - hosts.start) // len(sharing)
    if number is None or number > blocks or not blocks:
        return None
    host = hosts.start + ((number or blocks) - 1) * len(sharing) + sharing.index(spec)
    return ip_interface(f"{subnet.network_address + host}/{subnet.prefixlen}")
