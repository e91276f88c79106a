"""perftest between two ports. The benchmarks are in the order of running, and of choice for a retest."""

import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from railcheck.inventory.schema import Document
from railcheck.judge.benchmark import Benchmark, LeafToLeaf, ManyToOne, PortPairs, Task, ports_of
from railcheck.judge.catalogue.perftest import commands
from railcheck.judge.catalogue.perftest.reading import read_flows, read_transfer
from railcheck.judge.checking import NotChecked
from railcheck.judge.limits import Limit, share_of_port_rate
from railcheck.judge.records import Attempt
from railcheck.judge.result import Result
from railcheck.judge.spines import spans_leaves
from railcheck.tools.perftest import Options

_LATENCY_BYTES = 8
_LONGEST_SOAK_INTERVAL_S = 60
_ROCE_SPINE_US = 9
_LEAF_QUEUE_PAIRS = 64
"""So many that every uplink of a full leaf is kept busy, however they are hashed."""
_LEAF_BYTES = 256 * 1024
"""Each queue pair has its own buffer, and all of it must be locked."""
_INCAST_DURATIONS = 3
"""Congestion control needs time to settle, and the senders start a little apart."""
_MOST_OF_A_PORTS_RATE = 1.05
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


def _other_hcas(document: Document, _: int | None) -> Options:
    return replace(_write(document, None), traffic_class=None, service_level=None)


def _leaf_load(document: Document, _: int | None) -> Options:
    size_bytes = min(document.rdma.size_bytes, _LEAF_BYTES)
    return replace(
        _write(document, None), size_bytes=size_bytes, queue_pairs=_LEAF_QUEUE_PAIRS, bidirectional=False
    )


def _incast(document: Document, _: int | None) -> Options:
    duration_s = document.rdma.duration_s * _INCAST_DURATIONS
    return replace(_write(document, None), duration_s=duration_s, bidirectional=False)


def _soak_interval_s(soak_s: int) -> int:
    return max(4, min(_LONGEST_SOAK_INTERVAL_S, soak_s // 8))


def _share_of_line_rate(task: Task, *, on_gpu: bool = False) -> Limit | None:
    ports, platform = ports_of(task.inventory, task.request), task.platform
    basis = platform.basis("rdma_line_rate_pct")
    return share_of_port_rate(ports, platform.limits.rdma_line_rate_pct, basis, on_gpu=on_gpu)


def _latency_limit(task: Task) -> Limit | None:
    limits, key = task.platform.limits, "rdma_write_latency_us"
    if limits.rdma_write_latency_us is None:
        return None
    is_roce = task.ports[0].spec.link_layer == "ethernet"
    if key not in limits.model_fields_set and is_roce and spans_leaves(task, task.request.ends):
        return Limit(
            _ROCE_SPINE_US, f"{key}: default across a RoCE spine: railcheck's own provisional choice"
        )
    return Limit(limits.rdma_write_latency_us, task.platform.basis(key))


def _leaf_limit(task: Task) -> Limit | None:
    percent, due = task.platform.limits.leaf_load_pct, task.due_gbps(task.request)
    if percent is None or due is None:
        return None
    basis = task.platform.basis("leaf_load_pct")
    how = f"{percent:g}% of the {due:.5g} Gb/s that its ports reach in pairs and its uplinks should carry"
    return Limit(round(due * percent / 100, 6), f"{how}; {basis}", ceiling=due)


def _incast_limit(task: Task) -> Limit | None:
    receiver, percent = task.ports[-1].spec, task.platform.limits.incast_pct
    return share_of_port_rate([receiver], percent, task.platform.basis("incast_pct"))


def _read_leaf_load(task: Task, attempt: Attempt) -> Result:
    return read_flows(
        _leaf_load(task.inventory.document, None), task, attempt, LeafToLeaf.flows(task.request)
    )


def _read_incast(task: Task, attempt: Attempt) -> Result:
    result = read_flows(_incast(task.inventory.document, None), task, attempt, ManyToOne.flows(task.request))
    if not result.value:
        return result
    if result.value > task.ports[-1].rate_gbps * _MOST_OF_A_PORTS_RATE:
        message = f"the senders' sum of {result.value:.5g} Gb/s is beyond the port, so they did not overlap"
        raise NotChecked(message, cause="benchmark-invalid")
    share = min(result.flows) / result.value
    return replace(result, note=f"The slowest of {len(result.flows)} senders had {share:.0%} of the sum")


def _why_no_leaf_load(document: Document, _: int | None) -> str | None:
    if not (document.fabric.is_hashed or document.fabric.link_layer == "ethernet"):
        return "on InfiniBand the uplinks are read from the switches"
    return "limits.leaf_load_pct is off" if document.limits.leaf_load_pct is None else None


def _why_no_other_hcas(document: Document, _: int | None) -> str | None:
    own = (hca for entry in document.nodes if entry.fabric for hca in entry.fabric.other_hcas)
    is_asked = any(hca.bandwidth for hca in (*document.fabric.other_hcas, *own))
    return None if is_asked else "nothing under fabric.other_hcas has `bandwidth: true`"


def _benchmark(
    name: str, title: str, options_from: _OptionsFrom, on_gpu: bool = False, **own: Any
) -> Benchmark:
    """A bandwidth between host memories on one rail, unless `own` says otherwise."""

    def options(task: Task) -> Options:
        return commands.for_hashing(options_from(task.inventory.document, task.soak_s), task)

    def settings(document: Document, soak_s: int | None) -> dict[str, Any]:
        given = asdict(options_from(document, soak_s))
        return {key: value for key, value in given.items() if value is not None and value is not False}

    def seconds(task: Task) -> float:
        rate_gbps = task.platform.fabric.rate_gbps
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


WRITE = _benchmark("write", "write bandwidth", _write)
READ = _benchmark("read", "read bandwidth", _read, shape=PortPairs(returns=True))
GPUDIRECT = _benchmark(
    "gpudirect",
    "GPUDirect bandwidth",
    _write,
    limit=partial(_share_of_line_rate, on_gpu=True),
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
    in_fleet=False,
    is_off=lambda document, _: None if document.rdma.sweep else "rdma.sweep is off",
)
CROSS_RAIL = _benchmark(
    "cross_rail",
    "cross-rail write bandwidth",
    _write,
    shape=PortPairs(to_next_rail=True),
    in_fleet=False,
    is_off=lambda document, _: None if document.rdma.cross_rail else "rdma.cross_rail is off",
)
SOAK = _benchmark(
    "soak",
    "write bandwidth in the soak's worst interval",
    _soak,
    in_fleet=False,
    is_off=lambda _, soak_s: None if soak_s else "--soak was not given",
    intervals=lambda soak_s: math.ceil(soak_s / _soak_interval_s(soak_s) / 2),  # Two rounds share the time.
)
OTHER_HCAS = _benchmark(
    "other_hcas",
    "write bandwidth of the other HCAs",
    _other_hcas,
    shape=PortPairs(other_hcas=True),
    in_fleet=False,
    is_off=_why_no_other_hcas,
)
LEAF_LOAD = _benchmark(
    "leaf_load",
    "sum of the writes from one leaf to another",
    _leaf_load,
    limit=_leaf_limit,
    read=_read_leaf_load,
    shape=LeafToLeaf(),
    cause="switch-link-down",
    tolerance=None,
    in_fleet=False,
    is_off=_why_no_leaf_load,
)
INCAST = _benchmark(
    "incast",
    "sum of the writes to one port",
    _incast,
    limit=_incast_limit,
    read=_read_incast,
    shape=ManyToOne(),
    cause="incast-slow",
    tolerance=None,
    in_fleet=False,
    is_off=lambda document, _: None if document.rdma.incast else "rdma.incast is off",
)
BENCHMARKS = (WRITE, READ, GPUDIRECT, LATENCY, SWEEP, CROSS_RAIL, OTHER_HCAS, SOAK, LEAF_LOAD, INCAST)
