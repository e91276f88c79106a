"""Compare two runs. No I/O."""

from dataclasses import dataclass

from railcheck.judge.subject import Subject
from railcheck.report import qualifiers, text
from railcheck.report.baseline import unlike_settings
from railcheck.report.check_groups import CheckGroup, fold_checks, fold_unmade
from railcheck.report.compare.changes import Change, changes
from railcheck.report.compare.checks import changed_checks
from railcheck.report.compare.jobs import compare_jobs
from railcheck.report.compare.ports import compare_ports
from railcheck.report.compare.shifts import Place, Shift, Speeds
from railcheck.report.results import Results


class UnlikeRuns(Exception):
    """A benchmark ran with different settings. The message names them."""


@dataclass(frozen=True, slots=True)
class Comparison:
    old: Results
    new: Results
    worse: list[Shift]
    better: list[Shift]
    medians: list[Shift]
    missing: list[tuple[str, str]]
    """A benchmark, and where it no longer has a result."""
    newly_failing: list[CheckGroup]
    newly_passing: list[CheckGroup]
    no_longer_made: list[CheckGroup]
    changes: list[Change]
    warnings: list[str]
    notes: list[str]

    @property
    def regressed(self) -> bool:
        return bool(self.worse or self.missing or self.newly_failing or self.no_longer_made)

    @property
    def counts_in_words(self) -> str:
        failing, passing, unmade = (
            sum(len(group.checks) for group in groups)
            for groups in (self.newly_failing, self.newly_passing, self.no_longer_made)
        )
        return (
            f"Results: {len(self.worse):,} worse, {len(self.better):,} better, "
            f"{text.counted(len(self.missing), 'benchmark')} with gaps. "
            f"Checks: {failing:,} newly failing, {passing:,} newly passing, {unmade:,} no longer made."
        )


def compare(old: Results, new: Results) -> Comparison:
    _refuse_unlike(old, new)
    speeds = Speeds(old, new)
    compare_ports(speeds)
    compare_jobs(speeds)
    # What moved the whole fleet goes before single ports.
    shifts = sorted(speeds.shifts, key=lambda s: (isinstance(s.place, Subject), -abs(s.gain_pct)))
    failing, passing, unmade = changed_checks(old, new)
    return Comparison(
        old,
        new,
        worse=[shift for shift in shifts if shift.gain_pct < 0],
        better=[shift for shift in shifts if shift.gain_pct > 0],
        medians=speeds.medians,
        missing=_folded(speeds.missing),
        newly_failing=fold_checks(failing),
        newly_passing=fold_checks(passing),
        no_longer_made=fold_unmade(unmade),
        changes=changes(old, new),
        warnings=_warnings(old, new),
        notes=[_tolerances(new, speeds.raised), *speeds.notes],
    )


def _refuse_unlike(old: Results, new: Results) -> None:
    ran_before, ran_now = ({m.benchmark for m in run.measurements} for run in (old, new))
    differences = []
    for benchmark in sorted(ran_before & ran_now):
        was, now = old.settings.get(benchmark, {}), new.settings.get(benchmark, {})
        differences += [
            f"{benchmark}: {key} was {was.get(key, 'unset')} and is {now.get(key, 'unset')}"
            for key in unlike_settings(was, now)
        ]
    if differences:
        raise UnlikeRuns(f"results under unlike benchmark settings do not compare ({'; '.join(differences)})")


def _folded(missing: list[tuple[str, Place]]) -> list[tuple[str, str]]:
    places: dict[str, list[Place]] = {}
    for what, place in missing:
        places.setdefault(what, []).append(place)
    folded = []
    for what, found in places.items():
        subjects = text.places((place for place in found if isinstance(place, Subject)), 400)
        scales = [place for place in found if isinstance(place, str)]
        folded.append((what, "; ".join(filter(None, [subjects, *scales]))))
    return folded


def _warnings(old: Results, new: Results) -> list[str]:
    warnings = []
    if old.simulated != new.simulated:
        warnings.append("One run is simulated and the other is not, so the differences say nothing.")
    if old.cluster != new.cluster:
        warnings.append(f"The runs are of different clusters, {old.cluster} and {new.cluster}.")
    for age, run in (("old", old), ("new", new)):
        for mark, meaning in qualifiers.marks(run).items():
            scope = " Only what it covers is compared." if mark == "PARTIAL" else ""
            warnings.append(f"The {age} run is {mark}. {meaning}{scope}")
    return warnings


def _tolerances(new: Results, raised: dict[str, float]) -> str:
    tolerances = new.baseline_tolerance_pct
    words = [f"{family} {'off' if pct is None else f'{pct:g}%'}" for family, pct in tolerances.items()]
    sentence = f"Tolerances, from the new run: {', '.join(words) or 'none'}."
    thresholds = ", ".join(f"{what} {pct:.1f}%" for what, pct in raised.items())
    return f"{sentence} For a single port, raised to clear the noise: {thresholds}." if raised else sentence
