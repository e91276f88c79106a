"""A node's routes, and the interfaces that carry railcheck's own connection to it."""

from functools import cached_property, partial
from ipaddress import IPv4Address, IPv6Address, ip_address

from railcheck.judge.facts import Node, keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.remote.protocol import Command
from railcheck.tools import ip_settings
from railcheck.tools.ip_settings import MAIN_TABLE, LinkFlags, Route

_SSH_CONNECTION = "ssh-connection"
_ROUTES = {4: reads.ROUTES.key, 6: "ip-route:6"}

COMMANDS = {
    reads.INTERFACES.key: reads.INTERFACES.command(),
    _SSH_CONNECTION: Command(("printenv", "SSH_CONNECTION")),
    **{key: Command(ip_settings.routes_argv(version)) for version, key in _ROUTES.items()},
}
"""What `Routing` reads."""


class Routing:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._interfaces = if_known(lambda: node.network.interfaces) or {}

    @cached_property
    def routes(self) -> list[Route]:
        return [route for version in _ROUTES for route in self._routes(version) or ()]

    @cached_property
    def link_flags(self) -> dict[str, LinkFlags]:
        read = partial(self._node.evidence.parse, reads.INTERFACES.key, ip_settings.parse_link_flags)
        return if_known(read) or {}

    @cached_property
    def ssh_ends(self) -> list[IPv4Address | IPv6Address]:
        """The client's address and the node's. Empty when the session did not come through sshd."""
        words = (if_known(lambda: self._node.evidence.parse(_SSH_CONNECTION, str)) or "").split()
        try:
            ends = [ip_address(word.partition("%")[0]) for word in words[:3:2]]
        except ValueError:
            return []
        return [getattr(end, "ipv4_mapped", None) or end for end in ends] if len(ends) == 2 else []

    @cached_property
    def lifelines(self) -> frozenset[str]:
        """The interfaces of the connection, with all that lie under them. When in doubt, every interface."""
        names = self._ssh_interfaces()
        if not names or self._node.inventory.document.transport != "ssh":
            if self._routes(4) is None:
                return frozenset(self._interfaces)
            names |= {route.interface for route in self._main_routes if route.destination.prefixlen == 0}
        while lower := self._below(names) - names:
            names |= lower
        return frozenset(names)

    def interfaces_of(self, hca: str) -> list[str]:
        """The HCA's own, whichever link mode it is in."""
        return self._node.evidence.links_in(f"{keys.RDMA_DEVICES}/{hca}/device/net")

    def gateway_on(self, interface: str) -> str | None:
        return next((r.gateway for r in self.routes if r.interface == interface and r.gateway), None)

    def _routes(self, version: int) -> list[Route] | None:
        parse = partial(ip_settings.parse_routes, version=version)
        return if_known(lambda: self._node.evidence.parse(_ROUTES[version], parse))

    @property
    def _main_routes(self) -> list[Route]:
        return [route for route in self.routes if route.table == MAIN_TABLE]

    def _ssh_interfaces(self) -> set[str]:
        """The one with the address, and the one that replies leave by. None behind a tunnel."""
        if not self.ssh_ends or self.ssh_ends[1].is_loopback:
            return set()
        client, own = self.ssh_ends
        back = [route for route in self._main_routes if client in route.destination]
        longest = max((route.destination.prefixlen for route in back), default=0)
        return {route.interface for route in back if route.destination.prefixlen == longest} | {
            name for name, netdev in self._interfaces.items() if any(a.ip == own for a in netdev.addresses)
        }

    def _below(self, names: set[str]) -> set[str]:
        members = {name for name, netdev in self._interfaces.items() if netdev.master in names}
        return members | {
            flags.parent for name, flags in self.link_flags.items() if name in names and flags.parent
        }
