"""The InfiniBand fabric, as the `ib-fabric` probe saw it from one node in each subnet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import Remembered, fact, if_known
from railcheck.judge.facts.evidence import Evidence, unreadable
from railcheck.judge.switch_fault import SwitchPlace
from railcheck.tools import ibnetdiscover
from railcheck.tools.ib_fabric import End, Fabric, Link
from railcheck.tools.neighbour import Neighbour

# A managed switch calls itself `MF0;NAME:MODEL/U1`.
_MANAGED = re.compile(r"MF\d+;([^:]+):.*")
_UNNAMED = re.compile(r"Mellanox Technologies|^$")


def switch_name(end: End) -> str | None:
    """None for a switch that still has its factory description."""
    if managed := _MANAGED.fullmatch(end.description):
        return managed[1]
    return None if _UNNAMED.search(end.description) else end.description


def switch_port(end: End) -> SwitchPlace:
    return SwitchPlace(switch_name(end) or f"0x{end.guid}", str(end.port), f"0x{end.guid}")


@dataclass(frozen=True, slots=True)
class SwitchLink:
    gbps: float
    description: str
    ends: tuple[SwitchPlace, ...]


class Discovery:
    def __init__(self, nodes: Sequence[Evidence]) -> None:
        self._nodes = nodes

    @fact
    def subnets(self) -> list[Fabric]:
        """One, unless the rails are separate subnets."""
        if not self._runs:
            raise unreadable("no node had an active InfiniBand port to discover the fabric from")
        return [run.recall() for run in self._runs]

    @property
    def switch_links(self) -> list[SwitchLink]:
        """The links between switches, as far as their rates are known."""
        return [_switch_link(link, link.gbps) for link in self.between_switches if link.gbps]

    @property
    def is_complete(self) -> bool:
        return all(subnet.complete for subnet in self.subnets)

    @property
    def sweeps(self) -> list[tuple[str, int]]:
        """The node and the rail that each started from."""
        return [(node.node, int(key.partition(":")[2])) for node, key in self._keys]

    def has_seen(self, guid: str, port: int) -> bool:
        return (guid, port) in (if_known(lambda: self._switch_ports) or {})

    def require_complete(self) -> None:
        if not (self.is_complete and all(link.gbps for link in self.between_switches)):
            raise unreadable("some devices did not answer the fabric's discovery, so it lacks links or rates")

    def neighbour(self, guid: str, port: int, interface: str) -> Neighbour:
        # The whole fabric's listing is too long to attach to each of its ports.
        end = (if_known(lambda: self._switch_ports) or {}).get((guid, port))
        if end is None:
            hint = "" if self.is_complete else ", which is incomplete"
            raise unreadable(f"the port is not in the fabric's discovery{hint}")
        return Neighbour(interface, switch_name(end), f"0x{end.guid}", str(end.port))

    @fact
    def between_switches(self) -> list[Link]:
        """Each once, though two sweeps may have seen it."""
        links = (link for subnet in self.subnets for link in subnet.links)
        own = (link for link in links if all(end.kind == "switch" for end in link.ends))
        return list({frozenset(end.place for end in link.ends): link for link in own}.values())

    @cached_property
    def _keys(self) -> list[tuple[Evidence, str]]:
        return [(node, key) for node in self._nodes for key in if_known(partial(_discoveries, node)) or ()]

    @fact
    def _runs(self) -> list[Remembered[Fabric]]:
        return [Remembered(partial(_read_sweep, node, key)) for node, key in self._keys]

    @fact
    def _switch_ports(self) -> dict[tuple[str | None, int], End]:
        subnets = filter(None, (if_known(run.recall) for run in self._runs))
        ends = (link.ends for subnet in subnets for link in subnet.links)
        return {(near.guid, near.port): far for near, far in ends if near.kind == "hca"}


def _discoveries(node: Evidence) -> list[str]:
    return [key for key in node.record.outputs if key.startswith(keys.IB_FABRIC)]


def _read_sweep(node: Evidence, key: str) -> Fabric:
    return node.parse(key, lambda _: ibnetdiscover.parse(node.output(key).text))


def _switch_link(link: Link, gbps: float) -> SwitchLink:
    ends = tuple(map(switch_port, link.ends))
    rate = f"{gbps:g} Gb/s ({link.width}x {link.speed})"
    return SwitchLink(gbps, f"{' to '.join(map(str, ends))} runs at {rate}", ends)
