"""Which of a node's ports are rails, and which GPUs each one serves."""

from collections import defaultdict
from collections.abc import Sequence

from railcheck.bringup.discover.observed_port import ObservedPort
from railcheck.tools import topology

_SAME_SWITCH = topology.distance("PXB")


def rails_among(ports: Sequence[ObservedPort]) -> dict[int, tuple[int, ...]]:
    """From a place in `ports` to its GPUs, in the order of the rails."""
    free = {place: port for place, port in enumerate(ports) if not (port.is_management or port.is_unplugged)}
    # NCCL uses one link layer, so the working ports of the lesser one are for storage.
    rates: defaultdict[str, float] = defaultdict(float)
    for place in _choose(free):
        rates[ports[place].link_layer] += ports[place].rate_gbps or 0
    layer = max(rates, key=rates.__getitem__, default=None)
    return _choose(
        {place: port for place, port in free.items() if port.link_layer == layer or not port.is_active}
    )


def _choose(free: dict[int, ObservedPort]) -> dict[int, tuple[int, ...]]:
    if placed := {place: port for place, port in free.items() if port.distances}:
        return _by_gpu(placed)
    in_use = [place for place, port in free.items() if port.is_active or port.address]
    # On nodes as delivered, nothing is in use yet.
    return dict.fromkeys(in_use or free, ())


def rivals(ports: Sequence[ObservedPort], rail: ObservedPort, gpus: tuple[int, ...]) -> list[ObservedPort]:
    """The other ports that would do as well for this rail."""
    return [
        port
        for port in ports
        if gpus and port.distances and not (port.is_management or port.is_unplugged)
        if (_score(port, gpus[0]), port.distances) == (_score(rail, gpus[0]), rail.distances)
    ]


def _score(port: ObservedPort, gpu: int) -> tuple[int, bool, float]:
    """Lower is better. A storage card can share the GPU's switch, but is often slower."""
    return (
        max(port.distances[gpu], _SAME_SWITCH),
        not port.is_active,
        -(port.rate_gbps or port.idle_rate_gbps),
    )


def _by_gpu(ports: dict[int, ObservedPort]) -> dict[int, tuple[int, ...]]:
    count = min(len(port.distances) for port in ports.values())
    choices = {gpu: _best_for(gpu, ports) for gpu in range(count)}
    served = {place: [gpu] for gpu, place in _one_each(choices, ports, taken=set()).items()}
    for gpu in choices.keys() - {gpus[0] for gpus in served.values()}:
        served[min(choices[gpu], key=lambda place: len(served[place]))].append(gpu)
    # Further ports are rails only if every GPU has one. A few spare ones are for storage.
    while len(more := _one_each(choices, ports, taken=set(served))) == count:
        served |= {place: [gpu] for gpu, place in more.items()}
    served = _in_order(served, ports)
    nearest = {place: _nearest(gpus, ports[place]) for place, gpus in served.items()}
    return dict(sorted(nearest.items(), key=lambda rail: (rail[1][0], rail[0])))


def _in_order(served: dict[int, list[int]], ports: dict[int, ObservedPort]) -> dict[int, list[int]]:
    """Of ports that the topology cannot tell apart, the first ones serve the first GPU."""
    alike = defaultdict(list)
    for place in sorted(served):
        alike[tuple(ports[place].distances)].append(place)
    return {
        place: gpus
        for places in alike.values()
        for place, gpus in zip(places, sorted(served[each] for each in places), strict=True)
    }


def _nearest(gpus: list[int], port: ObservedPort) -> tuple[int, ...]:
    """A run measures GPUDirect on a rail's first GPU, and holds all its GPUs to one distance."""
    reach = max(_SAME_SWITCH, min(port.distances[gpu] for gpu in gpus))
    return tuple(sorted(gpu for gpu in gpus if port.distances[gpu] <= reach))


def _best_for(gpu: int, ports: dict[int, ObservedPort]) -> list[int]:
    best = min(_score(port, gpu) for port in ports.values())
    return [place for place, port in ports.items() if _score(port, gpu) == best]


def _one_each(
    choices: dict[int, list[int]], ports: dict[int, ObservedPort], taken: set[int]
) -> dict[int, int]:
    """By GPU, nearest pairs first."""
    pairs = [(ports[place].distances[gpu], gpu, place) for gpu, places in choices.items() for place in places]
    chosen: dict[int, int] = {}
    for _, gpu, place in sorted(pairs):
        if gpu not in chosen and place not in taken and place not in chosen.values():
            chosen[gpu] = place
    return chosen
