"""All nodes together."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from railcheck.inventory.model import Inventory
from railcheck.judge.checking import new_trail
from railcheck.judge.facts.addresses import Addresses
from railcheck.judge.facts.cabling import Cabling
from railcheck.judge.facts.discovery import Discovery
from railcheck.judge.facts.evidence import Evidence
from railcheck.judge.facts.node import Node
from railcheck.judge.facts.nvlink_domains import NvlinkDomains
from railcheck.judge.facts.pings import Pings
from railcheck.judge.facts.placement import Placement
from railcheck.judge.facts.uniformity import Tally, Votes, tallies
from railcheck.judge.records import NodeRecord
from railcheck.remote.protocol import Lost

T = TypeVar("T")

_NOT_ASKED = NodeRecord(lost=Lost("node-unreachable", "no facts were gathered from the node"))


class Fleet:
    def __init__(self, inventory: Inventory, records: Mapping[str, NodeRecord]) -> None:
        self.inventory = inventory
        self.discovery = Discovery([Evidence(name, record) for name, record in records.items()])
        self._by_name = {
            name: Node(inventory, spec, records.get(name, _NOT_ASKED), self.discovery)
            for name, spec in inventory.nodes.items()
        }
        self.nodes = [node for node in self._by_name.values() if not node.lost]
        """Those that answered, in the inventory's order."""
        self.addresses = Addresses(self.nodes)
        self.placement = Placement(self.nodes)
        self.cabling = Cabling(self.nodes, self.placement)
        self.pings = Pings(self.nodes, self.addresses, self.cabling)
        self.nvlink_domains = NvlinkDomains(self.nodes)
        self._surveys: dict[Hashable, Any] = {}

    def node(self, name: str) -> Node:
        return self._by_name[name]

    def tally(self, votes: Votes, *arguments: Hashable) -> Mapping[Hashable, Tally]:
        """By group: the pairs of group and value that `votes(node, *arguments)` yields for all nodes."""
        return self.once(_tally, votes, *arguments)

    def once(self, survey: Callable[..., T], *arguments: Hashable) -> T:
        """`survey(fleet, *arguments)`, worked out once. It cites nothing, as it reads every node."""
        key = (survey, arguments)
        if key not in self._surveys:
            with new_trail():
                self._surveys[key] = survey(self, *arguments)
        result: T = self._surveys[key]
        return result


def _tally(fleet: Fleet, votes: Votes, *arguments: Hashable) -> dict[Hashable, Tally]:
    return tallies(fleet.nodes, votes, *arguments)
