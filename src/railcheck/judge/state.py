"""The state that a measurement is taken in: all that, once changed, makes it say nothing of today."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from railcheck.inventory.model import Inventory
from railcheck.judge.benchmark import ports_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject

T = TypeVar("T")

State = dict[str, str | None]
"""None for what could not be read."""


class Aspect(NamedTuple):
    """A part of a node's state that some measurements depend on and others do not."""

    node: str
    of: str
    """A key of `_OF_NODE`, or a port's label."""


def _joined(values: Iterable[object]) -> str:
    return ", ".join(map(str, values)) or "none"


def _serials(node: Node) -> str | None:
    serials = [gpu.serial for gpu in node.gpus]
    return _joined(serials) if all(serials) else None


def _switch_port(port: Port) -> str:
    return f"{port.neighbour.chassis_id or port.neighbour.switch} port {port.neighbour.port}"


def _qos(port: Port) -> str:
    settings = (port.node.network.qos(wire.name) for wire in port.wires)
    return _joined(
        f"trust {qos.trust}, PFC on {_joined(sorted(qos.pfc_priorities or ()))}" for qos in settings
    )


def _dscp_priority(port: Port) -> str | None:
    if (traffic_class := port.node.inventory.document.fabric.traffic_class) is None:
        return None
    return _joined(port.node.network.qos(w.name).priority_by_dscp.get(traffic_class >> 2) for w in port.wires)


def _ipv4_setting(name: str, port: Port) -> int:
    return port.node.network.ipv4_setting(port.netdev.name, name)


_OF_NODE: dict[str, dict[str, Callable[[Node], object]]] = {
    "host": {
        "boot": lambda node: node.boot_id,
        "chassis serial": lambda node: node.chassis_serial,
        "kernel": lambda node: node.version("kernel"),
        "OFED": lambda node: node.version("ofed"),
        "locked-memory limit": lambda node: node.memlock_bytes,
        # A GPU's errors show under any load, so none of the node's earlier load stands for a new GPU.
        "GPU serials": _serials,
    },
    "perftest": {"perftest": lambda node: node.version("perftest"), "image": lambda node: node.image_digest},
    "driver": {
        "driver": lambda node: node.version("driver"),
        "VBIOS": lambda node: node.version("vbios"),
        "GPU power limits": lambda node: _joined(gpu.status.power_limit_w for gpu in node.gpus),
    },
    "gpus": {
        "GPUDirect path": lambda node: node.gpudirect or "none",
        "Fabric Manager": lambda node: node.nvidia.fabric_manager_state,
        "active NVLinks": lambda node: _joined(node.nvidia.active_nvlinks.values()),
        "NVLink clique": lambda node: _joined({gpu.status.clique: None for gpu in node.gpus}),
        "bridges that ACS redirects on": lambda node: _joined(node.redirecting_bridges),
        "devices that the IOMMU translates for": lambda node: len(node.translated_devices),
    },
    "jobs": {
        "NCCL": lambda node: node.version("nccl"),
        "MPI": lambda node: node.version("mpi"),
        "image": lambda node: node.image_digest,
    },
}
_OF_PORT: dict[str, Callable[[Port], object]] = {
    "serial": lambda port: port.serial,
    "GUID": lambda port: port.guid,
    "firmware": lambda port: port.firmware,
    "PCIe path": lambda port: _joined(f"{hop.lower} at {hop.trained}" for hop in port.pcie.hops),
    "link": lambda port: f"{port.link_layer} {port.state}",
    "link rate": lambda port: port.rate_gbps,
    "cable serial": lambda port: port.cable_serial,
    "switch port": _switch_port,
    "address": lambda port: port.address,
    "GID index": lambda port: port.gid_index,
    "partition key": lambda port: port.pkey_in_use,
    "partition key index": lambda port: port.pkey_index,
    "MTU": lambda port: port.netdev.mtu if port.spec.link_layer == "ethernet" else None,
    "RDMA MTU": lambda port: port.rdma_mtu,
    "QoS": _qos,
    "priority of the traffic class": _dscp_priority,
    **{name: partial(_ipv4_setting, name) for name in ("arp_ignore", "arp_filter", "rp_filter")},
}


def aspects_of_node(node: Node) -> list[Aspect]:
    return [Aspect(node.name, of) for of in (*_OF_NODE, *(port.label for port in node.rails))]


def loaded_by(inventory: Inventory, request: Request) -> list[Subject]:
    """Its nodes, and those of their ports that carry it."""
    return [
        *map(Subject, request.nodes),
        *(Subject(port.node, port.label) for port in ports_of(inventory, request)),
    ]


def aspects_of(inventory: Inventory, request: Request) -> list[Aspect]:
    """What the request's result depends on."""
    of_node = ("host", *BENCHMARKS[request.benchmark].depends_on)
    subjects = loaded_by(inventory, request)
    return [Aspect(each.node, of) for each in subjects for of in ([each.hca] if each.hca else of_node)]


def state_of(fleet: Fleet, aspect: Aspect) -> State:
    return fleet.once(_read_state, aspect)


def differences(then: State, now: State) -> list[str]:
    """The names whose values were read both times, and differ."""
    return [name for name, old in then.items() if None not in (old, now[name]) and old != now[name]]


def _read_state(fleet: Fleet, aspect: Aspect) -> State:
    node = fleet.node(aspect.node)
    if aspect.of in _OF_NODE:
        return _read(_OF_NODE[aspect.of], node)
    return _read(_OF_PORT, node.port(aspect.of))


def _read(readers: Mapping[str, Callable[[T], object]], part: T) -> State:
    values = {name: if_known(partial(reader, part)) for name, reader in readers.items()}
    return {name: None if value is None else str(value) for name, value in values.items()}
