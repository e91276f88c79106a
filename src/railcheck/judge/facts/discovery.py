"""The InfiniBand fabric, as the `ib-fabric` probe saw it from one of the nodes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from railcheck.judge.facts import keys
from railcheck.judge.facts.caching import Remembered, fact, if_known
from railcheck.judge.facts.evidence import Evidence, unreadable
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


@dataclass(frozen=True, slots=True)
class SwitchLink:
    gbps: float
    description: str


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
        return [SwitchLink(link.gbps, _describe(link)) for link in self._between_switches() if link.gbps]

    def require_complete(self) -> None:
        if not all(link.gbps for link in self._between_switches()) or not all(
            net.complete for net in self.subnets
        ):
            raise unreadable("the fabric's discovery lacks some links, or their rates")

    def neighbour(self, guid: str, port: int, interface: str) -> Neighbour:
        # The whole fabric's listing is too long to attach to each of its ports.
        end = (if_known(lambda: self._switch_ports) or {}).get((guid, port))
        if end is None:
            hint = "" if all(subnet.complete for subnet in self.subnets) else ", which is incomplete"
            raise unreadable(f"the port is not in the fabric's discovery{hint}")
        return Neighbour(interface, switch_name(end), f"0x{end.guid}", str(end.port))

    def _between_switches(self) -> list[Link]:
        links = (link for subnet in self.subnets for link in subnet.links)
        return [link for link in links if all(end.kind == "switch" for end in link.ends)]

    @fact
    def _runs(self) -> list[Remembered[Fabric]]:
        return [
            Remembered(partial(node.parse, key, ibnetdiscover.parse))
            for node in self._nodes
            for key in if_known(partial(_discoveries, node)) or ()
        ]

    @fact
    def _switch_ports(self) -> dict[tuple[str | None, int], End]:
        subnets = filter(None, (if_known(run.recall) for run in self._runs))
        ends = (link.ends for subnet in subnets for link in subnet.links)
        return {(near.guid, near.port): far for near, far in ends if near.kind == "hca"}


def _discoveries(node: Evidence) -> list[str]:
    return [key for key in node.record.outputs if key.startswith(keys.IB_FABRIC)]


def _describe(link: Link) -> str:
    return (
        f"{' to '.join(map(_switch_port, link.ends))} runs at {link.gbps:g} Gb/s ({link.width}x {link.speed})"
    )


def _switch_port(end: End) -> str:
    return f"{switch_name(end) or f'0x{end.guid}'} port {end.port}"
