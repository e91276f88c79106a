"""Put a run's choices into the header of its evidence."""

from argparse import Namespace
from collections.abc import Iterable
from datetime import datetime

from railcheck.measure import terms
from railcheck.measure.history import PastRun
from railcheck.measure.store import Header
from railcheck.plugin.collection import Plan
from railcheck.plugin.ids import SITE, suite_of
from railcheck.plugin.settings import Settings

_SELECTING_OPTIONS = {"-k": "keyword", "-m": "markexpr", "--nodes": "nodes", "--partners": "partners"}


def header_for(
    settings: Settings, option: Namespace, plan: Plan, wanted_ids: Iterable[str], run: PastRun
) -> Header:
    words = [
        f"{flag} {value}" for flag, name in _SELECTING_OPTIONS.items() if (value := getattr(option, name))
    ]
    words += [*wanted_ids, *(["--lf"] if getattr(option, "lf", False) else [])]
    words += [f"--ignore {path}" for path in (*(option.ignore or ()), *(option.ignore_glob or ()))]
    if settings.earlier:
        words = [
            settings.earlier.header.selection,
            *(word for word in words if not word.startswith("--nodes")),
        ]
    # Site checks that the inventory no longer names are no choice to inherit: they count when they are back.
    narrowed = plan.left_out or any(suite_of(function) != SITE for function in plan.uncollected)
    return Header(
        scope=settings.scope,
        simulated=settings.simulated,
        sim_seed=settings.seed,
        baseline=settings.baseline_path,
        selected=list(plan.selected) if narrowed else None,
        selection=" ".join(filter(None, words)),
        inventory=terms.describe(settings.inventory),
        run=run,
        left_out=plan.left_out,
        uncollected=plan.uncollected,
        newer_checks=settings.newer_checks,
        roster=settings.roster,
        history=settings.history,
    )


def this_run(settings: Settings, plan: Plan, name: str, started: datetime) -> PastRun:
    """Its entry in the history, with what has changed in the inventory."""
    earlier = settings.earlier
    if earlier is None:
        return PastRun(name=name, started=started)
    changes = terms.changes(earlier.header.inventory, earlier.declared, settings.inventory)
    changes += [
        terms.Change(f"the site check {function} was dropped", loosens=True)
        for function in plan.uncollected
        if suite_of(function) == SITE and function not in earlier.header.uncollected
    ]
    return PastRun(
        name=name,
        kind="rejudge" if settings.rejudge else "resume",
        started=started,
        changes=[change.text for change in changes],
        loosened=[change.text for change in changes if change.loosens],
    )
