"""Addresses that collide: with another port's, or with a subnet of the same node."""

from collections import defaultdict
from functools import partial
from ipaddress import IPv4Address, IPv4Network, IPv6Address

from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Reading, record
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.static.blame import failing_on
from railcheck.judge.subject import Subject

Address = IPv4Address | IPv6Address


def other_holders(port: Port, fleet: Fleet) -> dict[Address, list[Subject]]:
    """For each of the port's addresses that is held elsewhere too, by whom."""
    holders = fleet.once(_holders)
    found = {held.ip: holders.get(held.ip, []) for held in port.netdev.addresses}
    return {
        address: others
        for address, subjects in found.items()
        if (others := [subject for subject in subjects if subject != port.subject])
    }


def expect_rail_address(port: Port) -> None:
    __tracebackhide__ = True
    try:
        with failing_on("ip-address-wrong"):
            record(Reading("address", str(port.address), str(port.spec.subnet) if port.spec.subnet else None))
    except Failure as failure:
        held = [address.ip for address in if_known(lambda: port.netdev.addresses) or ()]
        for rail in port.node.spec.rails:
            if rail.subnet and rail.subnet != port.spec.subnet and any(ip in rail.subnet for ip in held):
                message = f"{failure}; it has an address of the rail of {rail.label}"
                raise Failure(message, cause="rail-ip-order-mismatch") from None
        raise


def expect_unique_address(port: Port, fleet: Fleet) -> None:
    __tracebackhide__ = True
    port.require_active()
    for address, others in other_holders(port, fleet).items():
        message = f"{address} is also held by {' and '.join(map(str, others))}"
        if port.spec.cable and port.spec.cable.address and port.spec.cable.address.ip == address:
            raise NotChecked(f"{message}, against the plan", cause="duplicate-ip", at=others[0])
        # Without a plan, nothing says whose address it is.
        is_planned = bool(port.spec.cable and port.spec.cable.address)
        raise Failure(message, cause="duplicate-ip", suspected=not is_planned)
    _ = port.address  # A port without its address has nothing to be unique.


def expect_no_arp_flux(node: Node) -> None:
    __tracebackhide__ = True
    by_subnet: dict[IPv4Network, list[Port]] = defaultdict(list)
    for port in node.rails:
        if subnet := _ipv4_subnet(port):
            by_subnet[subnet].append(port)
    shared = {subnet: ports for subnet, ports in by_subnet.items() if len(ports) > 1}
    if not shared:
        _ = node.network.interfaces  # Without them, nothing is known of the subnets.
        raise NotApplicable("no two rails share an IPv4 subnet")
    for subnet, ports in shared.items():
        if loose := [port.netdev.name for port in ports if _answers_for_others(port)]:
            message = (
                f"{', '.join(loose)} may answer ARP for other ports in {subnet}: arp_ignore is not 1 or 2"
            )
            raise Failure(message, cause="arp-flux")


def _ipv4_subnet(port: Port) -> IPv4Network | None:
    address = if_known(lambda: port.address) if port.spec.link_layer == "ethernet" else None
    return address.network if address and isinstance(address.network, IPv4Network) else None


def _answers_for_others(port: Port) -> bool:
    network, netdev = port.node.network, port.netdev
    setting = partial(network.ipv4_setting, netdev.name)
    if network.is_in_vrf(netdev) or setting("arp_ignore") in (1, 2):
        return False
    # These two filters ask the routing table, so they work only with a table for each source.
    filters = setting("arp_filter") or setting("rp_filter") == 1
    return not (filters and port.address and network.routes_by_source(port.address))


def _holders(fleet: Fleet) -> dict[Address, list[Subject]]:
    holders = defaultdict(list)
    for node in fleet.nodes:
        for subject, address in if_known(partial(_addresses_on, node)) or ():
            holders[address].append(subject)
    return holders


def _addresses_on(node: Node) -> list[tuple[Subject, Address]]:
    subjects = {_interface_name(port): port.subject for port in node.ports}
    return [
        (subjects.get(name, Subject(node.name)), held.ip)
        for name, interface in node.network.interfaces.items()
        for held in interface.addresses
    ]


def _interface_name(port: Port) -> str | None:
    return if_known(lambda: port.netdev.name)
