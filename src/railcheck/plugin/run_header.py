"""Put a run's choices into the header of its evidence."""

from argparse import Namespace
from collections.abc import Iterable

from railcheck.measure import earlier
from railcheck.measure.store import Header
from railcheck.plugin.collection import Plan
from railcheck.plugin.settings import Settings

_SELECTING_OPTIONS = {"-k": "keyword", "-m": "markexpr", "--nodes": "nodes", "--partners": "partners"}


def header_for(settings: Settings, option: Namespace, plan: Plan, wanted_ids: Iterable[str]) -> Header:
    words = [
        f"{flag} {value}" for flag, name in _SELECTING_OPTIONS.items() if (value := getattr(option, name))
    ]
    words += [*wanted_ids, *(["--lf"] if getattr(option, "lf", False) else [])]
    words += [f"--ignore {path}" for path in (*(option.ignore or ()), *(option.ignore_glob or ()))]
    if settings.earlier:
        words = [settings.earlier.selection, *(word for word in words if not word.startswith("--nodes"))]
    narrowed = len(plan.selected) < plan.defined or option.ignore or option.ignore_glob
    return Header(
        scope=settings.scope,
        simulated=settings.simulated,
        sim_seed=settings.seed,
        baseline=settings.baseline_path,
        selected=list(plan.selected) if narrowed else None,
        selection=" ".join(filter(None, words)),
        inventory=earlier.describe(settings.inventory),
    )
