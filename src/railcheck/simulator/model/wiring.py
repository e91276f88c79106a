"""Every declared port's cable and address, and the leaves' uplinks, from the cabling plan or by default."""

import math
import re
from collections import Counter, defaultdict
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface
from typing import NamedTuple

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.inventory.schema import LinkLayer
from railcheck.simulator.model.network import Address, Cable, Leaf, Subnet, Switch, Uplink

_NODES_PER_LEAF = 32
_LEAVES_PER_SPINE = 100
_FIRST_SPINE_LID, _FIRST_LEAF_LID = 0x9000, 0xA000


class Socket(NamedTuple):
    leaf: Leaf
    switch_port: str
    subnet: Subnet | None
    host_number: int
    lid: int


class Wiring:
    """One cheap pass over the inventory, so that each node can be built alone, when first needed."""

    def __init__(self, inventory: Inventory) -> None:
        self.leaves: dict[str, Leaf] = {}
        self._spines: dict[str, Switch] = {}
        self._rail_leaves: set[Leaf] = set()
        self._sockets: dict[tuple[str, str], Socket] = {}
        hosts: Counter[Subnet | None] = Counter()
        for position, node in enumerate(inventory.nodes.values()):
            for column, spec in enumerate(node.ports):
                subnet = _subnet(spec, column)
                hosts[subnet] += 1
                leaf, switch_port = self._plug(spec, position, column, len(node.rails))
                socket = Socket(leaf, switch_port, subnet, hosts[subnet], len(self._sockets) + 2)
                self._sockets[node.name, spec.label] = socket
        self._join_spines(inventory)

    def _join_spines(self, inventory: Inventory) -> None:
        fabric = inventory.document.fabric
        planned: defaultdict[str, list[tuple[int, str, int]]] = defaultdict(list)
        for near, far in (ends for cable in inventory.uplinks for ends in (cable, cable[::-1])):
            planned[near.switch].append((port_number(near.port), far.switch, port_number(far.port)))
        highest: Counter[Leaf] = Counter()
        for socket in self._sockets.values():
            highest[socket.leaf] = max(highest[socket.leaf], port_number(socket.switch_port), _NODES_PER_LEAF)
        for position, leaf in enumerate(self.leaves.values()):
            of_rails, rates = leaf in self._rail_leaves, leaf.port_rates
            ratio = fabric.oversubscription if of_rails else 1
            count = (of_rails and fabric.uplinks) or math.ceil(len(rates) / ratio)
            prefix = "spine" if of_rails else "storage-spine"
            cables = planned[leaf.name] or _default_uplinks(prefix, position, highest[leaf] + 1, count)
            # Few uplinks are fast ones, so that the declared ratio holds.
            gbps = max(*rates, sum(rates) / ratio / len(cables))
            leaf.uplinks = [Uplink(port, self._spine(name), far, gbps) for port, name, far in cables]
            leaf.hashes = of_rails and fabric.is_hashed

    def _spine(self, name: str) -> Switch:
        if name not in self._spines:
            self._spines[name] = Switch(name, "infiniband", _FIRST_SPINE_LID + len(self._spines))
        return self._spines[name]

    def _leaf(self, name: str, link_layer: LinkLayer) -> Leaf:
        if name not in self.leaves:
            lid = _FIRST_LEAF_LID + len(self.leaves)
            self.leaves[name] = Leaf(name, link_layer, lid)
        return self.leaves[name]

    def cable(self, spec: PortSpec) -> Cable:
        socket = self._sockets[spec.node, spec.label]
        gateway = spec.cable.gateway if spec.cable else None
        return Cable(f"{spec.node}/{spec.label}", socket.leaf, socket.switch_port, socket.subnet, gateway)

    def lid(self, spec: PortSpec) -> int:
        return self._sockets[spec.node, spec.label].lid

    def address(self, spec: PortSpec) -> Address | None:
        if spec.cable and spec.cable.address:
            return spec.cable.address
        socket = self._sockets[spec.node, spec.label]
        subnet = socket.subnet
        if subnet is None:
            return None
        # A subnet that is too small ends in duplicates, as it would on real nodes.
        host = (socket.host_number - 1) % max(1, subnet.num_addresses - 2) + 1
        address = (int(subnet.network_address) + host, subnet.prefixlen)
        return IPv4Interface(address) if subnet.version == 4 else IPv6Interface(address)

    def _plug(self, spec: PortSpec, position: int, column: int, rails: int) -> tuple[Leaf, str]:
        if spec.cable:
            name, switch_port = spec.cable.switch, spec.cable.port
        else:
            group, number = divmod(position, _NODES_PER_LEAF)
            role = f"rail{column}" if spec.rail is not None else f"storage{column - rails}"
            name = f"leaf{group + 1:02d}-{role}"
            switch_port = f"swp{number + 1}" if spec.link_layer == "ethernet" else str(number + 1)
        leaf = self._leaf(name, spec.link_layer)
        leaf.port_rates.append(spec.rate_gbps)
        if spec.rail is not None:
            self._rail_leaves.add(leaf)
        return leaf, switch_port


def _subnet(spec: PortSpec, column: int) -> Subnet | None:
    if spec.cable and spec.cable.address:
        return spec.cable.address.network
    if spec.subnet is None and spec.link_layer == "ethernet":
        return IPv4Network((0x0AC80000 + (column << 16), 16))
    return spec.subnet


def port_number(name: str) -> int:
    numbers = re.findall(r"\d+", name)
    return int(numbers[-1]) if numbers else 1


def _default_uplinks(prefix: str, position: int, first_port: int, count: int) -> list[tuple[int, str, int]]:
    """Each as its port, its spine and the port there. A leaf has up to two to each spine."""
    group, place = divmod(position, _LEAVES_PER_SPINE)
    spines = max(min(count, 2), math.ceil(count / 2))
    return [
        (first_port + each, f"{prefix}{100 * group + each % spines + 1:02d}", 2 * place + each // spines + 1)
        for each in range(count)
    ]
