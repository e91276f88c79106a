"""The cable and the address of every declared port, from the cabling plan or by default."""

from collections import Counter
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface
from typing import NamedTuple

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.inventory.schema import LinkLayer
from railcheck.simulator.model.network import Address, Cable, Leaf, Subnet

_NODES_PER_LEAF = 32
_FIRST_LEAF_LID = 0xA000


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
        self._oversubscription = inventory.document.fabric.oversubscription
        self._sockets: dict[tuple[str, str], Socket] = {}
        hosts: Counter[Subnet | None] = Counter()
        for position, node in enumerate(inventory.nodes.values()):
            for column, spec in enumerate(node.ports):
                subnet = _subnet(spec, column)
                hosts[subnet] += 1
                leaf, switch_port = self._plug(spec, position, column, len(node.rails))
                socket = Socket(leaf, switch_port, subnet, hosts[subnet], len(self._sockets) + 2)
                self._sockets[node.name, spec.label] = socket

    def _leaf(self, name: str, link_layer: LinkLayer) -> Leaf:
        if name not in self.leaves:
            lid = _FIRST_LEAF_LID + len(self.leaves)
            self.leaves[name] = Leaf(name, link_layer, lid, self._oversubscription)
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
        return leaf, switch_port


def _subnet(spec: PortSpec, column: int) -> Subnet | None:
    if spec.cable and spec.cable.address:
        return spec.cable.address.network
    if spec.subnet is None and spec.link_layer == "ethernet":
        return IPv4Network((0x0AC80000 + (column << 16), 16))
    return spec.subnet
