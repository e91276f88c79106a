"""Read an earlier run as the baseline of this one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from railcheck.inventory.model import Inventory
from railcheck.inventory.schema import Tolerance
from railcheck.judge.baseline import Baseline
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.measure.scope import Scope
from railcheck.report.run_folder import RunError, read_results


def unlike_settings(was: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The keys that differ. One that an earlier release did not have counts as unset."""
    return [key for key in sorted({*was, *now}) if was.get(key) != now.get(key)]


def benchmark_settings(inventory: Inventory, scope: Scope) -> dict[str, dict[str, Any]]:
    """Of those that give a speed."""
    timed = (each for each in BENCHMARKS.values() if each.tolerance)
    return {each.name: dict(each.settings(inventory.document, scope.soak_s)) for each in timed}


def baseline_tolerance_pct(inventory: Inventory) -> dict[str, float | None]:
    tolerance = inventory.document.limits.baseline_tolerance_pct
    return dict(tolerance) if tolerance else dict.fromkeys(Tolerance.model_fields)


def read_baseline(path: Path, inventory: Inventory, scope: Scope, *, simulated: bool) -> Baseline:
    past = read_results(path)
    if past.simulated and not simulated:
        raise RunError(f"--baseline: {path} was simulated, so it says nothing about a real cluster")
    now = benchmark_settings(inventory, scope)
    for benchmark, then in past.settings.items():
        if benchmark in now and (scope.soak_s or not BENCHMARKS[benchmark].intervals):
            for key in unlike_settings(then, now[benchmark]):
                change = f"{key} was {then.get(key)} and is now {now[benchmark].get(key)}"
                raise RunError(f"--baseline: {path} ran {benchmark} with other settings: {change}")
    good = [
        measured
        for measured in past.measurements
        if measured.ok and measured.purpose != "earlier" and measured.without_rail is None
    ]
    values = [
        (each.benchmark, each.subjects, each.value, each.limit, each.method)
        for each in good
        if each.value is not None
    ]
    sizes = [
        (each.benchmark, each.subjects, each.curve[-1][0])
        for each in good
        if each.benchmark in BENCHMARKS and each.curve
    ]
    is_of_these = any(subject.node in scope.nodes for _, subjects, *_ in values for subject in subjects)
    if not (is_of_these or past.switch_links):
        raise RunError(f"--baseline: {path} holds no good measurement of the nodes under test")
    return Baseline(path.resolve().name, values, baseline_tolerance_pct(inventory), sizes, past.switch_links)
