"""Which HCAs NCCL uses, and the bus bandwidth that a collective levels off at."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import ceil, inf
from statistics import fmean

from railcheck.simulator import chance
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import combined_factor
from railcheck.simulator.model.network import Leaf
from railcheck.simulator.model.node import Node, Port
from railcheck.simulator.model.products import PCIE_BUSBW
from railcheck.simulator.traffic import hashing
from railcheck.simulator.traffic.flow import End, Flow

_RING_SHARE, _ALLTOALL_SHARE = 0.95, 0.85
_TCP_BUSBW = 4.5
_STAGED_SHARE = 0.4
"""What is left without GPUDirect."""
_THROTTLED_SHARE = 0.5
_SIGMA = 0.004
_CHANNELS_PER_PORT = 4


@dataclass(eq=False)
class Member:
    """One node's part in a job."""

    node: Node
    processes: int
    env: Mapping[str, str]
    hostname: str
    gpus_per_process: int = 1

    @property
    def ranks(self) -> int:
        return self.processes * self.gpus_per_process

    @cached_property
    def gpus(self) -> list[Gpu]:
        return self.node.gpus[: self.ranks]

    @cached_property
    def found_ports(self) -> list[Port]:
        """Unknown names and inactive ports are skipped without a word."""
        if not self.node.nccl_sees_hcas or self.env.get("NCCL_IB_DISABLE") == "1":
            return []
        if self.env.get("NCCL_NET", "").lower() == "socket":
            return []
        wanted = self.env.get("NCCL_IB_HCA", "")
        ports = [port for hca in self.node.verbs_hcas for port in hca.ports if port.state == "ACTIVE"]
        return [port for port in ports if _selects(wanted, port)]

    @cached_property
    def ends(self) -> list[End]:
        """NCCL takes the HCAs nearest to its GPUs, so storage cards carry nothing while a rail is there."""
        rails = [port for port in self.found_ports if port.rail is not None]
        ports = sorted(rails, key=lambda port: port.rail or 0) or self.found_ports
        ports = ports[: self.ranks * ceil(len(ports) / len(self.node.fitted_gpus))]
        return [End(port, self._gpu_for(port) if self.gpudirect else None) for port in ports]

    @property
    def gpudirect(self) -> bool:
        allowed = self.env.get("NCCL_NET_GDR_LEVEL") not in ("0", "LOC")
        return allowed and (self.node.peermem or self.node.open_driver)

    def _gpu_for(self, port: Port) -> Gpu:
        if self.node.is_grace and port.gpus and port.gpus[0] < len(self.gpus):
            return self.gpus[port.gpus[0]]
        switch = port.hca.pci.switch
        return next((gpu for gpu in self.gpus if gpu.pci.switch is switch), self.gpus[0])

    def allows(self, algorithm: str) -> bool:
        listed = self.env.get("NCCL_ALGO", "^").lower()
        return (algorithm in listed.lstrip("^").split(",")) != listed.startswith("^")


def _selects(wanted: str, port: Port) -> bool:
    if not wanted:
        return True
    names = wanted.removeprefix("^")
    exact, name = names.startswith("="), port.hca.name
    entries = (entry.partition(":") for entry in names.removeprefix("=").split(","))
    listed = any(
        (name == prefix if exact else name.startswith(prefix)) and number in ("", str(port.number))
        for prefix, _, number in entries
    )
    return listed != wanted.startswith("^")


def ring_hops(members: list[Member]) -> list[tuple[End, End]]:
    """From each node to the next on every rail. Where the next lacks a rail, another HCA stands in."""
    hops = []
    for member, following in zip(members, members[1:] + members[:1], strict=True):
        by_rail = {end.port.rail: end for end in following.ends}
        hops += [(end, by_rail.get(end.port.rail, following.ends[0])) for end in member.ends]
    return hops


def cliques(members: list[Member]) -> list[list[Member]]:
    """The members that share NVLink, if any do and NCCL has multi-node NVLink on."""
    by_clique = defaultdict(list)
    for member in members:
        node = member.node
        if not (node.nvlink_domain and node.joins_clique) or member.env.get("NCCL_MNNVL_ENABLE") == "0":
            return []
        by_clique[node.cluster_uuid, node.clique].append(member)
    return list(by_clique.values()) if len(by_clique) < len(members) else []


def uses_rdma(members: list[Member]) -> bool:
    return all(member.ends for member in members)


def peak_busbw(model: Model, collective: str, members: list[Member]) -> float | None:
    """GB/s with large messages; None if a transfer hangs."""
    nodes = " ".join(member.node.name for member in members)
    rails = sum(len(member.ends) for member in members)
    job = f"{collective} {chance.bits(nodes, 64)} {rails} {members[0].env.get('NCCL_ALGO')}"
    attempt = model.attempt(job)
    health = min(_nvlink_health(member, attempt) for member in members)
    if len(members) == 1:
        busbw: float | None = _one_node(collective, members[0]) * health
    elif shared := cliques(members):
        health *= min(combined_factor(member.node.domain_impairments, attempt) for member in members)
        busbw = _over_cliques(shared, health)
    else:
        nvlink = min(member.node.nvlink_gbs or PCIE_BUSBW for member in members) * health
        busbw = _several_nodes(model, collective, members, nvlink, attempt)
    return busbw and busbw * (1 + _SIGMA * chance.normal(attempt))


def _nvlink_health(member: Member, attempt: str) -> float:
    health = 1.0
    for gpu in member.gpus:
        if member.node.nvswitch:
            health = min(health, max(0.05, 1 - gpu.nvlinks_down / gpu.nvlinks) if gpu.nvlinks else 1)
        else:
            health = min(health, gpu.pci.link.gbps / gpu.pci.link.max_gbps)
        if gpu.throttles_under_load:
            health = min(health, _THROTTLED_SHARE)
    return health * combined_factor(member.node.nvlink_impairments, attempt)


def _one_node(collective: str, member: Member) -> float:
    node, kind = member.node, member.gpus[0].kind
    if not node.nvswitch or member.env.get("NCCL_P2P_DISABLE") == "1":
        return PCIE_BUSBW
    nvls = node.nvls and member.env.get("NCCL_NVLS_ENABLE") != "0" and member.allows("nvls")
    return kind.nvls_busbw if nvls and kind.nvls_busbw and collective == "all_reduce" else kind.ring_busbw


def _over_cliques(shared: list[list[Member]], health: float) -> float:
    kind, ranks = shared[0][0].gpus[0].kind, sum(member.ranks for member in shared[0])
    if len(shared) == 1:
        return (kind.domain_busbw or kind.ring_busbw) * (1 - 1 / ranks) / (1 - 1 / 72) * health
    rails = min(sum(end.port.rate_gbps for member in clique for end in member.ends) for clique in shared) / 8
    return min(kind.ring_busbw * health, _RING_SHARE * rails or _TCP_BUSBW)


def _several_nodes(
    model: Model, collective: str, members: list[Member], nvlink: float, attempt: str
) -> float | None:
    if not uses_rdma(members):
        return _TCP_BUSBW
    flows = [Flow(model, *hop, f"{attempt} {hop[0].port.identity}") for hop in ring_hops(members)]
    if any(flow.hangs for flow in flows):
        return None
    network = min(len(member.ends) for member in members) * min(flow.nominal_gbps for flow in flows) / 8
    network = min(network, _shared_pcie_gbs(members))
    loads = _alltoall_loads(flows) if collective == "alltoall" else _ring_loads(flows)
    # An all-to-all has a connection to every peer, which evens the hashing out.
    hashed = 1 if collective == "alltoall" else _hashed_share(flows, members[0].env)
    network *= min(_uplink_share(model, loads), hashed)
    if not all(member.gpudirect for member in members) or any(
        f.sender.port in model.staged_ports for f in flows
    ):
        network *= _STAGED_SHARE
    slowed = min(combined_factor(member.node.nccl_network_impairments, attempt) for member in members)
    ranks, local = sum(member.ranks for member in members), members[0].ranks
    if collective == "alltoall":
        return _ALLTOALL_SHARE * min(nvlink, network / local * (ranks - 1) / (ranks - local)) * slowed
    if collective == "all_reduce" and len(members) == 2 and members[0].allows("tree"):
        # Each node reduces first, so the buffer crosses the network only once each way.
        network *= 2 * (ranks - 1) / ranks
        nvlink *= 1.1 if members[0].node.nvls else 1
    return _RING_SHARE * min(nvlink, network) * slowed


def _ring_loads(flows: list[Flow]) -> list[tuple[Leaf, float]]:
    return [(flow.sender.leaf, flow.nominal_gbps) for flow in flows if flow.crosses_leaves]


def _alltoall_loads(flows: list[Flow]) -> list[tuple[Leaf, float]]:
    """A port sends equally to the other ports of its rail, and those beyond its leaf cost uplink."""
    on_rail = Counter(flow.sender.port.rail for flow in flows)
    on_leaf = Counter((flow.sender.port.rail, flow.sender.leaf) for flow in flows)
    loads = []
    for flow in flows:
        rail, leaf = flow.sender.port.rail, flow.sender.leaf
        beyond = (on_rail[rail] - on_leaf[rail, leaf]) / max(1, on_rail[rail] - 1)
        loads.append((leaf, flow.nominal_gbps * beyond))
    return loads


def _uplink_share(model: Model, loads: list[tuple[Leaf, float]]) -> float:
    """Jobs that start together share the uplinks. They are worked out in turn, so the later ones suffer."""
    asked = model.uplink_loads.setdefault(model.now, defaultdict(float))
    for leaf, gbps in loads:
        asked[leaf] += gbps
    return min([1, *(leaf.uplink_gbps / asked[leaf] for leaf in {leaf for leaf, gbps in loads if gbps})])


def _hashed_share(flows: list[Flow], env: Mapping[str, str]) -> float:
    """A hop's data is split evenly over its queue pairs, and the ring waits for its slowest hop."""
    given = env.get("NCCL_IB_QPS_PER_CONNECTION", "")
    queue_pairs = _CHANNELS_PER_PORT * max(1, int(given) if given.isdecimal() else 1)
    routes = {flow: hashing.paths(flow, queue_pairs) for flow in flows if hashing.is_hashed(flow)}
    asked: defaultdict[hashing.Lane, float] = defaultdict(float)
    for flow, paths in routes.items():
        for lane in chain(*paths):
            asked[lane] += flow.nominal_gbps / queue_pairs
    shares = {lane: min(1, lane[0].gbps / gbps) for lane, gbps in asked.items()}
    return min(
        (fmean(min(shares[up], shares[down]) for up, down in each) for each in routes.values()), default=1
    )


def _shared_pcie_gbs(members: list[Member]) -> float:
    """The ports of one card together move no more than its link carries."""
    slowest = inf
    for member in members:
        by_card = {end.port.hca.card: end.pcie_gbps for end in member.ends}
        slowest = min(slowest, sum(by_card.values()) / 8)
    return slowest
