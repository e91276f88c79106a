"""Cards, RDMA devices, ports, cables and switches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from ipaddress import IPv4Interface, IPv4Network, IPv6Address, IPv6Interface, IPv6Network
from typing import TYPE_CHECKING, Literal, NamedTuple

from railcheck.inventory.schema import LinkLayer
from railcheck.simulator import chance
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.pcie import PciDevice
from railcheck.simulator.model.products import CardKind

if TYPE_CHECKING:
    from railcheck.simulator.model.node import Node

_GUID_OR_MAC = re.compile(r"0x[0-9a-f]{16}|([0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)

Address = IPv4Interface | IPv6Interface
Subnet = IPv4Network | IPv6Network

_ROCE_HEADER_BYTES = 96
_LINK_LOCAL = 0xFE80 << 112
_IPV4_MAPPED = 0xFFFF << 32


@dataclass(eq=False)
class Leaf:
    name: str
    link_layer: LinkLayer
    lid: int
    oversubscription: float = 1
    port_rates: list[float] = field(default_factory=list)
    named: bool = True
    """False for one that tells its neighbours no name."""
    uplink_degraded: bool = False
    """One link to the spine trained with fewer lanes."""
    impairments: list[Impairment] = field(default_factory=list)
    uplink_impairments: list[Impairment] = field(default_factory=list)

    @cached_property
    def guid(self) -> int:
        if _GUID_OR_MAC.fullmatch(self.name):  # A plan may give that in place of a name.
            return int(self.name.replace(":", ""), 16)
        return 0xFC6A1C03 << 32 | chance.bits(self.name, 32)

    @property
    def uplink_gbps(self) -> float:
        """In each direction. However few ports are in use, a leaf has one whole uplink."""
        return max(sum(self.port_rates) / self.oversubscription, *self.port_rates)


@dataclass(eq=False)
class Cable:
    """With the switch port at its far end. Crossing two cables swaps these objects."""

    identity: str
    leaf: Leaf
    switch_port: str
    subnet: Subnet | None = None
    """What the switch port carries. An address outside it reaches nothing."""
    gateway: str | None = None
    plugged: bool = True
    mtu: int | None = None
    """The switch port's, where it is too small."""
    sends_lldp: bool = True
    raw_ber: str = "3E-10"
    effective_ber: str = "15E-255"
    rx_power_dbm: tuple[float, ...] = (1.62, 1.48, 1.71, 1.55)
    module_faults: dict[str, float] = field(default_factory=dict)
    """By kind, the reading of what is wrong with the transceiver."""
    status_opcode: int = 0
    """The firmware's finding on a link that is up."""
    second: Cable | None = None
    """That of a bond's second member, once it differs from a healthy one."""

    @property
    def has_faulty_module(self) -> bool:
        return bool(self.module_faults) or self.rx_power_dbm != Cable.rx_power_dbm

    @property
    def serial(self) -> str:
        return f"MT2419FT{chance.bits('cable ' + self.identity, 24):06X}"


@dataclass(eq=False)
class Qos:
    trust: str = "dscp"
    lossless: frozenset[int] = frozenset({3})
    remapped: dict[int, int] = field(default_factory=dict)
    """From DSCP to priority, where that is not the default."""

    def priority(self, dscp: int) -> int:
        return self.remapped.get(dscp, dscp >> 3)


@dataclass(eq=False)
class Netdev:
    name: str
    identity: str
    mtu: int
    up: bool = True
    addresses: tuple[Address, ...] = ()
    """Change them with `Model.set_addresses`."""
    members: tuple[str, ...] = ()
    """Of a bond."""
    qos: Qos = field(default_factory=Qos)

    @cached_property
    def mac(self) -> str:
        return mac_text(0xA088C2 << 24 | chance.bits(self.identity, 24))


def mac_text(number: int) -> str:
    return (number & (2**48 - 1)).to_bytes(6, "big").hex(":")


class Gid(NamedTuple):
    address: IPv6Address
    type: str


@dataclass(eq=False)
class Card:
    identity: str
    """The serial number follows from it."""
    kind: CardKind
    slot: int
    board_id: str
    firmware: str
    functions: list[PciDevice]
    ports: list[Port] = field(default_factory=list)
    manages_nvswitch: bool = False

    @property
    def serial(self) -> str:
        return f"MT2412X{chance.bits('card ' + self.identity, 24):06X}"


@dataclass(eq=False)
class Hca:
    """One RDMA device."""

    name: str
    node: Node = field(repr=False)
    card: Card = field(repr=False)
    pci: PciDevice
    ports: list[Port] = field(default_factory=list)
    present: bool = True

    @property
    def guid(self) -> int:
        return self.ports[0].guid


@dataclass(eq=False)
class Port:
    identity: str
    """`node/label` as in the inventory. It stays when a fault renames the device."""
    hca: Hca = field(repr=False)
    number: int
    link_layer: LinkLayer
    next_link_layer: LinkLayer
    rate_gbps: float
    """Of a bond, the sum of its members."""
    cable: Cable | None
    rail: int | None = None
    gpus: tuple[int, ...] = ()
    netdev: Netdev | None = None
    planned_address: Address | None = None
    assigned_lid: int = 0
    infiniband_mtu: int = 4096
    has_subnet_manager: bool = True
    pkeys: tuple[int, ...] = (0xFFFF,)
    first_address_gid: int = 2
    offers_roce_v2: bool = True
    loopback: bool = False
    counters: Counter[str] = field(default_factory=Counter)
    impairments: list[Impairment] = field(default_factory=list)

    @cached_property
    def guid(self) -> int:
        return 0xA088C203 << 32 | chance.bits(self.identity, 32)

    @property
    def link_up(self) -> bool:
        cable = self.cable
        if cable is None or not cable.plugged or cable.leaf.link_layer != self.link_layer:
            return False
        return self.hca.present and (self.link_layer == "infiniband" or self.enabled)

    @property
    def enabled(self) -> bool:
        return self.netdev is None or self.netdev.up

    @property
    def state(self) -> Literal["DOWN", "INIT", "ACTIVE"]:
        if not self.link_up:
            return "DOWN"
        return "ACTIVE" if self.has_subnet_manager else "INIT"

    @property
    def lid(self) -> int:
        if self.link_layer == "ethernet":
            return 0
        return self.assigned_lid if self.state == "ACTIVE" else 0xFFFF

    @property
    def bond_size(self) -> int:
        return len(self.netdev.members) if self.netdev and self.netdev.members else 1

    @property
    def rdma_mtu(self) -> int:
        if self.link_layer == "infiniband" or self.netdev is None:
            return self.infiniband_mtu
        room = max(256, self.netdev.mtu - _ROCE_HEADER_BYTES)
        return min(4096, 1 << (room.bit_length() - 1))

    @property
    def addresses(self) -> tuple[Address, ...]:
        return self.netdev.addresses if self.netdev else ()

    @property
    def gids(self) -> Mapping[int, Gid]:
        """The slots in use."""
        addresses = tuple([(int(address), address.version) for address in self.addresses])
        return _gid_table(self.guid, self.link_layer, addresses, self.first_address_gid, self.offers_roce_v2)


@lru_cache(maxsize=16384)
def _gid_table(
    guid: int, link_layer: LinkLayer, addresses: tuple[tuple[int, int], ...], first: int, roce_v2: bool
) -> Mapping[int, Gid]:
    own = IPv6Address(_LINK_LOCAL | guid)
    if link_layer == "infiniband":
        return {0: Gid(own, "IB/RoCE v1")}
    table = {0: Gid(own, "IB/RoCE v1"), 1: Gid(own, "RoCE v2")}
    for position, (number, version) in enumerate(addresses):
        gid = IPv6Address(number | (_IPV4_MAPPED if version == 4 else 0))
        table[first + 2 * position] = Gid(gid, "IB/RoCE v1")
        if roce_v2:
            table[first + 2 * position + 1] = Gid(gid, "RoCE v2")
    return table
