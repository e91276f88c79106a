"""ip and sysctl: the commands that configure an interface, and the routes and flags that show it is done."""

import json
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any

from railcheck.tools import Argv
from railcheck.tools.shape import known_shape, readable

MAIN_TABLE = "main"
_EVERYWHERE = {4: "0.0.0.0/0", 6: "::/0"}


@dataclass(frozen=True, slots=True)
class LinkFlags:
    enabled: bool
    """Set up, with or without a carrier."""
    parent: str | None
    """The interface under a VLAN."""


@dataclass(frozen=True, slots=True)
class Route:
    destination: IPv4Network | IPv6Network
    interface: str
    gateway: str | None
    table: str
    position: int
    """In the listing. The next hops of one route share it."""


def routes_argv(version: int) -> Argv:
    # Without a family, `table all` lists both, and calls either's default route `default`.
    return ("ip", f"-{version}", "-j", "route", "show", "table", "all")


def rules_argv(version: int) -> Argv:
    return (*_ip(version), "-j", "rule")


def up_argv(interface: str) -> Argv:
    return ("ip", "link", "set", "dev", interface, "up")


def mtu_argv(interface: str, mtu: int) -> Argv:
    return ("ip", "link", "set", "dev", interface, "mtu", str(mtu))


def add_address_argv(interface: str, address: str) -> Argv:
    return ("ip", "address", "replace", address, "dev", interface)


def delete_address_argv(interface: str, address: str) -> Argv:
    return ("ip", "address", "del", address, "dev", interface)


def link_route_argv(version: int, interface: str, network: str, table: int) -> Argv:
    return (*_ip(version), "route", "replace", network, "dev", interface, "table", str(table))


def default_route_argv(version: int, interface: str, gateway: str, table: int) -> Argv:
    return (
        *_ip(version),
        "route",
        "replace",
        "default",
        "via",
        gateway,
        "dev",
        interface,
        "table",
        str(table),
    )


def source_rule_argv(version: int, source: str, table: int) -> Argv:
    return (*_ip(version), "rule", "add", "from", source, "table", str(table))


def delete_source_rule_argv(version: int, source: str, table: int) -> Argv:
    return (*_ip(version), "rule", "del", "from", source, "table", str(table))


def flush_table_argv(version: int, table: int) -> Argv:
    return (*_ip(version), "route", "flush", "table", str(table))


def arp_argv(interface: str, *, ignore: int, announce: int) -> Argv:
    # Slashes, because a VLAN's name has a dot.
    folder = f"net/ipv4/conf/{interface}"
    return ("sysctl", "-w", f"{folder}/arp_ignore={ignore}", f"{folder}/arp_announce={announce}")


@known_shape("ip addr")
def parse_link_flags(text: str) -> dict[str, LinkFlags]:
    return dict(readable(json.loads(text), _link_flags))


def _link_flags(entry: dict[str, Any]) -> tuple[str, LinkFlags]:
    return entry["ifname"], LinkFlags("UP" in entry["flags"], entry.get("link"))


def parse_routes(text: str, version: int) -> list[Route]:
    """Unicast routes, one for each next hop."""
    with known_shape("ip route"):
        return [
            Route(
                ip_network(_EVERYWHERE[version] if entry["dst"] == "default" else entry["dst"]),
                hop["dev"],
                hop.get("gateway"),
                str(entry.get("table", MAIN_TABLE)),
                position,
            )
            for position, entry in enumerate(json.loads(text))
            for hop in entry.get("nexthops", [entry])
            if entry.get("type", "unicast") == "unicast" and "dev" in hop
        ]


def _ip(version: int) -> Argv:
    return ("ip",) if version == 4 else ("ip", "-6")
