"""The absolute limit of each measurement, derived from what the inventory declares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.inventory.schema import Pcie
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.benchmarks import is_mpi
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Collective, Request, Transfer

_LANE_GBPS = {1: 2.0, 2: 4.0, 3: 7.877, 4: 15.754, 5: 31.508, 6: 60.5}
_PCIE_USABLE_PCT = 80
_PCIE_PEER_GBS = 15
"""Roughly what GPUs reach where no NVSwitch joins them."""
_ROCE_SPINE_US = 9
_MOST_NODES_ON_A_LEAF = 32
_OWN_ALGORITHM_PCT = 85
"""Of a ring: NVLSTree was published at 310 GB/s on nodes whose ring gave 365."""
_RINGS = ("all_reduce", "all_gather", "reduce_scatter", "site_all_reduce")


@dataclass(frozen=True, slots=True)
class Bound:
    limit: float
    source: str
    upper: bool = False
    ceiling: float | None = None

    def allows(self, value: float) -> bool:
        return value <= self.limit if self.upper else value >= self.limit


def absolute_bound(inventory: Inventory, request: Request, *, on_spine: bool | None = None) -> Bound | None:
    """None when the inventory turns the limit off. Without `on_spine`, the cabling plan tells the path."""
    if isinstance(request, Transfer):
        if request.benchmark == "latency":
            return _latency_bound(inventory, request, on_spine)
        return _transfer_bound(inventory, request)
    nodes = [inventory.nodes[name] for name in request.nodes]
    if is_mpi(request):
        return _mpi_bound(inventory, nodes)
    if len(nodes) == 1:
        return _node_bound(inventory, nodes[0])
    if request.benchmark == "alltoall":
        return _alltoall_bound(inventory, nodes)
    return _ring_bound(inventory, nodes, request)


def published_range(inventory: Inventory, job: Collective) -> str | None:
    """What others have measured, to set beside a ring that fell short."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    if job.benchmark not in _RINGS or len(nodes) < 2 or not all(node.expect.nvswitch for node in nodes):
        return None
    return (
        "Published all_reduce results on 8 x 400 Gb/s run from 295 to 387 GB/s, or 74% to 97% of the rails. "
        "Most are 365 or more, and the sources do not say whether the low ones were untuned or faulty"
    )


def expected_busbw(inventory: Inventory, job: Collective) -> float:
    """Roughly what the declared hardware gives, in GB/s, whatever the limits are."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    within = min((node.expect.nvswitch and node.expect.nvlink_gbs) or _PCIE_PEER_GBS for node in nodes)
    if len(nodes) == 1:
        return within
    if job.benchmark == "alltoall":
        return min(within, _alltoall_gbs(inventory, nodes))
    return min(within, *(_rails_gbs(node, job.without_rail) for node in nodes))


def ends(inventory: Inventory, transfer: Transfer) -> tuple[PortSpec, PortSpec]:
    return (
        inventory.nodes[transfer.sender].rails[transfer.sender_rail],
        inventory.nodes[transfer.receiver].rails[transfer.receiver_rail],
    )


def _pcie_gbps(pcie: Pcie) -> float:
    """What is left for data."""
    return _LANE_GBPS[pcie.gen] * pcie.width * _PCIE_USABLE_PCT / 100


def _basis(inventory: Inventory, key: str) -> str:
    return f"{key}: {inventory.limit_sources[key]}"


def _latency_bound(inventory: Inventory, transfer: Transfer, on_spine: bool | None) -> Bound | None:
    limits, ports = inventory.document.limits, ends(inventory, transfer)
    if limits.rdma_write_latency_us is None:
        return None
    if on_spine is None:
        on_spine = _may_cross_spine(inventory, ports)
    given = "rdma_write_latency_us" in limits.model_fields_set
    if on_spine and not given and ports[0].link_layer == "ethernet":
        source = "rdma_write_latency_us: default across a RoCE spine: railcheck's own provisional choice"
        return Bound(_ROCE_SPINE_US, source, upper=True)
    return Bound(limits.rdma_write_latency_us, _basis(inventory, "rdma_write_latency_us"), upper=True)


def _may_cross_spine(inventory: Inventory, ports: Sequence[PortSpec]) -> bool:
    planned = [switch_key(port.cable.switch) for port in ports if port.cable]
    if len(planned) == len(ports):
        return len(set(planned)) > 1
    return inventory.document.fabric.oversubscription > 1 or len(inventory.nodes) > _MOST_NODES_ON_A_LEAF


def _transfer_bound(inventory: Inventory, transfer: Transfer) -> Bound | None:
    percent = inventory.document.limits.rdma_line_rate_pct
    return _port_bound(ends(inventory, transfer), percent, _basis(inventory, "rdma_line_rate_pct"))


def _mpi_bound(inventory: Inventory, nodes: list[NodeSpec]) -> Bound | None:
    ports = [port for node in nodes for port in node.rails]
    percent = inventory.document.limits.mpi_line_rate_pct
    return _port_bound(ports, percent, _basis(inventory, "mpi_line_rate_pct"))


def _port_bound(ports: Sequence[PortSpec], percent: float | None, basis: str) -> Bound | None:
    """A share of the slowest port's rate, unless its declared PCIe link carries less."""
    if percent is None:
        return None
    rate = min(port.rate_gbps for port in ports)
    limit, how = rate * percent / 100, f"{percent:g}% of {rate:g} Gb/s"
    for pcie in (port.pcie for port in ports if port.pcie):
        if (cap := _pcie_gbps(pcie)) < limit:
            limit, how = cap, f"{_PCIE_USABLE_PCT}% of the declared PCIe Gen{pcie.gen} x{pcie.width}"
    return Bound(round(limit, 6), f"{how}; {basis}", ceiling=rate)


def _node_bound(inventory: Inventory, node: NodeSpec) -> Bound | None:
    if "nccl_node_busbw" not in inventory.limit_sources:
        raise NotChecked("no profile gives a limit: set limits.nccl_node_busbw", cause="limit-missing")
    least = inventory.document.limits.nccl_node_busbw
    if least is None:
        return None
    # NVLS reduces in the switch, and so can exceed the link rate.
    ceiling = node.expect.nvlink_gbs if least < (node.expect.nvlink_gbs or 0) * 0.8 else None
    return Bound(least, _basis(inventory, "nccl_node_busbw"), ceiling=ceiling)


def _rails_gbs(node: NodeSpec, without_rail: int | None = None) -> float:
    """One direction, with the ports of a card held to what its declared PCIe link carries."""
    cards: defaultdict[str, list[PortSpec]] = defaultdict(list)
    for port in node.rails:
        if port.rail != without_rail:
            cards[port.card or port.hca].append(port)
    total = 0.0
    for ports in cards.values():
        pcie = [_pcie_gbps(port.pcie) for port in ports if port.pcie]
        total += min([sum(port.rate_gbps for port in ports), *pcie])
    return total / 8


def _nvlink_gbs(nodes: list[NodeSpec]) -> float:
    rates = [node.expect.nvlink_gbs for node in nodes if node.expect.nvswitch and node.expect.nvlink_gbs]
    if len(rates) < len(nodes):
        raise NotChecked(
            "no limit can be derived without NVSwitch: set limits.nccl_fabric_busbw", cause="limit-missing"
        )
    return min(rates)


def _ring_bound(inventory: Inventory, nodes: list[NodeSpec], job: Collective) -> Bound | None:
    limits = inventory.document.limits
    rails = min(_rails_gbs(node, job.without_rail) for node in nodes)
    if limits.nccl_fabric_busbw is not None:
        return Bound(limits.nccl_fabric_busbw, _basis(inventory, "nccl_fabric_busbw"), ceiling=rails)
    if limits.nccl_fabric_pct is None:
        return None
    nvlink = _nvlink_gbs(nodes)
    ceiling, of = (rails, "the rails'") if rails <= nvlink else (nvlink, "NVLink's")
    source = f"{limits.nccl_fabric_pct:g}% of {of} {ceiling:.4g} GB/s; {_basis(inventory, 'nccl_fabric_pct')}"
    limit = ceiling * limits.nccl_fabric_pct / 100
    if job.benchmark == "site_all_reduce" and "nccl_fabric_pct" not in limits.model_fields_set:
        limit *= _OWN_ALGORITHM_PCT / 100
        source = f"a provisional {_OWN_ALGORITHM_PCT}%, as NCCL may choose a tree, of {source}"
    return Bound(limit, source, ceiling=ceiling)


def _alltoall_gbs(inventory: Inventory, nodes: list[NodeSpec]) -> float:
    """Each GPU has its share of the rails, and only the part of its data that leaves the node uses it."""
    gpus = min(node.expect.gpus for node in nodes)
    ranks = gpus * len(nodes)
    share = min(_rails_gbs(node) for node in nodes) / gpus / inventory.document.fabric.oversubscription
    return share * (ranks - 1) / (ranks - gpus)


def _alltoall_bound(inventory: Inventory, nodes: list[NodeSpec]) -> Bound | None:
    limits = inventory.document.limits
    if limits.nccl_alltoall_pct is None:
        return None
    ranks = inventory.ranks([node.name for node in nodes])
    ceiling = min(_alltoall_gbs(inventory, nodes), limits.nccl_fabric_busbw or _nvlink_gbs(nodes))
    source = (
        f"{limits.nccl_alltoall_pct:g}% of the {ceiling:.4g} GB/s that {ranks} ranks can exchange; "
        f"{_basis(inventory, 'nccl_alltoall_pct')}"
    )
    return Bound(ceiling * limits.nccl_alltoall_pct / 100, source, ceiling=ceiling)
