"""Who holds each IP address in the cluster."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, partial
from ipaddress import IPv4Address, IPv6Address

from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.node import Node, Port
from railcheck.judge.subject import Subject

Address = IPv4Address | IPv6Address


class Addresses:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    def other_holders(self, port: Port) -> dict[Address, list[Subject]]:
        """For each of the port's addresses that is held elsewhere too, by whom."""
        found = {held.ip: self._holders.get(held.ip, []) for held in port.netdev.addresses}
        return {
            address: others
            for address, subjects in found.items()
            if (others := [subject for subject in subjects if subject != port.subject])
        }

    @cached_property
    def _holders(self) -> dict[Address, list[Subject]]:
        holders = defaultdict(list)
        for node in self._nodes:
            for subject, address in if_known(partial(_addresses_on, node)) or ():
                holders[address].append(subject)
        return holders


def _addresses_on(node: Node) -> list[tuple[Subject, Address]]:
    subjects = {_interface_name(port): port.subject for port in node.ports}
    return [
        (subjects.get(name, Subject(node.name)), held.ip)
        for name, interface in node.network.interfaces.items()
        for held in interface.addresses
    ]


def _interface_name(port: Port) -> str | None:
    return if_known(lambda: port.netdev.name)
