"""Switches, cables, interfaces and their addresses."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from ipaddress import IPv4Interface, IPv4Network, IPv6Address, IPv6Interface, IPv6Network
from typing import NamedTuple

from railcheck.inventory.schema import LinkLayer
from railcheck.simulator import chance
from railcheck.simulator.model.impairment import Impairment

_GUID_OR_MAC = re.compile(r"0x[0-9a-f]{16}|([0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)

Address = IPv4Interface | IPv6Interface
Subnet = IPv4Network | IPv6Network

_LINK_LOCAL = 0xFE80 << 112
_IPV4_MAPPED = 0xFFFF << 32


@dataclass(eq=False)
class Switch:
    name: str
    link_layer: LinkLayer
    lid: int
    named: bool = field(default=True, kw_only=True)
    """False for one that tells its neighbours no name."""

    @cached_property
    def guid(self) -> int:
        if _GUID_OR_MAC.fullmatch(self.name):  # A plan may give that in place of a name.
            return int(self.name.replace(":", ""), 16)
        return 0xFC6A1C03 << 32 | chance.bits(self.name, 32)


@dataclass(eq=False, slots=True)
class Uplink:
    port: int
    spine: Switch
    spine_port: int
    gbps: float
    """In each direction."""
    narrow: bool = False
    """It trained with half its lanes."""
    rising_counter: str | None = None
    """At the leaf's end. It rises with or without load."""


@dataclass(eq=False)
class Leaf(Switch):
    port_rates: list[float] = field(default_factory=list)
    uplinks: list[Uplink] = field(default_factory=list)
    """Those that are up."""
    hashes: bool = False
    """Each queue pair keeps to one uplink. Otherwise the traffic spreads evenly."""
    marks_ecn: bool = True
    pauses: bool = True
    impairments: list[Impairment] = field(default_factory=list)
    uplink_impairments: list[Impairment] = field(default_factory=list)

    @property
    def uplink_gbps(self) -> float:
        return sum(uplink.gbps for uplink in self.uplinks)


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


@lru_cache(maxsize=16384)
def gid_table(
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
