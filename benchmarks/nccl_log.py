"""Thin and read a synthetic NCCL log of 8,192 ranks, each torn at every 4,096 bytes."""

import tempfile
import time

from support import torn_log
from support.rehearsal import unmeasured, write_inventory

from railcheck.inventory.load import load
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.records import Request
from railcheck.tools import nccl_log


def measure(nodes=1024):
    with tempfile.TemporaryDirectory() as folder:
        inventory = load(write_inventory(folder, nodes, 8))
    rows = []
    for benchmark in ("all_reduce", "alltoall"):
        job = BENCHMARKS[benchmark].command(unmeasured(inventory, Request(benchmark, tuple(inventory.nodes))))
        stream = list(torn_log.pieces(job))
        started = time.process_time()
        text = torn_log.thinned(job, stream)
        seconds = time.process_time() - started
        hosts = nccl_log.parse(text).hosts
        result = f"{sum(map(len, stream)):,} bytes thinned to {len(text):,} in {seconds:.1f} s of CPU"
        if hosts:
            misread = sum(hosts[torn_log.host_name(n)] != torn_log.HEALTHY for n in range(nodes))
            result += f"; {misread} hosts misread"
        work = f"A synthetic, torn log of {benchmark} on {nodes * 8:,} ranks"
        rows.append((work, result))
    return rows
