"""Where a check or a `Read` applies: the traits that `only` can ask of the inventory."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.inventory.schema import Document, Expect


class _Scope(NamedTuple):
    document: Document
    node: NodeSpec
    expect: Expect
    ports: tuple[PortSpec, ...]


def has_fabric_manager(expect: Expect) -> bool:
    return bool(expect.gpus) and (expect.nvswitch if expect.fabric_manager is None else expect.fabric_manager)


def has_qos(document: Document, expect: Expect) -> bool:
    fabric = document.fabric
    return any(given is not None for given in (expect.qos, fabric.traffic_class, fabric.service_level))


TRAITS: dict[str, tuple[Callable[[_Scope], object], str]] = {
    "gpus": (lambda s: s.expect.gpus, "the inventory declares no GPUs"),
    "gpu-model": (lambda s: s.expect.gpu_model, "the inventory names no GPU model"),
    "gpudirect": (lambda s: s.expect.gpus and s.expect.gpudirect, "the inventory does not expect GPUDirect"),
    "gpu-distance": (
        lambda s: s.expect.gpus and s.expect.gpu_hca_distance and any(port.gpus for port in s.ports),
        "the inventory gives no GPU for the rail, or no `gpu_hca_distance`",
    ),
    "nvlinks": (lambda s: s.expect.gpus and s.expect.nvlinks, "the inventory declares no NVLinks"),
    "nvswitch": (lambda s: s.expect.gpus and s.expect.nvswitch, "the platform has no NVSwitch"),
    "nvlink-domain": (lambda s: s.node.nvlink_domain, "the node is in no NVLink domain"),
    "fabric-manager": (lambda s: has_fabric_manager(s.expect), "the platform has no Fabric Manager"),
    "dcgm": (lambda s: s.expect.gpus and s.document.dcgm_level, "the inventory sets no `dcgm_level`"),
    "slurm": (lambda s: s.document.nccl.launcher == "slurm", "the launcher is not Slurm"),
    "container": (lambda s: s.document.container, "the inventory names no `container`"),
    "hcas": (lambda s: s.node.ports, "the inventory declares no HCAs"),
    "rails": (lambda s: s.ports, "the inventory declares no rails"),
    "ethernet": (lambda s: any(port.link_layer == "ethernet" for port in s.ports), "not on Ethernet"),
    "infiniband": (lambda s: any(port.link_layer == "infiniband" for port in s.ports), "not on InfiniBand"),
    "addresses": (
        lambda s: any(
            p.link_layer == "ethernet" or p.subnet or (p.cable and p.cable.address) for p in s.ports
        ),
        "the inventory gives the InfiniBand rail no subnet",
    ),
    "qos": (
        lambda s: has_qos(s.document, s.expect),
        "the inventory gives no `traffic_class` or `expect.qos`",
    ),
    "cabling": (
        lambda s: s.document.fabric.rail_optimised or any(port.cable for port in s.ports),
        "the port is in no cabling plan, and the fabric is not declared rail-optimised",
    ),
}


def skip_reason(
    traits: Iterable[str], inventory: Inventory, node: NodeSpec | None, port: PortSpec | None
) -> str | None:
    """None if the port has each trait; or, without a port, the node; or, without a node, some node."""
    for holds, reason in (TRAITS[trait] for trait in traits):
        nodes = [node] if node else inventory.nodes.values()
        scopes = (
            _Scope(inventory.document, each, each.expect, (port,) if port else each.rails) for each in nodes
        )
        if not any(map(holds, scopes)):
            return reason
    return None
