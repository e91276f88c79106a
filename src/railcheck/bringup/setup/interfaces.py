"""A declared port's interface: MTU, link, address, routes and ARP."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from ipaddress import IPv4Interface

from railcheck.bringup.routing import Routing
from railcheck.bringup.setup.addresses import AddressPlan
from railcheck.bringup.setup.gateways import gateway, source_route
from railcheck.bringup.setup.setting import Item, Obstacle, Setting, setting
from railcheck.judge.facts import Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.network import Address
from railcheck.tools import ip_settings


def settings(port: Port, addresses: AddressPlan, routing: Routing) -> Iterator[Item]:
    spec, node, target = port.spec, port.node, addresses.target(port)
    # The firmware comes first: after its reboot the port has another interface.
    if port.link_layer != spec.link_layer or not (spec.netdev or target):
        return
    port.require_own_netdev()
    name = port.netdev.name
    if spec.rail is not None and spec.link_layer == "ethernet":
        mtu = node.fabric.mtu
        yield setting(
            node.name, f"{name} MTU", str(port.netdev.mtu), str(mtu), ip_settings.mtu_argv(name, mtu)
        )
    is_enabled = routing.link_flags[name].enabled
    yield setting(node.name, f"{name} link", "up" if is_enabled else "down", "up", ip_settings.up_argv(name))
    if is_enabled and not port.is_active:
        yield Obstacle(node.name, f"{name} is up, but {port.label} has no link. Check its cable and switch")
    if target:
        yield from _addressing(port, target, addresses, routing)


def _addressing(port: Port, target: Address, addresses: AddressPlan, routing: Routing) -> Iterator[Item]:
    node, name, held = port.node, port.netdev.name, port.netdev.addresses
    if (
        target not in held
        and name not in routing.lifelines
        and (used := _in_use_for_login(port, target, routing))
    ):
        advice = "which railcheck's own connection uses. Give the rail another subnet"
        yield Obstacle(node.name, f"{name} gets no address: {target.network} overlaps {used}, {advice}")
        return
    address = _address(port, target, addresses.in_the_way(port))
    yield address
    for other, interface in addresses.strangers_holding(port):
        yield Obstacle(node.name, f"{interface} of {other} also has {target.ip}. Remove it there")
    is_readdressed, needs_table = bool(address.commands), _needs_own_table(port, target, addresses)
    if via := port.spec.cable and port.spec.cable.gateway:
        yield gateway(port, target, via, routing, is_readdressed=is_readdressed, needs_own_table=needs_table)
    elif isinstance(target, IPv4Interface) and (needs_table or _has_own_table(port, target)):
        yield source_route(port, target, is_readdressed=is_readdressed)
    if _sharing_rails(port, target, addresses):
        yield _arp(port, is_readdressed=is_readdressed)


def _address(port: Port, target: Address, in_the_way: list[Address]) -> Setting:
    name, held = port.netdev.name, port.netdev.addresses
    # Removing an address can take the others of its subnet with it, so the right one is set last.
    commands = [ip_settings.delete_address_argv(name, str(address)) for address in in_the_way]
    commands.append(ip_settings.add_address_argv(name, str(target)))
    return Setting(
        port.node.name,
        f"{name} address",
        " and ".join(map(str, held)) or "none",
        str(target),
        tuple(commands) if in_the_way or target not in held else (),
        variables={**dict.fromkeys(map(str, in_the_way), "OLD"), str(target): "ADDRESS"},
    )


def _in_use_for_login(port: Port, target: Address, routing: Routing) -> str | None:
    """An address in such a network would draw the connection's packets onto the rail."""
    interfaces = port.node.network.interfaces
    own = [
        held.ip
        for name in sorted(routing.lifelines & interfaces.keys())
        for held in interfaces[name].addresses
    ]
    return next((f"the address {used}" for used in (*routing.ssh_ends, *own) if used in target.network), None)


def _sharing_rails(port: Port, target: Address, addresses: AddressPlan) -> dict[Port, Address]:
    """The node's other rails in the port's IPv4 subnet, with the addresses that they are to have."""
    if port.spec.link_layer != "ethernet" or target.version != 4:
        return {}
    others = {rail: addresses.target(rail) for rail in port.node.rails if rail is not port}
    return {rail: other for rail, other in others.items() if other and other.network == target.network}


def _needs_own_table(port: Port, target: Address, addresses: AddressPlan) -> bool:
    """If one port of a subnet does, all do: which the main table serves changes whenever a link drops."""
    if port.spec.link_layer != "ethernet" or target.version != 4:
        return False
    rails = _sharing_rails(port, target, addresses)
    if not (rails or port.shares_subnet(target)) or not port.strict_filter:
        return False
    return any(
        if_known(partial(_is_heard_at, rail, address)) is not True
        for rail, address in {port: target, **rails}.items()
    )


def _is_heard_at(port: Port, address: Address) -> bool:
    return port.address == address and not port.why_dropped


def _has_own_table(port: Port, target: IPv4Interface) -> bool:
    """Such a table is kept up, and shows when the node is read again."""
    tables = if_known(lambda: port.node.network.own_table_interfaces(target)) or ()
    return port.netdev.name in tables and port.shares_subnet(target)


def _arp(port: Port, *, is_readdressed: bool) -> Setting:
    node, name = port.node, port.netdev.name
    # A site may have prevented it in another way, which shows only once the ports have their addresses.
    is_guarded = node.network.ipv4_setting(name, "arp_ignore") in (1, 2) or (
        port.is_active and not is_readdressed and not if_known(lambda: _has_arp_flux(node))
    )
    found = "own addresses" if is_guarded else "any address"
    change = ip_settings.arp_argv(name, ignore=1, announce=2)
    ignore, announce = (node.network.own_ipv4_setting(name, key) for key in ("arp_ignore", "arp_announce"))
    return replace(
        setting(node.name, f"{name} ARP replies", found, "own addresses", change),
        undo=(ip_settings.arp_argv(name, ignore=ignore, announce=announce),),
    )


def _has_arp_flux(node: Node) -> bool:
    return any(port.answers_arp_for_others for ports in node.shared_subnets.values() for port in ports)
