"""perftest between two ports. The benchmarks are in the order of running, and of choice for a retest."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from railcheck.inventory.schema import Document
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.benchmark import Benchmark, PortPairs, Task, ports_of
from railcheck.judge.catalogue.perftest import commands
from railcheck.judge.catalogue.perftest.reading import read_transfer
from railcheck.judge.limits import Limit, basis_of, share_of_port_rate
from railcheck.tools.perftest import Options

_LATENCY_BYTES = 8
_LONGEST_SOAK_INTERVAL_S = 60
_ROCE_SPINE_US = 9
_MOST_NODES_ON_A_LEAF = 32
_START_S, _LATENCY_S = 3, 2

_OptionsFrom = Callable[[Document, int | None], Options]
"""Given the inventory, and the soak in seconds."""


def _bandwidth(program: str, document: Document) -> Options:
    rdma = document.rdma
    return replace(
        commands.options_for(program, document),
        size_bytes=rdma.size_bytes,
        duration_s=rdma.duration_s,
        queue_pairs=rdma.queue_pairs,
        bidirectional=rdma.bidirectional,
    )


def _write(document: Document, _: int | None) -> Options:
    return _bandwidth("ib_write_bw", document)


def _read(document: Document, _: int | None) -> Options:
    return _bandwidth("ib_read_bw", document)


def _latency(document: Document, _: int | None) -> Options:
    options = commands.options_for("ib_write_lat", document)
    return replace(options, size_bytes=_LATENCY_BYTES, iterations=document.rdma.latency_iterations)


def _sweep(document: Document, _: int | None) -> Options:
    options, rdma = commands.options_for("ib_read_bw", document), document.rdma
    return replace(
        options, iterations=rdma.sweep_iterations, queue_pairs=rdma.sweep_queue_pairs, all_sizes=True
    )


def _soak(document: Document, soak_s: int | None) -> Options:
    options = replace(_write(document, soak_s), margin_s=1)  # A dip in the margins would go unseen.
    return replace(options, duration_s=_soak_interval_s(soak_s)) if soak_s else options


def _soak_interval_s(soak_s: int) -> int:
    return max(4, min(_LONGEST_SOAK_INTERVAL_S, soak_s // 8))


def _share_of_line_rate(task: Task) -> Limit | None:
    inventory, key = task.inventory, "rdma_line_rate_pct"
    percent = inventory.document.limits.rdma_line_rate_pct
    return share_of_port_rate(ports_of(inventory, task.request), percent, basis_of(inventory, key))


def _latency_limit(task: Task) -> Limit | None:
    limits, key = task.inventory.document.limits, "rdma_write_latency_us"
    if limits.rdma_write_latency_us is None:
        return None
    if key not in limits.model_fields_set and task.ports[0].spec.link_layer == "ethernet" and _on_spine(task):
        return Limit(
            _ROCE_SPINE_US, f"{key}: default across a RoCE spine: railcheck's own provisional choice"
        )
    return Limit(limits.rdma_write_latency_us, basis_of(task.inventory, key))


def _on_spine(task: Task) -> bool:
    """By the leaves that were seen, or else planned; or else, whether it may be."""
    planned = [switch_key(port.spec.cable.switch) if port.spec.cable else None for port in task.ports]
    for leaves in (set(map(task.leaf, task.request.ends)), set(planned)):
        if None not in leaves:
            return len(leaves) > 1
    inventory = task.inventory
    return inventory.document.fabric.oversubscription > 1 or len(inventory.nodes) > _MOST_NODES_ON_A_LEAF


def _benchmark(
    name: str, title: str, options_from: _OptionsFrom, on_gpu: bool = False, **own: Any
) -> Benchmark:
    """A bandwidth between host memories on one rail, unless `own` says otherwise."""

    def options(task: Task) -> Options:
        return options_from(task.inventory.document, task.soak_s)

    def settings(document: Document, soak_s: int | None) -> dict[str, Any]:
        given = asdict(options_from(document, soak_s))
        return {key: value for key, value in given.items() if value is not None and value is not False}

    def seconds(task: Task) -> float:
        rate_gbps = task.inventory.document.fabric.rate_gbps
        return _START_S + (commands.transfer_seconds(options(task), rate_gbps) or _LATENCY_S)

    usual = Benchmark(
        name,
        title,
        "Gb/s",
        PortPairs(),
        command=lambda task: commands.server_and_client(options(task), task, on_gpu=on_gpu),
        read=lambda task, attempt: read_transfer(options(task), task, attempt),
        limit=_share_of_line_rate,
        cause="hca-slow",
        tolerance="rdma",
        require=commands.require_perftest,
        settings=settings,
        depends_on=("perftest",),
        seconds=seconds,
    )
    return replace(usual, **own)


WRITE = _benchmark("write", "write bandwidth", _write, limit=_share_of_line_rate)
READ = _benchmark("read", "read bandwidth", _read, limit=_share_of_line_rate, shape=PortPairs(returns=True))
GPUDIRECT = _benchmark(
    "gpudirect",
    "GPUDirect bandwidth",
    _write,
    limit=_share_of_line_rate,
    on_gpu=True,
    cause="gpudirect-slow",
    only=("gpudirect",),
    require=commands.require_gpudirect,
    depends_on=("perftest", "driver", "gpus"),
)
LATENCY = _benchmark(
    "latency",
    "write latency",
    _latency,
    limit=_latency_limit,
    unit="us",
    lower_is_better=True,
    tolerance="latency",
    shape=PortPairs(fills_link=False),
)
SWEEP = _benchmark(
    "sweep",
    "read bandwidth at the sweep's largest size",
    _sweep,
    limit=_share_of_line_rate,
    in_fleet=False,
    is_off=lambda document, _: None if document.rdma.sweep else "rdma.sweep is off",
)
CROSS_RAIL = _benchmark(
    "cross_rail",
    "cross-rail write bandwidth",
    _write,
    limit=_share_of_line_rate,
    shape=PortPairs(to_next_rail=True),
    in_fleet=False,
    is_off=lambda document, _: None if document.rdma.cross_rail else "rdma.cross_rail is off",
)
SOAK = _benchmark(
    "soak",
    "write bandwidth in the soak's worst interval",
    _soak,
    limit=_share_of_line_rate,
    in_fleet=False,
    is_off=lambda _, soak_s: None if soak_s else "--soak was not given",
    intervals=lambda soak_s: math.ceil(soak_s / _soak_interval_s(soak_s) / 2),  # Two rounds share the time.
)
BENCHMARKS = (WRITE, READ, GPUDIRECT, LATENCY, SWEEP, CROSS_RAIL, SOAK)
