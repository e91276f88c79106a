"""Whether packets get from one port to another."""

from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.network import Address, Gid
from railcheck.simulator.model.node import Port
from railcheck.simulator.model.settings import connected_routes

_ROCE_HEADER_BYTES = 44
_PARTITION, _FULL_MEMBER = 0x7FFF, 0x8000


def has_route(model: Model, port: Port) -> bool:
    """The port is up, and the network delivers one of its addresses to it."""
    if port.state != "ACTIVE" or port.cable is None:
        return False
    subnet = port.cable.subnet
    for address in port.addresses:
        if (subnet is None or address in subnet) and model.owner(int(address)) is port:
            return address.version == 6 or _passes_filters(port, address)
    return False


def _passes_filters(port: Port, address: Address) -> bool:
    """Strict filters drop a packet, ARP included, if the answer would leave by another interface."""
    node, name = port.hca.node, port.netdev.name if port.netdev else ""
    in_force = (
        max(node.sysctl.get(f"net.ipv4.conf.{scope}.{key}", "0") for scope in ("all", name))
        for key in ("rp_filter", "arp_filter")
    )
    if "1" not in in_force:
        return True
    tables = [rule["table"] for rule in node.settings.rules if rule["src"] == str(address.ip)]
    routes = [route for route in node.settings.routes if route.get("table") in tables]
    ways = (
        r["dev"] for r in (*routes, *connected_routes(node.port_netdevs)) if r["dst"] == str(address.network)
    )
    return next(ways) == name


def can_connect(model: Model, one: Port, other: Port, gids: tuple[Gid | None, Gid | None]) -> bool:
    """Whether a queue pair can be set up. On InfiniBand the GIDs play no part."""
    if one.link_layer != other.link_layer:
        return False
    if one.link_layer == "infiniband":
        return True
    if any(gid is None or gid.type != "RoCE v2" or gid.address.is_link_local for gid in gids):
        return False
    return has_route(model, one) and has_route(model, other)


def best_gid_index(port: Port) -> int:
    """What perftest and NCCL pick unaided: an address before link-local, then RoCE v2."""
    gids = port.gids
    return max(gids, key=lambda index: (index >= port.first_address_gid, gids[index].type == "RoCE v2"))


def path_mtu(one: Port, other: Port) -> int:
    """The largest IP packet that the switches between them carry."""
    return min((port.cable.mtu for port in (one, other) if port.cable and port.cable.mtu), default=65535)


def drops_packets(one: Port, other: Port, message_bytes: int, pkey_indexes: tuple[int, int]) -> bool:
    """Whether a connected queue pair gets no answers, and runs out of retries."""
    if one.link_layer == "ethernet":
        room = path_mtu(one, other) - _ROCE_HEADER_BYTES
        return room < min(message_bytes, 4096) and room < min(one.rdma_mtu, other.rdma_mtu)
    ours, theirs = (
        port.pkeys[index] if index < len(port.pkeys) else 0
        for port, index in zip((one, other), pkey_indexes, strict=True)
    )
    return not (ours & _PARTITION == theirs & _PARTITION != 0 and (ours | theirs) & _FULL_MEMBER)
