"""What a collective must reach, derived from the hardware that the inventory declares."""

from collections import defaultdict

from railcheck.inventory.model import Inventory, NodeSpec, PortSpec
from railcheck.judge.benchmark import OVER_NVLINK, Task
from railcheck.judge.checking import NotChecked
from railcheck.judge.limits import Limit, pcie_gbps
from railcheck.judge.records import Request

_PCIE_PEER_GBS = 15
"""Roughly what GPUs reach where no NVSwitch joins them."""
_OWN_ALGORITHM_PCT = 85
"""Of a ring: NVLSTree was published at 310 GB/s on nodes whose ring gave 365."""
_RING_SHARE_OF_NVLINK = 0.75
"""A ring on GB200 was published at 680 of 900 GB/s."""
_RINGS = ("all_reduce", "all_gather", "reduce_scatter", "site_all_reduce")

PUBLISHED_RANGE = (
    "Published all_reduce results on 8 x 400 Gb/s run from 295 to 387 GB/s, or 74% to 97% of the rails. "
    "Most are 365 or more, and the sources do not say whether the low ones were untuned or faulty"
)


def published_range(inventory: Inventory, job: Request) -> str | None:
    """What others have measured, to set beside a ring that fell short."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    if (
        job.benchmark not in _RINGS
        or len(nodes) < 2
        or not all(node.expect.nvswitch and not node.nvlink_domain for node in nodes)
    ):
        return None
    return PUBLISHED_RANGE


def expected_busbw(inventory: Inventory, job: Request) -> float:
    """Roughly what the declared hardware gives, in GB/s, whatever the limits are."""
    nodes = [inventory.nodes[name] for name in job.nodes]
    within = min((node.expect.nvswitch and node.expect.nvlink_gbs) or _PCIE_PEER_GBS for node in nodes)
    if len(nodes) == 1 or job.benchmark == OVER_NVLINK:
        return within
    if job.benchmark == "alltoall":
        return min(within, _alltoall_gbs(inventory, nodes))
    return min(within, *(_rails_gbs(node, job.without_rail) for node in nodes))


def node_limit(task: Task) -> Limit | None:
    node, least = task.node.spec, _figure(task, "nccl_node_busbw")
    if least is None:
        return None
    # NVLS reduces in the switch, and so can exceed the link rate.
    ceiling = node.expect.nvlink_gbs if least < (node.expect.nvlink_gbs or 0) * 0.8 else None
    return Limit(least, task.platform.basis("nccl_node_busbw"), ceiling=ceiling)


def domain_limit(task: Task) -> Limit | None:
    """Where the switches reduce, bus bandwidth grows with the ranks as (n - 1) / n does."""
    if (least := _figure(task, "nccl_domain_busbw")) is None:
        return None
    expect, source = task.node.expect, task.platform.basis("nccl_domain_busbw")
    ranks = task.inventory.ranks(task.request.nodes)
    whole = expect.gpus * (expect.nvlink_domain_nodes or len(task.request.nodes))
    if ranks < whole:
        least, source = (
            least * (1 - 1 / ranks) / (1 - 1 / whole),
            f"scaled from {whole} GPUs to {ranks}; {source}",
        )
    return Limit(round(least, 1), source)


def _figure(task: Task, key: str) -> float | None:
    if key not in task.platform.limit_sources:
        raise NotChecked(f"no profile gives a limit: set limits.{key}", cause="limit-missing")
    figure: float | None = getattr(task.platform.limits, key)
    return figure


def _partitions(inventory: Inventory, job: Request) -> list[list[NodeSpec]]:
    """The job's nodes by the NVLink that they share, if the site's settings use that between any."""
    by_domain = defaultdict(list)
    for node in (inventory.nodes[name] for name in job.nodes):
        by_domain[node.nvlink_domain or (node.name,)].append(node)
    is_on = inventory.document.nccl.env.get("NCCL_MNNVL_ENABLE") != "0" and len(by_domain) < len(job.nodes)
    return list(by_domain.values()) if is_on else []


def _limit_across(partitions: list[list[NodeSpec]], task: Task) -> Limit | None:
    """A ring leaves a partition through the rails of all its nodes together."""
    if len(partitions) == 1:
        return domain_limit(task)
    if (percent := task.platform.limits.nccl_fabric_pct) is None:
        return None
    rails = min(sum(map(_rails_gbs, nodes)) for nodes in partitions)
    ceiling = min(rails, _RING_SHARE_OF_NVLINK * _nvlink_gbs([nodes[0] for nodes in partitions]))
    share = f"a provisional {_OWN_ALGORITHM_PCT}% of {percent:g}%"
    of = f"{ceiling:.4g} GB/s that the smallest of {len(partitions)} NVLink partitions can pass on"
    limit = ceiling * percent / 100 * _OWN_ALGORITHM_PCT / 100
    return Limit(limit, f"{share} of the {of}; {task.platform.basis('nccl_fabric_pct')}", ceiling=ceiling)


def _rails_gbs(node: NodeSpec, without_rail: int | None = None) -> float:
    """One direction, with the ports of a card held to what its declared PCIe link carries."""
    cards: defaultdict[str, list[PortSpec]] = defaultdict(list)
    for port in node.rails:
        if port.rail != without_rail:
            cards[port.card or port.hca].append(port)
    total = 0.0
    for ports in cards.values():
        pcie = [pcie_gbps(port.gpu_pcie) for port in ports if port.gpu_pcie]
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
    limits = task.platform.limits
    rails = min(_rails_gbs(node, job.without_rail) for node in nodes)
    if job.benchmark == "site_all_reduce" and (partitions := _partitions(inventory, job)):
        return _limit_across(partitions, task)
    if limits.nccl_fabric_busbw is not None:
        share = rails / min(map(_rails_gbs, nodes))  # Less than all in a retest that leaves a rail out.
        return Limit(
            limits.nccl_fabric_busbw * share, task.platform.basis("nccl_fabric_busbw"), ceiling=rails
        )
    if limits.nccl_fabric_pct is None:
        return None
    nvlink = _nvlink_gbs(nodes)
    ceiling, of = (rails, "the rails'") if rails <= nvlink else (nvlink, "NVLink's")
    source = (
        f"{limits.nccl_fabric_pct:g}% of {of} {ceiling:.4g} GB/s; {task.platform.basis('nccl_fabric_pct')}"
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
    limits = task.platform.limits
    if limits.nccl_alltoall_pct is None:
        return None
    ranks = inventory.ranks([node.name for node in nodes])
    ceiling = min(_alltoall_gbs(inventory, nodes), limits.nccl_fabric_busbw or _nvlink_gbs(nodes))
    source = (
        f"{limits.nccl_alltoall_pct:g}% of the {ceiling:.4g} GB/s that {ranks} ranks can exchange; "
        f"{task.platform.basis('nccl_alltoall_pct')}"
    )
    return Limit(ceiling * limits.nccl_alltoall_pct / 100, source, ceiling=ceiling)
