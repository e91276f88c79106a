"""Every node at once, and its GPUs together or in turn."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import cast

from railcheck.judge.benchmark import Benchmark, OnNode, subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case

_STAGING_S = 20


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    requests = [
        each for each in _of_every_node(seats, benchmark) if seats.is_equipped(benchmark, each.nodes[0])
    ]
    if cast(OnNode, benchmark.shape).together:
        return [requests]
    return pairings.in_rounds(requests, lambda request: request.nodes)


def draws_full_power(request: Request) -> bool:
    shape = BENCHMARKS[request.benchmark].shape
    return isinstance(shape, OnNode) and shape.full_power


def start_delays_s(wave: Sequence[Request]) -> dict[str, float]:
    """By node. A thousand nodes that start together step by megawatts. They stop in the same stages."""
    names = dict.fromkeys(request.nodes[0] for request in wave if draws_full_power(request))
    return {name: round(_STAGING_S * place / len(names), 2) for place, name in enumerate(names)}


def why_none(seats: Seats, benchmark: Benchmark) -> str:
    return "no node under test has what the benchmark needs"


def cases(seats: Seats, benchmark: Benchmark, requests: Sequence[Request]) -> list[Case]:
    """A node that is not equipped has one too, which says why it does not apply."""
    return [
        Case(
            each.nodes[0] if each.gpu is None else f"{each.nodes[0]}-gpu{each.gpu}",
            subjects_of(seats.inventory, each),
            (each,),
        )
        for each in _of_every_node(seats, benchmark)
    ]


def blocker(readiness: Readiness, benchmark: Benchmark, request: Request) -> NotChecked | None:
    return readiness.host_blocker(request.nodes[0], benchmark, ())


def sits_out(readiness: Readiness, benchmark: Benchmark, name: str) -> bool:
    return bool(readiness.host_blocker(name, benchmark, ()))


def likeness(readiness: Readiness, benchmark: Benchmark, request: Request) -> Hashable:
    node = readiness.fleet.node(request.nodes[0])
    # A node's own GPUs tell the model where the inventory names none, or only a family.
    names = (
        if_known(lambda: Counter(gpu.name for gpu in node.gpus).most_common(1))
        if benchmark.uses_gpus
        else None
    )
    return node.expect.gpus, names[0][0] if names else node.expect.gpu_model, node.expect.power_limit_w


def _of_every_node(seats: Seats, benchmark: Benchmark) -> list[Request]:
    nodes = [seats.inventory.nodes[name] for name in seats.scope.nodes]
    if cast(OnNode, benchmark.shape).per == "node":
        return [Request(benchmark.name, (node.name,)) for node in nodes]
    return [
        Request(benchmark.name, (node.name,), gpu=gpu) for node in nodes for gpu in range(node.expect.gpus)
    ]
