"""How transfers that run at the same time share ports, PCIe links and leaf uplinks."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from railcheck.simulator.model.network import Leaf
from railcheck.simulator.model.node import Port
from railcheck.simulator.model.pcie import PcieLink
from railcheck.simulator.traffic import congestion, hashing
from railcheck.simulator.traffic.flow import Flow

_PORT_CEILING = 0.98
_PCIE_CEILING = 0.88
"""Of the raw rate. It is above what one transfer reaches, so that a lone one keeps its noise."""

Resource = Port | PcieLink | Leaf


class Traffic:
    """Add every flow, then ask for their shares."""

    def __init__(self) -> None:
        self._demands: dict[Flow, float] = {}
        self._queue_pairs: dict[Flow, int] = {}
        self._shares: dict[Flow, float] | None = None

    def add(self, flow: Flow, gbps: float, queue_pairs: int) -> None:
        self._demands[flow], self._queue_pairs[flow] = gbps, queue_pairs
        self._shares = None

    def share(self, flow: Flow) -> float:
        if self._shares is None:
            self._shares = self._divide()
        return self._shares[flow]

    def _divide(self) -> dict[Flow, float]:
        users: defaultdict[tuple[Resource, bool], list[Flow]] = defaultdict(list)
        for flow in self._demands:
            for lane in _lanes(flow):
                users[lane].append(flow)
        shares = dict(self._demands)
        for (resource, outward), flows in users.items():
            if len(flows) > 1 or isinstance(resource, Leaf):
                capacity, demands = _capacity(resource), [self._demands[flow] for flow in flows]
                if isinstance(resource, Port) and not outward and sum(demands) > capacity:
                    capacity *= congestion.congest(flows)
                level = _fair_level(capacity, demands)
                for flow in flows:
                    shares[flow] = min(shares[flow], level)
        hashed = {flow: share for flow, share in shares.items() if hashing.is_hashed(flow)}
        return shares | hashing.fair_shares(hashed, self._queue_pairs)


def _lanes(flow: Flow) -> Iterator[tuple[Resource, bool]]:
    """Each resource on the path, and whether the flow uses its outward direction."""
    crosses = flow.crosses_leaves and not hashing.is_hashed(flow)
    for end, outward in ((flow.sender, True), (flow.receiver, False)):
        yield end.port, outward
        for link in end.links:
            yield link, outward
        if crosses:
            yield end.leaf, outward


def _capacity(resource: Resource) -> float:
    if isinstance(resource, PcieLink):
        return resource.gbps * _PCIE_CEILING
    return resource.uplink_gbps if isinstance(resource, Leaf) else resource.rate_gbps * _PORT_CEILING


def _fair_level(capacity: float, demands: list[float]) -> float:
    """The most that any one gets, once the modest ones have had all they ask for."""
    for served, demand in enumerate(sorted(demands)):
        level = capacity / (len(demands) - served)
        if demand > level:
            return level
        capacity -= demand
    return inf
