"""Ports that share a subnet, under kernel filters that drop a packet whose reply would leave by another."""

from ipaddress import IPv4Interface

from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.network import Address
from railcheck.judge.subject import Subject


def is_shared(port: Port, address: Address) -> bool:
    """Whether another interface of the node has an address in the same subnet."""
    others = (each for each in port.node.network.interfaces.values() if each.name != port.netdev.name)
    return any(held.network == address.network for each in others for held in each.addresses)


def shared_address(port: Port) -> IPv4Interface | None:
    """The port's address, if it is in a shared subnet. The filters are IPv4's alone."""
    _ = port.node.network.interfaces  # Without them, nothing is known of the subnets.
    address = if_known(lambda: port.address) if port.spec.link_layer == "ethernet" else None
    return address if isinstance(address, IPv4Interface) and is_shared(port, address) else None


def strict_filter(port: Port) -> str | None:
    """The setting under which the port needs a route of its own back to its subnet. A VRF gives it one."""
    network = port.node.network
    if network.is_in_vrf(port.netdev):
        return None
    names = ("rp_filter", "arp_filter")
    return next((f"{name}=1" for name in names if network.ipv4_setting(port.netdev.name, name) == 1), None)


def why_dropped(port: Port) -> str | None:
    """Why the kernel ignores what the port receives from its subnet. None if it does not."""
    if not (address := shared_address(port)) or not (setting := strict_filter(port)):
        return None
    interfaces = port.node.network.reply_interfaces(address)
    if port.netdev.name in interfaces:
        return None
    way = " or ".join(interfaces) or "no interface"
    return f"{setting} drops what comes from {address.network}, since replies would leave by {way}"


def require_heard(port: Port) -> None:
    if reason := if_known(lambda: why_dropped(port)):
        raise NotChecked(
            f"{port.netdev.name}: {reason}", cause="reverse-path-filter", at=Subject(port.node.name)
        )
