"""A node's network interfaces as the kernel lists them, with a bond's members beside the bond."""

from dataclasses import dataclass

from railcheck.simulator.model.network import Address, Netdev
from railcheck.simulator.model.node import Node, Port
from railcheck.simulator.model.pcie import PciDevice

_IDLE_BRIDGES = ("docker0", "virbr0")


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    netdev: Netdev
    port: Port | None = None
    pci: PciDevice | None = None
    """None for a bond, and for the management interface."""

    @property
    def kind(self) -> str | None:
        return "bridge" if self.name.startswith(("docker", "virbr", "br-")) else None

    @property
    def is_member(self) -> bool:
        return self.name != self.netdev.name

    @property
    def is_bond(self) -> bool:
        return bool(self.netdev.members) and not self.is_member

    @property
    def infiniband(self) -> bool:
        return self.port is not None and self.port.link_layer == "infiniband"

    @property
    def carrier(self) -> bool:
        if self.name in _IDLE_BRIDGES:
            return False
        return self.netdev.up and (self.port is None or self.port.state == "ACTIVE")

    @property
    def addresses(self) -> tuple[Address, ...]:
        return () if self.is_member else self.netdev.addresses

    @property
    def sysfs_path(self) -> str:
        return f"{self.pci.sysfs_path if self.pci else '/sys/devices/virtual'}/net/{self.name}"


def interfaces(node: Node) -> list[Interface]:
    """In the kernel's order: USB before the management bond, and bridges last."""
    local = [Interface(netdev.name, netdev) for netdev in node.local_netdevs]
    found = [*(each for each in local if not each.kind), Interface(node.management.name, node.management)]
    for port in node.ports:
        if netdev := port.netdev:
            members = zip(netdev.members, port.hca.card.functions, strict=False)
            found += [Interface(name, netdev, port, function) for name, function in members]
            found.append(Interface(netdev.name, netdev, port, None if netdev.members else port.hca.pci))
    return [*found, *(each for each in local if each.kind)]
