"""Uplinks that are chosen by a hash of each queue pair, so that some carry more than others."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Mapping

from railcheck.simulator.model.network import Uplink
from railcheck.simulator.traffic.flow import Flow

_PAYLOAD_SHARE = 0.98

Lane = tuple[Uplink, bool]
"""And whether it is the way up."""


def is_hashed(flow: Flow) -> bool:
    return flow.crosses_leaves and flow.sender.leaf.hashes


def paths(flow: Flow, queue_pairs: int) -> list[tuple[Lane, Lane]]:
    """Each connection has new source ports, and so new paths."""
    dice = random.Random(flow.attempt)
    ups, downs = (dice.choices(end.leaf.uplinks, k=queue_pairs) for end in (flow.sender, flow.receiver))
    return [((up, True), (down, False)) for up, down in zip(ups, downs, strict=True)]


def payload_gbps(lane: Lane) -> float:
    return lane[0].gbps * _PAYLOAD_SHARE


def fair_shares(demands: Mapping[Flow, float], queue_pairs: Mapping[Flow, int]) -> dict[Flow, float]:
    """All queue pairs speed up alike, each until one of its links is full or its flow has all it asks for."""
    routes = [(flow, *path) for flow in demands for path in paths(flow, queue_pairs[flow])]
    users: defaultdict[Flow | Lane, list[int]] = defaultdict(list)
    for number, route in enumerate(routes):
        for limit in route:
            users[limit].append(number)
    limits = list(users)
    room = {each: demands[each] if isinstance(each, Flow) else payload_gbps(each) for each in limits}
    growing = Counter({each: len(users[each]) for each in limits})
    queue = [(room[each] / growing[each], index) for index, each in enumerate(limits)]
    heapq.heapify(queue)
    shares, stopped = dict.fromkeys(demands, 0.0), set()
    while queue:
        level, index = heapq.heappop(queue)
        if not growing[full := limits[index]]:
            continue
        if (now := room[full] / growing[full]) > level:  # Some of its users have stopped since.
            heapq.heappush(queue, (now, index))
            continue
        for number in users[full]:
            if number not in stopped:
                stopped.add(number)
                shares[routes[number][0]] += now
                for limit in routes[number]:
                    room[limit] -= now
                    growing[limit] -= 1
    return shares
