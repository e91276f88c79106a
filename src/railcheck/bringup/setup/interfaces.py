"""A declared port's interface: MTU, link, address, gateway and ARP."""

from collections.abc import Iterator

from railcheck.bringup.routing import Routing
from railcheck.bringup.setup.addresses import AddressPlan
from railcheck.bringup.setup.gateways import gateway
from railcheck.bringup.setup.setting import Item, Obstacle, Setting, setting
from railcheck.judge.facts import Port
from railcheck.judge.facts.network import Address
from railcheck.judge.static.addresses import expect_no_arp_flux
from railcheck.judge.static.blame import failure_of
from railcheck.tools import ip_settings


def settings(port: Port, addresses: AddressPlan, routing: Routing) -> Iterator[Item]:
    spec, node, target = port.spec, port.node, addresses.target(port)
    # The firmware comes first: after its reboot the port has another interface.
    if port.link_layer != spec.link_layer or not (spec.netdev or target):
        return
    port.require_own_netdev()
    name = port.netdev.name
    if spec.rail is not None and spec.link_layer == "ethernet":
        mtu = node.inventory.document.fabric.mtu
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
    if port.spec.cable and port.spec.cable.gateway:
        yield gateway(port, target, port.spec.cable.gateway, routing, is_readdressed=bool(address.commands))
    if _shares_subnet(port, target, addresses):
        yield _arp(port, is_readdressed=bool(address.commands))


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


def _shares_subnet(port: Port, target: Address, addresses: AddressPlan) -> bool:
    others = (addresses.target(rail) for rail in port.node.rails if rail is not port)
    is_roce_v4 = port.spec.link_layer == "ethernet" and target.version == 4
    return is_roce_v4 and any(other and other.network == target.network for other in others)


def _arp(port: Port, *, is_readdressed: bool) -> Setting:
    node, name = port.node, port.netdev.name
    # A site may have prevented it in another way, which shows only once the ports have their addresses.
    is_guarded = node.network.ipv4_setting(name, "arp_ignore") in (1, 2) or (
        port.is_active and not is_readdressed and not failure_of(expect_no_arp_flux, node)
    )
    found = "own addresses" if is_guarded else "any address"
    return setting(
        node.name, f"{name} ARP replies", found, "own addresses", ip_settings.own_arp_only_argv(name)
    )
