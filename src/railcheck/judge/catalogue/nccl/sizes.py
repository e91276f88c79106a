"""How much data a collective moves and how long it may take, on the declared hardware."""

import math
import re

from railcheck.inventory.model import Inventory
from railcheck.judge.catalogue.nccl.limits import expected_busbw
from railcheck.judge.facts import Fleet
from railcheck.judge.facts.caching import if_known
from railcheck.judge.records import Request

GIB = 2**30

_SWEEP_PASSES = 104
"""Of the largest size: two placements, 26 iterations each, and as much again for all smaller sizes."""
_LONGEST_SWEEP_S = 150
_LEAST_BYTES_PER_RANK = 2 * 2**20
_SHARE_OF_GPU_MEMORY = 0.205
"""A fifth of the nominal size, which is a little more than a GPU reports."""
_LEAST_MEMORY_GIB = {"A100": 40, "A30": 24, "A40": 48, "L4": 24, "L40": 48, "L40S": 48, "V100": 16, "T4": 16}
_SLOWEST_SHARE = 0.25
"""A part that runs at this share of its speed still gets a figure, which tells more than a time-out."""
_START_UP_S, _START_UP_S_PER_RANK = 120, 0.05
_MOST_RANKS_IN_ALLTOALL_LOG = 64


def largest_bytes(inventory: Inventory, job: Request, fleet: Fleet | None = None) -> int:
    """Enough to fill the links, unless GPU memory or slow links call for less."""
    if inventory.document.nccl.max_bytes:
        return inventory.document.nccl.max_bytes
    ranks = inventory.ranks(job.nodes)
    # A ring splits its buffer among the ranks, so more ranks need more data.
    size = min(16 * GIB, max(4 * GIB, 2 ** (ranks - 1).bit_length() * GIB // 4))
    size = size if len(job.nodes) > 1 else 8 * GIB
    least = max(GIB, ranks * _LEAST_BYTES_PER_RANK)
    while size // 2 >= least and sweep_seconds(inventory, job, size) > _LONGEST_SWEEP_S:
        size //= 2
    # Before 2.16.6, nccl-tests' own cap leaves NCCL too little.
    memory = min(_gpu_memory_bytes(inventory, name, fleet) for name in job.nodes)
    while size > memory * _SHARE_OF_GPU_MEMORY:
        size //= 2
    return size


def _gpu_memory_bytes(inventory: Inventory, name: str, fleet: Fleet | None) -> float:
    """As read from the node, or else the least that the declared model is sold with."""
    gpus = if_known(lambda: fleet.node(name).gpus) if fleet else None
    if read := [gpu.status.memory_mib for gpu in gpus or () if gpu.status.memory_mib]:
        return min(read) * 2**20
    model = (inventory.nodes[name].expect.gpu_model or "").upper()
    if stated := re.search(r"([1-9]\d{0,3}) ?GB", model):
        return int(stated[1]) * GIB
    sizes = (_LEAST_MEMORY_GIB.get(word, math.inf) for word in re.findall(r"[A-Z0-9]+", model))
    return min(sizes, default=math.inf) * GIB


def sweep_seconds(inventory: Inventory, job: Request, last_bytes: int) -> float:
    """On healthy hardware."""
    crossings = 2 if job.benchmark.endswith("all_reduce") else 1
    return _SWEEP_PASSES * crossings * last_bytes / 1e9 / expected_busbw(inventory, job)


def job_time_limit_s(inventory: Inventory, job: Request, fleet: Fleet | None = None) -> int:
    nccl = inventory.document.nccl
    if "timeout_s" in nccl.model_fields_set:
        return nccl.timeout_s
    start_up_s = _START_UP_S + _START_UP_S_PER_RANK * inventory.ranks(job.nodes)
    sweep_s = sweep_seconds(inventory, job, largest_bytes(inventory, job, fleet))
    return max(nccl.timeout_s, math.ceil(start_up_s + sweep_s / _SLOWEST_SHARE))


def keeps_no_log(inventory: Inventory, request: Request) -> bool:
    """alltoall logs every pair of ranks, which comes to tens of gigabytes on a large cluster."""
    return request.benchmark == "alltoall" and inventory.ranks(request.nodes) > _MOST_RANKS_IN_ALLTOALL_LOG
