"""The inventory as the rest of railcheck sees it: ranges expanded, and every default applied."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network
from pathlib import Path
from typing import NamedTuple

from railcheck.inventory.problems import InventoryError as InventoryError
from railcheck.inventory.ranges import expand, fold
from railcheck.inventory.schema import Document, Expect, LinkLayer, Pcie


class SwitchPort(NamedTuple):
    switch: str
    port: str


Uplink = tuple[SwitchPort, SwitchPort]
"""A cable between two switches."""


@dataclass(frozen=True, slots=True)
class Cable:
    """One row of the cabling plan."""

    switch: str
    port: str
    address: IPv4Interface | IPv6Interface | None = None
    gateway: str | None = None


@dataclass(frozen=True, slots=True)
class PortSpec:
    """One declared HCA port of one node, under the names that this node uses."""

    node: str
    hca: str
    number: int
    rail: int | None
    """The index in `fabric.rails`; None under `other_hcas`."""
    link_layer: LinkLayer
    rate_gbps: float
    netdev: str | None = None
    gpus: tuple[int, ...] = ()
    subnet: IPv4Network | IPv6Network | None = None
    pkey: int | None = None
    pcie: Pcie | None = None
    card: str | None = None
    cable: Cable | None = None
    cpus: str | None = None

    @property
    def label(self) -> str:
        """Tells the port from the node's others, in test ids and reports."""
        return self.hca if self.number == 1 else f"{self.hca}:{self.number}"


@dataclass(frozen=True, slots=True)
class NodeSpec:
    name: str
    address: str
    expect: Expect
    rails: tuple[PortSpec, ...] = ()
    other_ports: tuple[PortSpec, ...] = ()
    user: str | None = None
    ssh_port: int | None = None
    rack: str | None = None

    @property
    def ports(self) -> tuple[PortSpec, ...]:
        return self.rails + self.other_ports


@dataclass(frozen=True)
class Inventory:
    path: Path
    document: Document
    """With the profile's defaults merged in, and its paths made absolute."""
    nodes: Mapping[str, NodeSpec]
    """In the file's order, without those that are excluded, so that nothing can contact them."""
    limit_sources: Mapping[str, str] = field(default_factory=dict)
    """For every key under `limits`, where its value came from. No entry: nobody gave `nccl_node_busbw`."""
    sha256: str = ""
    """Of the inventory file and the cabling plan."""
    excluded: Mapping[str, str] = field(default_factory=dict)
    """The reason, by node."""
    declared: Mapping[str, NodeSpec] = field(default_factory=dict)
    """`nodes` and the excluded ones, in the file's order."""
    uplinks: tuple[Uplink, ...] = ()
    """Those of the cabling plan that are InfiniBand."""

    def select(self, flag: str, expression: str | None) -> tuple[str, ...]:
        """The nodes that an option names, or without it all, in the file's order. Raises InventoryError."""
        try:
            names = set(self.nodes if expression is None else expand(expression))
        except ValueError as error:
            raise InventoryError(f"{flag}: {error}") from None
        if excluded := names & self.excluded.keys():
            raise InventoryError(f"{flag}: the inventory lists {fold(excluded)} under `excluded`")
        if unknown := names - self.nodes.keys():
            raise InventoryError(f"{flag}: the inventory has no {fold(unknown)}; it has {fold(self.nodes)}")
        return tuple(name for name in self.nodes if name in names)

    def gpus_per_node(self, names: Iterable[str]) -> int:
        """In a job on these nodes."""
        return min(self.nodes[name].expect.gpus for name in names)

    def ranks(self, names: Collection[str]) -> int:
        return self.gpus_per_node(names) * len(names)
