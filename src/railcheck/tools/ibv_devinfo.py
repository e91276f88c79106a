"""ibv_devinfo: the active RDMA MTU, which sysfs does not show."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

ARGV: Argv = ("ibv_devinfo",)

_DEVICE = re.compile(r"hca_id:\s+(\S+)")
_PORT = re.compile(r"\sport:\s+(\d{1,3})\n")
_STATE = re.compile(r"\sstate:\s+PORT_(\w+) \(")
_MTU = re.compile(r"active_mtu:\s+(?:(\d{3,4})|invalid MTU) \(")
_LINK_LAYER = re.compile(r"link_layer:\s+(InfiniBand|Ethernet|Unspecified|Unknown)")


@dataclass(frozen=True, slots=True)
class Port:
    state: str
    """As in sysfs: `ACTIVE`, `DOWN`, `INIT`."""
    active_mtu: int | None
    link_layer: str
    """In lower case: `ethernet`, `infiniband`."""


def parse(text: str) -> dict[tuple[str, int], Port]:
    """By device name and port number, without those that are described only in part."""
    _, *devices = _DEVICE.split(text)
    if not devices:
        raise Unreadable(f"ibv_devinfo lists no device: {text.strip()[:200]!r}")
    ports = {}
    for hca, record in zip(devices[::2], devices[1::2], strict=True):
        _, *parts = _PORT.split(record)
        for number, body in zip(parts[::2], parts[1::2], strict=True):
            state, mtu, link_layer = _STATE.search(body), _MTU.search(body), _LINK_LAYER.search(body)
            if state and mtu and link_layer:
                ports[hca, int(number)] = Port(
                    state[1], int(mtu[1]) if mtu[1] else None, link_layer[1].lower()
                )
    if not ports:
        raise Unreadable("ibv_devinfo describes no port whole")
    return ports
