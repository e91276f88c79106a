"""The settings that only the configuring commands read and write: routes, rules and LLDP."""

from dataclasses import dataclass, field
from ipaddress import ip_network
from weakref import WeakKeyDictionary

from railcheck.simulator.commands.call import Call, Exit, failure
from railcheck.simulator.model.node import Node

MANAGEMENT_GATEWAY = "10.254.0.1"


@dataclass
class HostState:
    routes: list[dict[str, str]]
    """As `ip -j route` prints them."""
    rules: list[dict[str, str]] = field(default_factory=list)
    lldpd_running: bool = True
    lldpd_port_ids: str = "ifname"
    lldpad_disabled: set[str] = field(default_factory=set)
    """Interfaces."""
    login_address: str | None = None
    """Where SSH came in, if not at the management interface."""


_STATES: WeakKeyDictionary[Node, HostState] = WeakKeyDictionary()


def state_of(node: Node) -> HostState:
    if node not in _STATES:
        routes = [{"dst": "default", "gateway": MANAGEMENT_GATEWAY, "dev": node.management.name}]
        routes += [
            {
                "dst": str(ip_network((port.addresses[0].ip, 8), strict=False)),
                "gateway": port.cable.gateway,
                "dev": port.netdev.name,
            }
            for port in node.ports
            if port.netdev and port.addresses and port.cable and port.cable.gateway
        ]
        routes.append({"dst": str(node.management.addresses[0].network), "dev": node.management.name})
        _STATES[node] = HostState(routes)
    return _STATES[node]


def require_root(call: Call, complaint: str) -> None:
    if not call.root:
        raise Exit(failure(complaint))
