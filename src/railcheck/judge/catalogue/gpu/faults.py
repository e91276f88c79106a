"""What a load shows to be wrong with the GPU, whatever its rate; and what would explain a low rate."""

from collections.abc import Iterator

from railcheck.judge.benchmark import Task
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.gpu import is_capped
from railcheck.judge.result import Problem
from railcheck.tools.burn import Counters, Identity, Interval, Products, Report, WrongData
from railcheck.tools.nvidia_smi import SLOWDOWNS

_LASTING_SHARE = 0.1
"""Of an interval's samples. The driver's own thermal limit may brush a healthy GPU."""
_AT_POWER_LIMIT_SHARE = 0.9


def _fault(message: str, cause: str, *, suspected: bool = False) -> Problem:
    return Problem(message, cause, fault=True, suspected=suspected)


def wrong_data(report: Report, cause: str) -> Iterator[Problem]:
    wrong, products = report.every(WrongData), report.first(Products)
    if products and products.wrong and not wrong:
        yield _fault(f"{products.wrong} of {products.count} products differ from the first", cause)
    for first in wrong[:1]:
        words = f"{first.words} wrong word{'s' * (first.words > 1)} (bits {first.bits})"
        count = max(len(wrong), products.wrong if products else 0)
        others = f"; {count - 1} more were wrong too" if count > 1 else ""
        yield _fault(f"{first.what} has {words}, first in {first.place}{others}", cause)


def memory_errors(task: Task, report: Report) -> Iterator[Problem]:
    """With ECC on, the data comes out right, and only the counters tell."""
    readings = report.every(Counters)
    for key, what, limit in (
        ("uncorrected_ecc", "uncorrectable ECC errors", 0),
        ("remapped_rows", "remapped rows", 0),
        ("corrected_ecc", "corrected ECC errors", task.platform.limits.gpu_corrected_ecc),
    ):
        counts = [count for reading in readings if (count := getattr(reading, key)) is not None]
        if counts and limit is not None and (rise := counts[-1] - counts[0]) > limit:
            above = f", above the limit of {limit}" if limit else ""
            yield _fault(f"the count of {what} rose by {rise} under load{above}", "hbm-errors")


def overheating(task: Task, report: Report) -> Iterator[Problem]:
    """A healthy GPU sits at its power cap, so that reason for a lower clock is none of these."""
    intervals = report.every(Interval)
    for interval in intervals:
        reasons = [
            reason
            for reason, share in (interval.reasons or {}).items()
            if reason in SLOWDOWNS or (reason == "SW Thermal Slowdown" and share > _LASTING_SHARE)
        ]
        if reasons:
            message = f"it throttles under load: {', '.join(reasons)}, {_state(interval)}"
            yield _fault(message, "gpu-thermal-throttle")
            return
    limit = task.platform.limits.gpu_load_temperature_c
    hottest = max((interval.temperature_c or 0 for interval in intervals), default=0)
    if limit is not None and hottest > limit:
        yield _fault(f"it reaches {hottest} C under load, above the limit of {limit:g} C", "gpu-too-hot")


def power_cap(task: Task, report: Report) -> Iterator[Problem]:
    """The limit in force, which a BMC may set below the one that nvidia-smi shows at rest."""
    gpu = report.first(Identity)
    due = task.node.expect.power_limit_w or (gpu and gpu.default_limit_w)
    lowest = min(filter(None, (interval.limit_w for interval in report.every(Interval))), default=None)
    if due and lowest and is_capped(lowest, due):
        yield _fault(f"its power limit under load is {lowest:g} W, expected {due:g} W", "gpu-power-capped")


def slow_link(task: Task, report: Report) -> Iterator[Problem]:
    """A Grace reaches its GPUs over NVLink-C2C instead."""
    gpu = report.first(Identity)
    for interval in report.timed if gpu and not task.node.is_grace else ():
        for what in ("generation", "width"):
            seen, most = getattr(interval, f"pcie_{what}"), getattr(gpu, f"max_pcie_{what}")
            if seen and most and seen < most:
                yield _fault(f"its PCIe {what} is {seen} while it copies, of {most}", "gpu-pcie-downtrain")


def fading(task: Task, report: Report) -> Iterator[Problem]:
    """One slow interval cannot be retested, and so proves nothing about the GPU."""
    percent = task.platform.limits.gpu_soak_pct
    rates = [interval.rate or 0 for interval in report.timed]
    if slow := [rate for rate in rates if percent and rate < rates[0] * percent / 100]:
        yield _fault(
            f"it fades from {rates[0]:g} to {min(slow):g} TFLOP/s: {len(slow)} of {len(rates)} intervals "
            f"are below {percent:g}% of the first",
            "gpu-slow",
            suspected=len(slow) == 1 or bool(held_clocks(report)),
        )


def held_clocks(report: Report) -> Problem | None:
    """Of a burn. A sound GPU is held back by its power limit alone."""
    for interval in report.timed:
        if "Applications Clocks Setting" in (interval.reasons or {}):
            return _fault(f"a setting holds its clock, {_state(interval)}", "gpu-clocks-locked")
    slowest = min(report.timed, key=lambda interval: interval.rate or 0)
    if not (slowest.power_w and slowest.limit_w) or slowest.power_w < slowest.limit_w * _AT_POWER_LIMIT_SHARE:
        message = f"it stays below its power limit, {_state(slowest)}, as it would with locked clocks"
        return _fault(f"{message}; `nvidia-smi -rgc` frees them", "gpu-slow", suspected=True)
    return None


def slow_path_to_host(task: Task, report: Report) -> Problem | None:
    try:
        if not task.node.is_grace and (hop := task.node.degraded_link_above(task.gpu)):
            return _fault(str(hop), "gpu-pcie-downtrain")
    except NotChecked as refusal:
        if refusal.cause == "pcie-downtrain":  # The link of an HCA too.
            return Problem.of(refusal)
    gpu = report.first(Identity)
    if not (gpu and gpu.on_local_cpus) or if_known(lambda: task.node.is_virtual):
        message = "the host's buffer is not known to lie on the GPU's own NUMA node"
        return _fault(message, "host-copy-slow", suspected=True)
    return None


def _state(interval: Interval) -> str:
    values = ((interval.clock_mhz, "MHz"), (interval.power_w, "W"), (interval.temperature_c, "C"))
    return "at " + ", ".join(f"{'?' if value is None else round(value)} {unit}" for value, unit in values)
