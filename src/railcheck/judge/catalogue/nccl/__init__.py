"""nccl-tests' collectives, judged on busbw at the largest size and never on the average line.

A run counts only if its output shows the expected ranks, hosts and size, and no wrong values.
Between nodes it must also show RDMA on exactly the declared HCAs, with GPUDirect.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from railcheck.inventory.schema import Document
from railcheck.inventory.secrets import is_secret
from railcheck.judge.benchmark import OVER_NVLINK, Benchmark, Groups, Task
from railcheck.judge.catalogue.nccl.job import job_for
from railcheck.judge.catalogue.nccl.limits import alltoall_limit, domain_limit, node_limit, ring_limit
from railcheck.judge.catalogue.nccl.reading import read_collective
from railcheck.judge.catalogue.nccl.sizes import largest_bytes, sweep_seconds
from railcheck.judge.facts import Node

_LEAST_JOB_S = 45


def job_settings(document: Document, _: int | None) -> dict[str, Any]:
    nccl, fabric = document.nccl, document.fabric
    return {
        "max_bytes": nccl.max_bytes,
        "traffic_class": fabric.traffic_class,
        "env": {name: value for name, value in nccl.env.items() if not is_secret(name)},
        "service_level": fabric.service_level,
    }


def _seconds(task: Task) -> float:
    inventory, job = task.inventory, task.request
    return max(_LEAST_JOB_S, sweep_seconds(inventory, job, largest_bytes(inventory, job)))


def _benchmark(name: str, title: str, program: str, **own: Any) -> Benchmark:
    """A ring across the whole cluster, unless `own` says otherwise."""
    usual = Benchmark(
        name,
        title,
        "GB/s",
        Groups("cluster"),
        command=partial(job_for, program),
        read=partial(read_collective, program),
        limit=ring_limit,
        cause="nccl-node-slow",
        only=("gpus",),
        tolerance="nccl",
        in_fleet=False,
        require=Node.require_container,
        settings=job_settings,
        depends_on=("driver", "gpus", "jobs"),
        seconds=_seconds,
    )
    return replace(usual, **own)


ALL_REDUCE = _benchmark("all_reduce", "all_reduce busbw", "all_reduce_perf", series="cluster")
ALL_REDUCE_NODE = replace(ALL_REDUCE, series="node", shape=Groups("node"), limit=node_limit, in_fleet=True)
ALL_REDUCE_PAIR = replace(ALL_REDUCE, series="pair", shape=Groups("pair"), in_fleet=True)
ALL_REDUCE_LADDER = replace(ALL_REDUCE, series="ladder", shape=Groups("ladder"))
DOMAIN_ALL_REDUCE = _benchmark(
    OVER_NVLINK,
    "all_reduce busbw over the NVLink domain",
    "all_reduce_perf",
    limit=domain_limit,
    shape=Groups("domain"),
    cause="nvlink-slow",
    only=("gpus", "nvlink-domain"),
)
ALL_GATHER = _benchmark("all_gather", "all_gather busbw", "all_gather_perf")
REDUCE_SCATTER = _benchmark("reduce_scatter", "reduce_scatter busbw", "reduce_scatter_perf")
ALLTOALL = _benchmark("alltoall", "alltoall busbw", "alltoall_perf", limit=alltoall_limit)
SITE_ALL_REDUCE = _benchmark(
    "site_all_reduce",
    "all_reduce busbw with the site's settings",
    "all_reduce_perf",
    cause="nccl-site-settings",
)
BENCHMARKS = (
    ALL_REDUCE_NODE,
    DOMAIN_ALL_REDUCE,
    ALL_REDUCE_PAIR,
    ALL_REDUCE_LADDER,
    ALL_REDUCE,
    ALL_GATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    SITE_ALL_REDUCE,
)
