"""A log's figure against the limit that a run with this inventory would hold it to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle, islice

from railcheck.diagnose.explain.reading import Clue, Figure, Reading, counted, size_text
from railcheck.inventory.model import Inventory, NodeSpec
from railcheck.judge.benchmark import PortPairs, Task
from railcheck.judge.catalogue import BENCHMARKS, mpi, nccl, perftest
from railcheck.judge.catalogue.nccl.limits import published_range
from railcheck.judge.catalogue.nccl.sizes import largest_bytes
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.limits import Limit
from railcheck.judge.records import Request


@dataclass(frozen=True, slots=True)
class Speed:
    verdict: str
    """`good`, `slow` or `not_judged`."""
    statements: tuple[str, ...]
    value: float | None = None
    unit: str | None = None
    limit: Limit | None = None
    clue: Clue | None = None

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict,
            "value": self.value,
            "unit": self.unit,
            "limit": self.limit and self.limit.value,
            "source": self.limit and self.limit.source,
            "reason": " ".join(self.statements),
        }


class _NotJudgedError(Exception):
    """Says why no limit fits the figure."""


def judge(reading: Reading | None, inventory: Inventory) -> Speed:
    try:
        if not (reading and reading.speed) or reading.problem:
            raise _NotJudgedError("the log holds no valid result")
        return _judge(reading.speed, inventory)
    except (_NotJudgedError, NotChecked) as reason:
        return Speed("not_judged", (f"Speed is not judged: {reason}.",))


def _judge(figure: Figure, inventory: Inventory) -> Speed:
    if figure.benchmark not in BENCHMARKS:
        raise _NotJudgedError(
            f"railcheck has no limit for {figure.benchmark}"
            if figure.benchmark
            else "the log does not name a benchmark that has a limit. Include the command line"
        )
    benchmark = BENCHMARKS[figure.benchmark]
    nodes = _nodes(figure, inventory)
    request = _request(figure.benchmark, figure, nodes)
    limit = _limit(inventory, request)
    if limit is None:
        raise _NotJudgedError("the inventory turns this limit off")
    value, unit = figure.value / (2 if figure.both_ways else 1), benchmark.unit
    good = limit.allows(value, lower_is_better=benchmark.lower_is_better)
    if not good:
        _require_the_size_of_a_run(figure, request, inventory)

    side = f"{'within' if good else 'above'} the limit of at most" if benchmark.lower_is_better else ""
    side = side or f"{'at or above' if good else 'below'} the limit of"
    statements = [
        f"Speed is {'good' if good else 'not good enough'}: "
        f"{value:g} {unit}{' each way' if figure.both_ways else ''} "
        f"is {side} {limit.value:.4g} {unit} ({limit.source})."
    ]
    if not good:
        statements += _context(figure, request, inventory)
    if set(figure.ranks_per_host) != {_short(node.name) for node in nodes}:
        statements.append(f"The log's hosts are taken to be like {nodes[0].name}.")
    clue = None if good else Clue("The speed misses its limit.", (_cause(request),))
    return Speed("good" if good else "slow", tuple(statements), round(value, 6), unit, limit, clue)


def _limit(inventory: Inventory, request: Request) -> Limit | None:
    return BENCHMARKS[request.benchmark].limit(Task(request, Fleet(inventory, {})))


def _context(figure: Figure, job: Request, inventory: Inventory) -> Iterator[str]:
    if job.benchmark == nccl.ALL_REDUCE.name and len(job.nodes) > 1 and not figure.ring_forced:
        lower = _limit(inventory, replace(job, benchmark=nccl.SITE_ALL_REDUCE.name))
        if lower and figure.value >= lower.value:
            yield (
                f"That limit is for a ring. "
                f"The figure does reach the {lower.value:.4g} GB/s that a run allows "
                "when NCCL chooses its algorithm, so run again with NCCL_ALGO=Ring to decide."
            )
    if published := published_range(inventory, job):
        yield f"{published}."


def _short(name: str) -> str:
    return name.partition(".")[0]


def _nodes(figure: Figure, inventory: Inventory) -> list[NodeSpec]:
    """The log's hosts. Pods and other unknown names stand for the inventory's first nodes."""
    named = {_short(name): node for name, node in inventory.nodes.items()}
    if figure.ranks_per_host and set(figure.ranks_per_host) <= set(named):
        return [named[host] for host in figure.ranks_per_host]
    return list(islice(cycle(inventory.nodes.values()), len(figure.ranks_per_host) or 2))


def _request(benchmark: str, figure: Figure, nodes: list[NodeSpec]) -> Request:
    if len(nodes) > 1 and not all(node.rails for node in nodes):
        raise _NotJudgedError("the inventory declares no rails")
    if isinstance(BENCHMARKS[benchmark].shape, PortPairs):
        rails = [_rail(figure.hca, node) for node in nodes]
        return Request(benchmark, (nodes[0].name, nodes[1].name), tuple(rails))
    job = Request(benchmark, tuple(node.name for node in nodes))
    if BENCHMARKS[benchmark] in mpi.BENCHMARKS:
        return job
    if not figure.ranks_per_host:
        raise _NotJudgedError("the device list is missing, so the ranks and hosts are unknown")
    for (host, ranks), node in zip(figure.ranks_per_host.items(), nodes, strict=True):
        if ranks != node.expect.gpus:
            raise _NotJudgedError(
                f"the limit is for whole nodes of {counted(node.expect.gpus, 'GPU')}, "
                f"and {host} ran {counted(ranks, 'rank')}"
            )
    if len(nodes) == 1 and benchmark != nccl.ALL_REDUCE.name:
        raise _NotJudgedError("on one node only all_reduce has a limit")
    return job


def _rail(hca: str | None, node: NodeSpec) -> int:
    if hca is None and len({port.rate_gbps for port in node.rails}) == 1:
        return 0
    for index, port in enumerate(node.rails):
        if port.hca == hca:
            return index
    raise _NotJudgedError(f"{hca or 'the device'} is not one of the inventory's rails")


def _require_the_size_of_a_run(figure: Figure, request: Request, inventory: Inventory) -> None:
    """A miss at a less favourable size than a run's proves nothing."""
    size = size_text(figure.size_bytes)
    if request.benchmark == perftest.LATENCY.name:
        if figure.size_bytes > 64:
            raise _NotJudgedError(f"the limit is for the smallest messages, and the log begins at {size}")
        return
    if request.rails or BENCHMARKS[request.benchmark] in mpi.BENCHMARKS:
        least = 2**16 if request.rails else 2**20
    else:
        # As in a run, a quarter of its size still fills the links.
        least = largest_bytes(inventory, request) // 4
    # Some collectives round the size down to a multiple of the ranks.
    if figure.size_bytes < 0.99 * least:
        raise _NotJudgedError(
            f"{size} is too small to fill the links. Run again up to {size_text(least)} or more"
        )


def _cause(request: Request) -> str:
    if request.rails:
        return "link-slow"
    if BENCHMARKS[request.benchmark] in mpi.BENCHMARKS:
        return "mpi-slow"
    return "nvlink-slow" if len(request.nodes) == 1 else "nccl-group-slow"
