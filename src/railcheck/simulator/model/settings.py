"""A node's routes, rules and LLDP daemons, which `setup` reads and changes."""

from dataclasses import dataclass, field
from ipaddress import ip_network

from railcheck.simulator.model.network import Netdev, Port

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


def connected_routes(ports: list[Port]) -> list[dict[str, str]]:
    """Those that the kernel makes for each address, in the order in which it tries them."""
    return [
        {
            "dst": str(address.network),
            "dev": port.netdev.name,
            "protocol": "kernel",
            "prefsrc": str(address.ip),
        }
        for port in ports
        if port.netdev and port.netdev.up
        for address in port.addresses
    ]


def routes_at_boot(management: Netdev, ports: list[Port]) -> list[dict[str, str]]:
    routed = [
        {
            "dst": str(ip_network((port.addresses[0].ip, 8), strict=False)),
            "gateway": port.cable.gateway,
            "dev": port.netdev.name,
        }
        for port in ports
        if port.netdev and port.addresses and port.cable and port.cable.gateway
    ]
    return [
        {"dst": "default", "gateway": MANAGEMENT_GATEWAY, "dev": management.name},
        *routed,
        {"dst": str(management.addresses[0].network), "dev": management.name},
    ]
