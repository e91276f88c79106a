"""How healthy servers differ in ways that no inventory declares. Each follows from the node's number."""

import re
from typing import Literal

from railcheck.simulator.model.network import Cable
from railcheck.simulator.model.node import Node, Port
from railcheck.simulator.model.pcie import Aer


def _number(node: Node) -> int:
    return int(("0", *re.findall(r"[0-9]{1,9}", node.name))[-1])


def aer(node: Node) -> Aer:
    usual: dict[int, Aer] = {3: "masked", 0: "unreported"}
    return node.tree.aer or usual.get(_number(node) % 6, "counted")


def validates_sources(node: Node) -> bool:
    """As `pci=disable_acs_redir` leaves the bridges: with SrcValid and UpstreamFwd on."""
    return _number(node) % 2 == 1


def has_old_mlxlink(node: Node) -> bool:
    """It prints none of the module's states and flags."""
    return _number(node) % 8 == 7


def has_stray_device(node: Node) -> bool:
    """An RDMA device without its user-space driver, at which `ibv_devinfo` fails."""
    return _number(node) % 4 == 3


def has_unreadable_setting(node: Node) -> bool:
    """`mlxconfig` fails after its table."""
    return _number(node) % 4 == 1


def medium(port: Port, cable: Cable) -> Literal["optical", "one-lane", "copper"]:
    """100G DR optics have one optical lane for four electrical ones."""
    if cable.has_faulty_module:
        return "optical"
    if _number(port.hca.node) % 4 == 0:
        return "copper"
    is_100g = port.link_layer == "ethernet" and port.rate_gbps / port.bond_size == 100
    return "one-lane" if is_100g else "optical"
