"""A node's routes, rules and LLDP daemons, which `setup` reads and changes."""

from dataclasses import dataclass, field
from ipaddress import ip_network

from railcheck.simulator.model.network import Netdev

MANAGEMENT_GATEWAY = "10.254.0.1"


@dataclass
class Settings:
    routes: list[dict[str, str]]
    """As `ip -j route` prints them."""
    rules: list[dict[str, str]] = field(default_factory=list)
    lldpd_running: bool = True
    lldpd_port_ids: str = "ifname"
    lldpad_disabled: set[str] = field(default_factory=set)
    """Interfaces."""
    login_address: str | None = None
    """Where SSH came in, if not at the management interface."""


def connected_routes(netdevs: list[Netdev]) -> list[dict[str, str]]:
    """Those that the kernel makes for each address, in the order in which it tries them."""
    return [
        {
            "dst": str(address.network),
            "dev": netdev.name,
            "protocol": "kernel",
            "prefsrc": str(address.ip),
        }
        for netdev in netdevs
        if netdev.up
        for address in netdev.addresses
    ]


def routes_at_boot(management: Netdev, gateways: list[tuple[Netdev, str]]) -> list[dict[str, str]]:
    routed = [
        {
            "dst": str(ip_network((netdev.addresses[0].ip, 8), strict=False)),
            "gateway": gateway,
            "dev": netdev.name,
        }
        for netdev, gateway in gateways
        if netdev.addresses
    ]
    return [
        {"dst": "default", "gateway": MANAGEMENT_GATEWAY, "dev": management.name},
        *routed,
        {"dst": str(management.addresses[0].network), "dev": management.name},
    ]
