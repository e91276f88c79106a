"""Each part's figures and error counters over many runs. No I/O."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import correlation, linear_regression

from railcheck.judge.subject import Subject
from railcheck.report.baseline import unlike_settings
from railcheck.report.compare.changes import changes
from railcheck.report.port_values import part_values
from railcheck.report.results import Measured, Results

_FEWEST_RUNS = 3
_LEAST_SLIDE = 0.04
"""Of the value. Healthy parts scatter by a hundredth or two."""
_STEADINESS = 0.85
"""The least correlation with time."""

Counters = Mapping[tuple[Subject, str], int]
"""By part and counter."""


@dataclass(slots=True)
class Series:
    part: Subject
    title: str
    unit: str
    values: list[float | None]
    """One for each run."""
    limit: float | None = None
    runs_left: float = math.inf
    """Until it meets its limit, if it slides on as it has."""
    is_sliding: bool = False
    margin: float = math.inf
    """By how much its last value is inside the limit, as a share of that. Negative beyond it."""


@dataclass(slots=True)
class Trends:
    figures: list[Series] = field(default_factory=list)
    """The sliding ones first, and then by how near the limit they end."""
    counters: list[Series] = field(default_factory=list)
    """Only those that rose."""
    changes: defaultdict[Subject, list[tuple[int, str]]] = field(default_factory=lambda: defaultdict(list))
    """Each with the number of the first run that shows it, from 1."""
    warnings: list[str] = field(default_factory=list)

    def changes_on(self, part: Subject) -> list[tuple[int, str]]:
        return sorted(each for place in {part, Subject(part.node)} for each in self.changes.get(place, ()))


def trends(runs: Sequence[Results], counters: Sequence[Counters]) -> Trends:
    """Oldest first."""
    found = Trends()
    for number, (old, new) in enumerate(pairwise(runs), 2):
        for change in changes(old, new):
            for subject in change.subjects:
                found.changes[subject].append((number, f"{change.what}: {change.old} to {change.new}"))
    if len({(run.cluster, run.simulated) for run in runs}) > 1:
        found.warnings.append("The runs are not all of one cluster, or only some are simulated.")
    for (_, part), attempts in _attempts(runs, found.warnings).items():
        replaced = [number - 1 for number, what in found.changes_on(part) if " replaced" in what]
        found.figures.append(_figures(part, attempts, since=max(replaced, default=0)))
    found.figures.sort(key=lambda each: (not each.is_sliding, each.runs_left, each.margin))
    for part, name in dict.fromkeys(key for of_run in counters for key in of_run):
        values: list[float | None] = [of_run.get((part, name)) for of_run in counters]
        known = [value for value in values if value is not None]
        if any(later > earlier for earlier, later in pairwise(known)):
            found.counters.append(Series(part, name, "", values))
    found.counters.sort(key=lambda each: -max(filter(None, each.values)))
    return found


def _attempts(
    runs: Sequence[Results], warnings: list[str]
) -> dict[tuple[str, Subject], list[Measured | None]]:
    """Only those under the latest settings of their benchmark."""
    latest = {name: settings for run in runs for name, settings in run.settings.items()}
    series: defaultdict[tuple[str, Subject], list[Measured | None]] = defaultdict(lambda: [None] * len(runs))
    for place, run in enumerate(runs):
        alone = (each for each in run.measurements if each.suite == "nccl" and each.purpose != "earlier")
        of_nodes = {each.subjects[0]: each for each in alone if len(each.subjects) == 1}
        for benchmark, parts in (part_values(run) | ({"all_reduce": of_nodes} if of_nodes else {})).items():
            if unlike_settings(run.settings.get(benchmark, {}), latest.get(benchmark, {})):
                warnings.append(
                    f"Run {place + 1} ran {benchmark} with other settings, and is left out of it."
                )
                continue
            for part, attempt in parts.items():
                if attempt.tolerance and attempt.value is not None:
                    series[benchmark, part][place] = attempt
    return series


def _figures(part: Subject, attempts: list[Measured | None], *, since: int) -> Series:
    """A part that was replaced starts anew."""
    last = next(filter(None, reversed(attempts)))
    values = [each.value if each and each.method == last.method else None for each in attempts]
    series = Series(part, last.title, last.unit, values, last.limit)
    worse = 1 if last.lower_is_better else -1
    if last.limit and last.value is not None:
        series.margin = worse * (1 - last.value / last.limit)
    own = {place: value for place, value in enumerate(values) if value is not None and place >= since}
    places, figures = list(own), list(own.values())
    if len(own) < _FEWEST_RUNS or len(set(figures)) == 1:
        return series
    slope = linear_regression(places, figures).slope
    has_slid = worse * (figures[-1] - figures[0]) >= _LEAST_SLIDE * figures[0]
    series.is_sliding = has_slid and worse * correlation(places, figures) >= _STEADINESS
    if series.is_sliding and last.limit:
        series.runs_left = max(0, (last.limit - figures[-1]) / slope)
    return series
