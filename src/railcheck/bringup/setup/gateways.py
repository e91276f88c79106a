"""Routed rails. Each gets a routing table of its own, so the node's main table is never changed."""

from railcheck.bringup.routing import Routing
from railcheck.bringup.setup.setting import Setting
from railcheck.judge.facts import Port, keys
from railcheck.judge.facts.network import Address
from railcheck.remote.protocol import Command
from railcheck.tools import ip, ip_settings

FIRST_TABLE = 4700

_RULES = {4: keys.RULES, 6: "ip-rule:6"}
COMMANDS = {key: Command(ip_settings.rules_argv(version)) for version, key in _RULES.items()}


def gateway(port: Port, address: Address, via: str, routing: Routing, *, is_readdressed: bool) -> Setting:
    """A route that the site made itself counts, in whichever table the port's packets use."""
    node, netdev, version = port.node, port.netdev, address.version
    rules = node.evidence.parse(_RULES[version], ip.parse_source_rules)
    by_rule = {rule.table for rule in rules if address.ip in rule.source}
    master = node.network.interfaces.get(netdev.master or "")
    in_use = {
        route.gateway
        for route in routing.routes
        if route.interface == netdev.name
        and route.gateway
        and (route.table in (ip_settings.MAIN_TABLE, *by_rule) or (master and master.kind == "vrf"))
    }
    table, source, network = FIRST_TABLE + node.ports.index(port), str(address.ip), str(address.network)
    commands = [
        ip_settings.link_route_argv(version, netdev.name, network, table),
        ip_settings.default_route_argv(version, netdev.name, via, table),
    ]
    if str(table) not in by_rule:
        commands.append(ip_settings.source_rule_argv(version, source, table))
    # The kernel drops an interface's routes with its last address.
    is_right = via in in_use and not is_readdressed
    return Setting(
        node.name,
        f"{netdev.name} gateway",
        " and ".join(sorted(in_use)) or "none",
        via,
        () if is_right else tuple(commands),
        variables={source: "IP", network: "NETWORK", via: "GATEWAY"},
    )
