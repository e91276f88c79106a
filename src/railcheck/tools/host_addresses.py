"""A node's IPv4 addresses as a program that opens a socket finds them, and the one that NCCL takes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Interface

from railcheck.tools.shape import known_shape

_WITHIN_THE_NODE = ("bridge", "dummy", "tun", "veth")


@dataclass(frozen=True, slots=True)
class HostAddress:
    interface: str
    address: IPv4Interface
    carrier: bool
    virtual: bool
    """Of a kind that containers and virtual machines use. A management network can be on a bridge too."""


@known_shape("ip addr")
def parse(text: str) -> tuple[HostAddress, ...]:
    """From `ip.ADDR_ARGV`, in the kernel's order, with link-local addresses and without the loopback's."""
    return tuple(
        HostAddress(
            entry["ifname"],
            IPv4Interface(f"{address['local']}/{address['prefixlen']}"),
            carrier="LOWER_UP" in entry["flags"] and "NO-CARRIER" not in entry["flags"],
            virtual=entry.get("linkinfo", {}).get("info_kind") in _WITHIN_THE_NODE,
        )
        for entry in json.loads(text)
        if entry and "LOOPBACK" not in entry["flags"]
        for address in entry["addr_info"]
        if address.get("family") == "inet"
    )


def nccl_bootstrap(addresses: Sequence[HostAddress]) -> HostAddress | None:
    """Without NCCL_SOCKET_IFNAME, NCCL goes by name and order alone."""
    infiniband = [each for each in addresses if each.interface.startswith("ib")]
    others = [each for each in addresses if not each.interface.startswith(("docker", "lo"))]
    return next(iter([*infiniband, *others, *addresses]), None)
