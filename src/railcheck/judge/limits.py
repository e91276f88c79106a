"""The absolute limit of each measurement, derived from what the inventory declares."""

from collections import defaultdict
from dataclasses import dataclass

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.inventory.schema import Pcie
from railcheck.judge.benchmarks import is_mpi
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Collective, Request, Transfer

_LANE_GBPS = {1: 2.0, 2: 4.0, 3: 7.877, 4: 15.754, 5: 31.508, 6: 60.5}
_PCIE_USABLE_PCT = 80


@dataclass(frozen=True, slots=True)
class Bound:
    limit: float
    source: str
    upper: bool = False
    ceiling: float | None = None

    def allows(self, value: float) -> bool:
        return value <= self.limit if self.upper else value >= self.limit


def absolute_bound(inventory: Inventory, request: Request) -> Bound | None:
    """None when the inventory turns the limit off."""
    if isinstance(request, Transfer):
        return _transfer_bound(inventory, request)
    nodes = [inventory.nodes[name] for name in request.nodes]
    if is_mpi(request):
        return _mpi_bound(inventory, nodes)
    if len(nodes) == 1:
        return _node_bound(inventory, nodes[0])
    if request.benchmark == "alltoall":
        return _alltoall_bound(inventory, nodes)
    return _ring_bound(inventory, nodes, request)


def ends(inventory: Inventory, transfer: Transfer) -> tuple[PortSpec, PortSpec]:
    return (
        inventory.nodes[transfer.sender].rails[transfer.sender_rail],
        inventory.nodes[transfer.receiver].rails[transfer.receiver_rail],
    )


def _pcie_gbps(pcie: Pcie) -> float:
    return _LANE_GBPS[pcie.gen] * pcie.width


def _basis(inventory: Inventory, key: str) -> str:
    return f"{key}: {inventory.limit_sources[key]}"


def _transfer_bound(inventory: Inventory, transfer: Transfer) -> Bound | None:
    limits = inventory.document.limits
    if transfer.benchmark == "latency":
        most = limits.rdma_write_latency_us
        return None if most is None else Bound(most, _basis(inventory, "rdma_write_latency_us"), upper=True)
    if limits.rdma_line_rate_pct is None:
        return None
    ports = ends(inventory, transfer)
    rate = min(port.rate_gbps for port in ports)
    limit, how = rate * limits.rdma_line_rate_pct / 100, f"{limits.rdma_line_rate_pct:g}% of {rate:g} Gb/s"
    for pcie in (port.pcie for port in ports if port.pcie):
        if (cap := _pcie_gbps(pcie) * _PCIE_USABLE_PCT / 100) < limit:
            limit, how = cap, f"{_PCIE_USABLE_PCT}% of the declared PCIe Gen{pcie.gen} x{pcie.width}"
    return Bound(round(limit, 6), f"{how}; {_basis(inventory, 'rdma_line_rate_pct')}", ceiling=rate)


def _mpi_bound(inventory: Inventory, nodes: list[NodeSpec]) -> Bound | None:
    percent = inventory.document.limits.mpi_line_rate_pct
    if percent is None:
        return None
    rate = min(port.rate_gbps for node in nodes for port in node.rails)
    source = f"{percent:g}% of {rate:g} Gb/s; {_basis(inventory, 'mpi_line_rate_pct')}"
    return Bound(rate * percent / 100, source, ceiling=rate)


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
    """One direction, with the ports of a card held to the card's declared PCIe rate."""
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
    return Bound(ceiling * limits.nccl_fabric_pct / 100, source, ceiling=ceiling)


def _alltoall_bound(inventory: Inventory, nodes: list[NodeSpec]) -> Bound | None:
    limits = inventory.document.limits
    if limits.nccl_alltoall_pct is None:
        return None
    gpus = min(node.expect.gpus for node in nodes)
    ranks = gpus * len(nodes)
    # Each GPU has its share of the rails, and only the part of its data that leaves the node uses it.
    share = min(_rails_gbs(node) for node in nodes) / gpus / inventory.document.fabric.oversubscription
    ceiling = min(share * (ranks - 1) / (ranks - gpus), limits.nccl_fabric_busbw or _nvlink_gbs(nodes))
    source = (
        f"{limits.nccl_alltoall_pct:g}% of the {ceiling:.4g} GB/s that {ranks} ranks can exchange; "
        f"{_basis(inventory, 'nccl_alltoall_pct')}"
    )
    return Bound(ceiling * limits.nccl_alltoall_pct / 100, source, ceiling=ceiling)
