"""Every node at once, and its GPUs together or in turn."""

from collections.abc import Hashable, Sequence
from typing import cast

from railcheck.judge.benchmark import Benchmark, OnNode, subjects_of
from railcheck.judge.checking import NotChecked
from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.readiness import Readiness
from railcheck.measure.seats import Seats
from railcheck.measure.shapes.case import Case


def rounds(seats: Seats, benchmark: Benchmark) -> list[list[Request]]:
    requests = [
        each for each in _of_every_node(seats, benchmark) if seats.is_equipped(benchmark, each.nodes[0])
    ]
    if cast(OnNode, benchmark.shape).together:
        return [requests]
    return pairings.in_rounds(requests, lambda request: request.nodes)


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
    expect = readiness.fleet.inventory.nodes[request.nodes[0]].expect
    return expect.gpus, expect.gpu_model


def _of_every_node(seats: Seats, benchmark: Benchmark) -> list[Request]:
    nodes = [seats.inventory.nodes[name] for name in seats.scope.nodes]
    if cast(OnNode, benchmark.shape).per == "node":
        return [Request(benchmark.name, (node.name,)) for node in nodes]
    return [
        Request(benchmark.name, (node.name,), gpu=gpu) for node in nodes for gpu in range(node.expect.gpus)
    ]
