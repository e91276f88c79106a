"""What a collective must reach, derived from the hardware that the inventory declares."""

from collections import defaultdict

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.judge.benchmark import Task
from railcheck.judge.checking import NotChecked
from railcheck.judge.limits import Limit, basis_of, pcie_gbps
from railcheck.judge.records import Request

_PCIE_PEER_GBS = 15
"""Roughly what GPUs reach where no NVSwitch joins them."""
_OWN_ALGORITHM_PCT = 85
"""Of a ring: NVLSTree was published at 310 GB/s on nodes whose ring gave 365."""
_RINGS = ("all_reduce", "all_gather", "reduce_scatter", "site_all_reduce")


def published_range(inventory: Inventory, job: Request) -> str | None:
    """What others have measured, to set beside a ring that fell short."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    if job.benchmark not in _RINGS or len(nodes) < 2 or not all(node.expect.nvswitch for node in nodes):
        return None
    return (
        "Published all_reduce results on 8 x 400 Gb/s run from 295 to 387 GB/s, or 74% to 97% of the rails. "
        "Most are 365 or more, and the sources do not say whether the low ones were untuned or faulty"
    )


def expected_busbw(inventory: Inventory, job: Request) -> float:
    """Roughly what the declared hardware gives, in GB/s, whatever the limits are."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    within = min((node.expect.nvswitch and node.expect.nvlink_gbs) or _PCIE_PEER_GBS for node in nodes)
    if len(nodes) == 1:
        return within
    if job.benchmark == "alltoall":
        return min(within, _alltoall_gbs(inventory, nodes))
    return min(within, *(_rails_gbs(node, job.without_rail) for node in nodes))


def node_limit(task: Task) -> Limit | None:
    inventory, node = task.inventory, task.node.spec
    if "nccl_node_busbw" not in inventory.limit_sources:
        raise NotChecked("no profile gives a limit: set limits.nccl_node_busbw", cause="limit-missing")
    least = inventory.document.limits.nccl_node_busbw
    if least is None:
        return None
    # NVLS reduces in the switch, and so can exceed the link rate.
    ceiling = node.expect.nvlink_gbs if least < (node.expect.nvlink_gbs or 0) * 0.8 else None
    return Limit(least, basis_of(inventory, "nccl_node_busbw"), ceiling=ceiling)


def _rails_gbs(node: NodeSpec, without_rail: int | None = None) -> float:
    """One direction, with the ports of a card held to what its declared PCIe link carries."""
    cards: defaultdict[str, list[PortSpec]] = defaultdict(list)
    for port in node.rails:
        if port.rail != without_rail:
            cards[port.card or port.hca].append(port)
    total = 0.0
    for ports in cards.values():
        pcie = [pcie_gbps(port.pcie) for port in ports if port.pcie]
        total += min([sum(port.rate_gbps for port in ports), *pcie])
    return total / 8


def _nvlink_gbs(nodes: list[NodeSpec]) -> float:
    rates = [node.expect.nvlink_gbs for node in nodes if node.expect.nvswitch and node.expect.nvlink_gbs]
    if len(rates) < len(nodes):
        raise NotChecked(
            "no limit can be derived without NVSwitch: set limits.nccl_fabric_busbw", cause="limit-missing"
        )
    return min(rates)


def ring_limit(task: Task) -> Limit | None:
    """A share of the rails' sum. On one node, where no rail is used, the profile's figure."""
    inventory, job = task.inventory, task.request
    nodes = [inventory.nodes[name] for name in job.nodes]
    if len(nodes) == 1:
        return node_limit(task)
    limits = inventory.document.limits
    rails = min(_rails_gbs(node, job.without_rail) for node in nodes)
    if limits.nccl_fabric_busbw is not None:
        return Limit(limits.nccl_fabric_busbw, basis_of(inventory, "nccl_fabric_busbw"), ceiling=rails)
    if limits.nccl_fabric_pct is None:
        return None
    nvlink = _nvlink_gbs(nodes)
    ceiling, of = (rails, "the rails'") if rails <= nvlink else (nvlink, "NVLink's")
    source = (
        f"{limits.nccl_fabric_pct:g}% of {of} {ceiling:.4g} GB/s; {basis_of(inventory, 'nccl_fabric_pct')}"
    )
    limit = ceiling * limits.nccl_fabric_pct / 100
    if job.benchmark == "site_all_reduce" and "nccl_fabric_pct" not in limits.model_fields_set:
        limit *= _OWN_ALGORITHM_PCT / 100
        source = f"a provisional {_OWN_ALGORITHM_PCT}%, as NCCL may choose a tree, of {source}"
    return Limit(limit, source, ceiling=ceiling)


def _alltoall_gbs(inventory: Inventory, nodes: list[NodeSpec]) -> float:
    """Each GPU has its share of the rails, and only the part of its data that leaves the node uses it."""
    gpus = min(node.expect.gpus for node in nodes)
    ranks = gpus * len(nodes)
    share = min(_rails_gbs(node) for node in nodes) / gpus / inventory.document.fabric.oversubscription
    return share * (ranks - 1) / (ranks - gpus)


def alltoall_limit(task: Task) -> Limit | None:
    inventory = task.inventory
    nodes = [inventory.nodes[name] for name in task.request.nodes]
    limits = inventory.document.limits
    if limits.nccl_alltoall_pct is None:
        return None
    ranks = inventory.ranks([node.name for node in nodes])
    ceiling = min(_alltoall_gbs(inventory, nodes), limits.nccl_fabric_busbw or _nvlink_gbs(nodes))
    source = (
        f"{limits.nccl_alltoall_pct:g}% of the {ceiling:.4g} GB/s that {ranks} ranks can exchange; "
        f"{basis_of(inventory, 'nccl_alltoall_pct')}"
    )
    return Limit(ceiling * limits.nccl_alltoall_pct / 100, source, ceiling=ceiling)
