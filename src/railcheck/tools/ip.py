"""ip: network interfaces with their addresses, and routing rules."""

import json
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv4Network, IPv6Interface, IPv6Network, ip_interface, ip_network
from typing import Any

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape, readable

ADDR_ARGV: Argv = ("ip", "-j", "-d", "addr")
RULE_ARGV: Argv = ("ip", "-j", "rule")

_MAIN_PRIORITY = 32766
"""Of the rule for the main table, which answers before any later one is asked."""


@dataclass(frozen=True, slots=True)
class Interface:
    name: str
    mtu: int
    up: bool
    """Enabled, and with a carrier."""
    mac: str | None
    addresses: tuple[IPv4Interface | IPv6Interface, ...]
    """Without those of link scope, which every IPv6 interface has."""
    master: str | None
    """The bond, bridge or VRF that it belongs to."""
    kind: str | None
    """`bond`, `vlan`, `vrf` and so on; None for a plain port."""
    enabled: bool = True
    """Set up, with or without a carrier."""


@dataclass(frozen=True, slots=True)
class SourceRule:
    source: IPv4Network | IPv6Network
    table: str


@known_shape("ip addr")
def parse_interfaces(text: str) -> dict[str, Interface]:
    """By name, without those in an unknown form."""
    interfaces = {interface.name: interface for interface in readable(json.loads(text), _interface)}
    if not interfaces:
        raise Unreadable("ip lists no interface")
    return interfaces


@known_shape("ip addr")
def parse_names(text: str) -> list[str]:
    """Of all interfaces, whatever else their records hold."""
    return list(readable(json.loads(text), lambda entry: str(entry["ifname"])))


@known_shape("ip rule")
def parse_source_rules(text: str) -> tuple[SourceRule, ...]:
    """The rules that choose a routing table by source address, as ports that share a subnet need."""
    rules = json.loads(text)
    if not rules or not isinstance(rules, list):
        raise Unreadable("ip lists no rule, not even the default ones")
    return tuple(filter(None, readable(rules, _source_rule)))


def _source_rule(rule: dict[str, Any]) -> SourceRule | None:
    if (
        rule["src"] == "all"
        or "table" not in rule
        or "not" in rule
        or rule.get("priority", 0) > _MAIN_PRIORITY
    ):
        return None
    return SourceRule(_source(rule), str(rule["table"]))


def _interface(entry: dict[str, Any]) -> Interface:
    return Interface(
        name=str(entry["ifname"]),
        mtu=int(entry["mtu"]),
        up="UP" in entry["flags"] and "LOWER_UP" in entry["flags"],
        mac=entry.get("address"),
        addresses=tuple(
            ip_interface(f"{address['local']}/{address['prefixlen']}")
            for address in entry["addr_info"]
            if address
            and address.get("family", "inet") in ("inet", "inet6")
            and address.get("scope") != "link"
        ),
        master=entry.get("master"),
        kind=entry.get("linkinfo", {}).get("info_kind"),
        enabled="UP" in entry["flags"],
    )


def _source(rule: dict[str, Any]) -> IPv4Network | IPv6Network:
    # A rule for one address has no length.
    return ip_network(f"{rule['src']}/{rule['srclen']}" if "srclen" in rule else rule["src"], strict=False)
