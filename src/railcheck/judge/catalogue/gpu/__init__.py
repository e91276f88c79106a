"""railcheck's own loads on each GPU, in the order of running: memory is tested hot, after the burn."""

import math
from dataclasses import replace

from railcheck.burn.script import script
from railcheck.judge.benchmark import Benchmark, OnNode, Task
from railcheck.judge.catalogue.gpu import models, reading
from railcheck.judge.catalogue.gpu.reading import INTERVAL_S, INTERVALS, WARM_UP_S
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import where_tools_work
from railcheck.remote.protocol import Command
from railcheck.tools import burn

_SPARE_S = 90
"""Without persistence mode, the driver may first have to wake every GPU."""
_DEADLINE_TO_KILL_S = 15
_SHORT_LOAD_S = 3
_SHORTEST_SOAK_INTERVAL_S, _MOST_SOAK_INTERVALS = 10, 120


def _command(task: Task, load: burn.Load, seconds: float = 0, *options: str) -> Command:
    deadline_s = math.ceil(seconds) + _SPARE_S
    argv = burn.argv(load, task.request.gpu or 0, deadline_s, options)
    return Command(argv, deadline_s + _DEADLINE_TO_KILL_S, stdin=script(), place="python")


def _host_copy(task: Task, load: burn.Load) -> Command:
    """GPUs below one root port take turns, and so do all where the PCIe tree is not known."""
    root_port = if_known(lambda: None if task.node.is_virtual else task.gpu.pcie.path[0])
    return replace(_command(task, load), queue=root_port or "host")


def _burn(task: Task, interval_s: int, intervals: int) -> Command:
    settings = task.inventory.document.gpu
    times = f"--warm-up={WARM_UP_S}", f"--interval={interval_s}", f"--intervals={intervals}"
    engine = (
        [f"--library={folder}" for folder in settings.library_path] if settings.cublas else ["--no-cublas"]
    )
    return _command(task, "burn", WARM_UP_S + interval_s * intervals, *times, *engine)


def _soak(task: Task) -> Command:
    soak_s = task.soak_s or 0
    interval_s = max(_SHORTEST_SOAK_INTERVAL_S, math.ceil(soak_s / _MOST_SOAK_INTERVALS))
    return _burn(task, interval_s, math.ceil(soak_s / interval_s))


def _require_idle_gpus(node: Node) -> None:
    """Even under --load-busy-nodes: the load would take another program's memory, and be slowed by it."""
    with where_tools_work(asked=node.inventory.document.gpu.required):
        if processes := node.gpu_processes:
            raise NotChecked(f"the GPUs were not loaded, as {processes[0]} uses them", cause="node-busy")


BURN = Benchmark(
    "gpu_burn",
    "sustained BF16 rate",
    "TFLOP/s",
    OnNode(per="gpu", full_power=True),
    command=lambda task: _burn(task, INTERVAL_S, INTERVALS),
    read=reading.read_burn,
    limit=models.bf16_floor,
    cause="gpu-slow",
    only=("gpus",),
    tolerance="gpu",
    require=_require_idle_gpus,
    depends_on=("driver",),
    seconds=lambda _: _SHORT_LOAD_S + WARM_UP_S + INTERVALS * INTERVAL_S,
    reads_failures=True,
    hindered_by=(),
)
_SHORT_LOAD = replace(BURN, shape=OnNode(per="gpu"), seconds=lambda _: _SHORT_LOAD_S)
PATTERNS = replace(
    _SHORT_LOAD,
    name="memory_patterns",
    title="share of free memory tested with patterns",
    unit="%",
    command=lambda task: _command(task, "patterns"),
    read=reading.read_patterns,
    limit=lambda _: None,
    cause="hbm-errors",
    tolerance=None,
    in_fleet=False,
)
HBM = replace(
    _SHORT_LOAD,
    name="hbm",
    title="HBM bandwidth",
    unit="GB/s",
    command=lambda task: _command(task, "hbm"),
    read=reading.read_hbm,
    limit=models.hbm_floor,
    cause="hbm-slow",
)
HOST_TO_GPU = replace(
    _SHORT_LOAD,
    name="host_to_gpu",
    title="host to GPU bandwidth",
    unit="GB/s",
    command=lambda task: _host_copy(task, "host-to-gpu"),
    read=reading.read_host_copy,
    limit=models.host_copy_floor,
    cause="host-copy-slow",
)
GPU_TO_HOST = replace(
    HOST_TO_GPU,
    name="gpu_to_host",
    title="GPU to host bandwidth",
    command=lambda task: _host_copy(task, "gpu-to-host"),
)
SOAK = replace(
    BURN,
    name="gpu_soak",
    title="BF16 rate in the soak's worst interval",
    shape=OnNode(per="gpu", full_power=True, retest=False),
    command=_soak,
    read=reading.read_soak,
    in_fleet=False,
    is_off=lambda _, soak_s: None if soak_s else "--soak was not given",
    intervals=lambda _: 1,  # One process runs them all, so that the GPU never cools.
    seconds=lambda task: _SHORT_LOAD_S + WARM_UP_S + (task.soak_s or 0),
)
BENCHMARKS = (BURN, PATTERNS, HBM, HOST_TO_GPU, GPU_TO_HOST, SOAK)
