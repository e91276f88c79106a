"""Read an earlier run as the baseline of this one."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from railcheck.inventory.model import Inventory
from railcheck.judge.baseline import Baseline
from railcheck.judge.benchmarks import COLLECTIVES, TRANSFERS, perftest_options
from railcheck.measure.redaction import is_secret
from railcheck.measure.scope import Scope
from railcheck.report.run_folder import RunError, read_results


def benchmark_settings(inventory: Inventory, scope: Scope) -> dict[str, dict[str, Any]]:
    document = inventory.document
    settings = {}
    for name in TRANSFERS:
        options = asdict(perftest_options(name, document, scope.soak_s))
        settings[name] = {
            key: value for key, value in options.items() if value is not None and value is not False
        }
    env = {name: value for name, value in document.nccl.env.items() if not is_secret(name)}
    job = {"max_bytes": document.nccl.max_bytes, "traffic_class": document.fabric.traffic_class, "env": env}
    job["service_level"] = document.fabric.service_level
    return settings | dict.fromkeys(COLLECTIVES, job)


def baseline_tolerance_pct(inventory: Inventory) -> dict[str, float | None]:
    tolerance = inventory.document.limits.baseline_tolerance_pct
    return dict(tolerance) if tolerance else dict.fromkeys(("rdma", "nccl", "latency"))


def read_baseline(path: Path, inventory: Inventory, scope: Scope, *, simulated: bool) -> Baseline:
    past = read_results(path)
    if past.simulated and not simulated:
        raise RunError(f"--baseline: {path} was simulated, so it says nothing about a real cluster")
    now = benchmark_settings(inventory, scope)
    for benchmark, then in past.settings.items():
        if benchmark != "soak" or scope.soak_s:
            for key in sorted(then.keys() | now[benchmark].keys()):
                if then.get(key) != now[benchmark].get(key):
                    change = f"{key} was {then.get(key)} and is now {now[benchmark].get(key)}"
                    raise RunError(f"--baseline: {path} ran {benchmark} with other settings: {change}")
    good = [
        measured
        for measured in past.measurements
        if measured.ok and measured.purpose != "earlier" and measured.without_rail is None
    ]
    values = [
        (each.benchmark, each.subjects, each.value, each.limit) for each in good if each.value is not None
    ]
    sizes = [
        (each.benchmark, each.subjects, each.curve[-1][0])
        for each in good
        if each.benchmark in COLLECTIVES and each.curve
    ]
    if not any(subject.node in scope.nodes for _, subjects, _, _ in values for subject in subjects):
        raise RunError(f"--baseline: {path} holds no good measurement of the nodes under test")
    return Baseline(path.resolve().name, values, baseline_tolerance_pct(inventory), sizes)
