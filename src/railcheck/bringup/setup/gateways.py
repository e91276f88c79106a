"""A routing table for each port that needs one. The node's main table is never changed."""

from ipaddress import IPv4Interface

from railcheck.bringup.routing import Routing
from railcheck.bringup.setup.setting import Setting
from railcheck.judge.facts import Port, reads
from railcheck.judge.facts.network import Address
from railcheck.remote.protocol import Command
from railcheck.tools import Argv, ip, ip_settings

FIRST_TABLE = 4700

_RULES = {4: reads.RULES.key, 6: "ip-rule:6"}
COMMANDS = {key: Command(ip_settings.rules_argv(version)) for version, key in _RULES.items()}


def gateway(
    port: Port, address: Address, via: str, routing: Routing, *, is_readdressed: bool, needs_own_table: bool
) -> Setting:
    """A route that the site made itself counts, in whichever table the port's packets use."""
    node, netdev = port.node, port.netdev
    tables = _tables_for(port, address) | (set() if needs_own_table else {ip_settings.MAIN_TABLE})
    in_use = {
        route.gateway
        for route in routing.routes
        if route.interface == netdev.name
        and route.gateway
        and (route.table in tables or node.network.is_in_vrf(netdev))
    }
    # The kernel drops an interface's routes with its last address.
    is_right = via in in_use and not is_readdressed
    return Setting(
        node.name,
        f"{netdev.name} gateway",
        " and ".join(sorted(in_use)) or "none",
        via,
        () if is_right else _make_table(port, address, via),
        variables={str(address.ip): "IP", str(address.network): "NETWORK", via: "GATEWAY"},
        undo=_remove_table(port, address),
    )


def source_route(port: Port, address: IPv4Interface, *, is_readdressed: bool) -> Setting:
    """It lets a port of a shared subnet through a strict filter, which the site can then keep."""
    name = port.netdev.name
    has_table = name in port.node.network.own_table_interfaces(address)
    return Setting(
        port.node.name,
        f"{name} source route",
        "own table" if has_table else "none",
        "own table",
        () if has_table and not is_readdressed else _make_table(port, address),
        variables={str(address.ip): "IP", str(address.network): "NETWORK"},
        undo=_remove_table(port, address),
    )


def _tables_for(port: Port, address: Address) -> set[str]:
    rules = port.node.evidence.parse(_RULES[address.version], ip.parse_source_rules)
    return {rule.table for rule in rules if address.ip in rule.source}


def _table(port: Port) -> int:
    return FIRST_TABLE + port.node.ports.index(port)


def _make_table(port: Port, address: Address, via: str | None = None) -> tuple[Argv, ...]:
    name, version, table = port.netdev.name, address.version, _table(port)
    commands = [ip_settings.link_route_argv(version, name, str(address.network), table)]
    if via:
        commands.append(ip_settings.default_route_argv(version, name, via, table))
    if str(table) not in _tables_for(port, address):
        commands.append(ip_settings.source_rule_argv(version, str(address.ip), table))
    return tuple(commands)


def _remove_table(port: Port, address: Address) -> tuple[Argv, ...]:
    return (
        ip_settings.delete_source_rule_argv(address.version, str(address.ip), _table(port)),
        ip_settings.flush_table_argv(address.version, _table(port)),
    )
