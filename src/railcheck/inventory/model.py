"""The inventory as the rest of railcheck sees it: ranges expanded, and every default applied."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network
from pathlib import Path
from typing import NamedTuple

from railcheck.inventory.problems import InventoryError as InventoryError
from railcheck.inventory.ranges import expand, fold
from railcheck.inventory.schema import Document, Expect, Fabric, Limits, LinkLayer, Pcie
from railcheck.inventory.strictness import is_looser


def port_label(hca: str, number: int) -> str:
    """Tells the port from the node's others, in test ids and reports."""
    return hca if number == 1 else f"{hca}:{number}"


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


class Lane(NamedTuple):
    """Equal for the ports of different nodes that are meant to reach each other."""

    rail: int | None
    other_hca: int | None
    link_layer: LinkLayer
    subnet: IPv4Network | IPv6Network | None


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
    gpu_pcie: Pcie | None = None
    """Between it and its GPU, where `pcie` leads to the CPU."""
    other_hca: int | None = None
    """Its place among those of `other_hcas` whose bandwidth is measured."""

    @property
    def lane(self) -> Lane:
        return Lane(self.rail, self.other_hca, self.link_layer, self.subnet)

    @property
    def label(self) -> str:
        return port_label(self.hca, self.number)


@dataclass(frozen=True, eq=False)
class Platform:
    """The terms that hold for a node: the cluster's, with those of its own entry."""

    profile: str | None
    fabric: Fabric
    limits: Limits
    limit_sources: Mapping[str, str]
    """For every key under `limits`, where its value came from. No entry: nobody gave that figure."""

    def basis(self, key: str) -> str:
        return f"{key}: {self.limit_sources[key]}"

    def or_looser(self, other: "Platform") -> "Platform":
        """With the looser of each limit, as a measurement of both is held to the slower."""
        looser = {
            key: value
            for key, value in other.limits
            if key in other.limit_sources and not key.endswith("_tolerance_pct")
            if is_looser(key, value, getattr(self.limits, key))
        }
        # A percentage holds without this figure, so one that is given stands, whichever node has it.
        figures = [each.limits.nccl_fabric_busbw for each in (self, other)]
        if figures[1] is None:
            looser.pop("nccl_fabric_busbw", None)
        elif figures[0] is None:
            looser["nccl_fabric_busbw"] = figures[1]
        sources = {**self.limit_sources, **{key: other.limit_sources[key] for key in looser}}
        return Platform(self.profile, self.fabric, self.limits.model_copy(update=looser), sources)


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
    nvlink_domain: str | None = None
    own_platform: Platform | None = None
    """None where the cluster's holds."""

    @property
    def ports(self) -> tuple[PortSpec, ...]:
        return self.rails + self.other_ports

    def number_facing(self, lane: Lane) -> int | None:
        """Of its port in that lane, or else of one in the lane's subnet."""
        lanes = [port.lane for port in self.ports]
        if lane in lanes:
            return lanes.index(lane)
        return next((at for at, own in enumerate(lanes) if lane.subnet and own.subnet == lane.subnet), None)


@dataclass(frozen=True)
class Inventory:
    path: Path
    document: Document
    """With the profile's defaults merged in, and its paths made absolute."""
    nodes: Mapping[str, NodeSpec]
    """In the file's order, without those that are excluded, so that nothing can contact them."""
    limit_sources: Mapping[str, str] = field(default_factory=dict)
    """As in `Platform`."""
    sha256: str = ""
    """Of the inventory file and the cabling plan."""
    excluded: Mapping[str, str] = field(default_factory=dict)
    """The reason, by node."""
    declared: Mapping[str, NodeSpec] = field(default_factory=dict)
    """`nodes` and the excluded ones, in the file's order."""
    uplinks: tuple[Uplink, ...] = ()
    """Those of the cabling plan that are InfiniBand."""

    @cached_property
    def platform(self) -> Platform:
        """The cluster's."""
        document = self.document
        return Platform(document.profile, document.fabric, document.limits, self.limit_sources)

    @cached_property
    def platforms(self) -> Mapping[Platform, list[str]]:
        """Each with its nodes."""
        platforms: dict[Platform, list[str]] = {}
        for node in self.nodes.values():
            platforms.setdefault(node.own_platform or self.platform, []).append(node.name)
        return platforms

    def platform_of(self, *names: str) -> Platform:
        """Of several nodes, with the loosest of their limits."""
        platforms = dict.fromkeys(self.nodes[name].own_platform or self.platform for name in names)
        return reduce(Platform.or_looser, platforms or [self.platform])

    @cached_property
    def nvlink_domains(self) -> Mapping[str, list[str]]:
        """The nodes of each, without the excluded."""
        domains: dict[str, list[str]] = {}
        for node in self.nodes.values():
            if node.nvlink_domain:
                domains.setdefault(node.nvlink_domain, []).append(node.name)
        return domains

    @cached_property
    def most_rails(self) -> int:
        return max((len(node.rails) for node in self.nodes.values()), default=0)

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
