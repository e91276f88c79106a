"""Every benchmark that a run knows: one module for each shipped tool, and a site's own."""

import re

from railcheck.judge.applicability import TRAITS
from railcheck.judge.benchmark import Benchmark, OnNode
from railcheck.judge.catalogue import dcgm, gpu, mpi, nccl, perftest

_SHIPPED = (dcgm.DIAGNOSTIC, *gpu.BENCHMARKS, *perftest.BENCHMARKS, *nccl.BENCHMARKS, *mpi.BENCHMARKS)

SERIES = {benchmark.key: benchmark for benchmark in _SHIPPED}
"""By what a marker calls them, in the order of running."""
BENCHMARKS = {benchmark.name: benchmark for benchmark in _SHIPPED} | {nccl.ALL_REDUCE.name: nccl.ALL_REDUCE}
"""By the name in a request."""


def is_shipped(name: str) -> bool:
    return BENCHMARKS[name] in (*_SHIPPED, nccl.ALL_REDUCE)


def register(benchmark: Benchmark) -> None:
    """Raises ValueError for one that cannot be run or stored."""
    if SERIES.get(benchmark.key) is benchmark:
        return
    if benchmark.key in SERIES or benchmark.name in BENCHMARKS:
        raise ValueError(f"another benchmark is called {benchmark.name!r}")
    if not re.fullmatch(r"[A-Za-z]\w{0,60}", benchmark.name, re.ASCII):
        raise ValueError(f"{benchmark.name!r} cannot name a benchmark; use letters, digits and underscores")
    if not isinstance(benchmark.shape, OnNode):
        raise ValueError(f"the shape of {benchmark.name!r} must be OnNode(...)")
    if unknown := set(benchmark.only) - TRAITS.keys():
        raise ValueError(f"there is no trait {unknown.pop()!r}, only {', '.join(TRAITS)}")
    SERIES[benchmark.key] = BENCHMARKS[benchmark.name] = benchmark
