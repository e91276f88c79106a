"""The benchmarks by name, and the settings that each runs with."""

from dataclasses import dataclass, replace
from typing import Literal

from railcheck.inventory.model import Inventory
from railcheck.inventory.schema import Document
from railcheck.judge.records import Request, Transfer
from railcheck.tools import perftest

LONGEST_SOAK_INTERVAL_S = 60
_LATENCY_BYTES = 8
_MOST_RANKS_IN_ALLTOALL_LOG = 64


@dataclass(frozen=True, slots=True)
class Benchmark:
    title: str
    program: str
    unit: str
    family: Literal["rdma", "latency", "nccl"]
    """Its key under the tolerances."""

    @property
    def lower_is_better(self) -> bool:
        return self.family == "latency"


TRANSFERS = {
    "write": Benchmark("write bandwidth", "ib_write_bw", "Gb/s", "rdma"),
    "read": Benchmark("read bandwidth", "ib_read_bw", "Gb/s", "rdma"),
    "gpudirect": Benchmark("GPUDirect bandwidth", "ib_write_bw", "Gb/s", "rdma"),
    "latency": Benchmark("write latency", "ib_write_lat", "us", "latency"),
    "sweep": Benchmark("read bandwidth at the sweep's largest size", "ib_read_bw", "Gb/s", "rdma"),
    "cross_rail": Benchmark("cross-rail write bandwidth", "ib_write_bw", "Gb/s", "rdma"),
    "soak": Benchmark("write bandwidth in the soak's worst interval", "ib_write_bw", "Gb/s", "rdma"),
}
"""In the order that they run, which is also the order of choice for a retest."""

COLLECTIVES = {
    "all_reduce": Benchmark("all_reduce busbw", "all_reduce_perf", "GB/s", "nccl"),
    "all_gather": Benchmark("all_gather busbw", "all_gather_perf", "GB/s", "nccl"),
    "reduce_scatter": Benchmark("reduce_scatter busbw", "reduce_scatter_perf", "GB/s", "nccl"),
    "alltoall": Benchmark("alltoall busbw", "alltoall_perf", "GB/s", "nccl"),
    "site_all_reduce": Benchmark(
        "all_reduce busbw with the site's settings", "all_reduce_perf", "GB/s", "nccl"
    ),
    "mpi_host": Benchmark("MPI bandwidth from host memory", "osu_bw", "Gb/s", "rdma"),
    "mpi_gpu": Benchmark("MPI bandwidth from GPU memory", "osu_bw", "Gb/s", "rdma"),
}

BENCHMARKS = TRANSFERS | COLLECTIVES


def is_mpi(request: Request) -> bool:
    return BENCHMARKS[request.benchmark].program == "osu_bw"


def sender_is_client(transfer: Transfer) -> bool:
    """A read pulls data from the server."""
    return TRANSFERS[transfer.benchmark].program != "ib_read_bw"


def soak_interval_s(soak_s: int) -> int:
    return max(4, min(LONGEST_SOAK_INTERVAL_S, soak_s // 8))


def perftest_options(benchmark: str, document: Document, soak_s: int | None = None) -> perftest.Options:
    rdma, fabric = document.rdma, document.fabric
    options = perftest.Options(
        TRANSFERS[benchmark].program,
        traffic_class=fabric.traffic_class if fabric.link_layer == "ethernet" else None,
        service_level=fabric.service_level,
    )
    if benchmark == "latency":
        return replace(options, size_bytes=_LATENCY_BYTES, iterations=rdma.latency_iterations)
    if benchmark == "sweep":
        return replace(
            options, iterations=rdma.sweep_iterations, queue_pairs=rdma.sweep_queue_pairs, all_sizes=True
        )
    return replace(
        options,
        size_bytes=rdma.size_bytes,
        duration_s=soak_interval_s(soak_s) if benchmark == "soak" and soak_s else rdma.duration_s,
        queue_pairs=rdma.queue_pairs,
        bidirectional=rdma.bidirectional,
        margin_s=1 if benchmark == "soak" else None,  # A dip in the margins would go unseen.
    )


def keeps_no_log(inventory: Inventory, request: Request) -> bool:
    """alltoall logs every pair of ranks, which comes to tens of gigabytes on a large cluster."""
    if isinstance(request, Transfer) or request.benchmark != "alltoall":
        return False
    return inventory.ranks(request.nodes) > _MOST_RANKS_IN_ALLTOALL_LOG
