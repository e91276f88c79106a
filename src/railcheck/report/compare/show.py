"""A comparison in the terminal, and as a page."""

from pathlib import Path

from rich.console import Console

from railcheck.judge.subject import Subject
from railcheck.report import pages, text
from railcheck.report.check_groups import CheckGroup
from railcheck.report.compare import Comparison
from railcheck.report.compare.changes import Change
from railcheck.report.compare.shifts import Shift
from railcheck.report.console_lines import Lines

_MOST_LINES = 12


def page(comparison: Comparison, old_name: str, new_name: str) -> str:
    changed: dict[Subject, list[str]] = {}
    for change in comparison.changes:
        for subject in change.subjects:
            changed.setdefault(subject, []).append(change.what)

    def changed_at(shift: Shift) -> str:
        if not isinstance(shift.place, Subject):
            return ""
        around = dict.fromkeys((shift.place, Subject(shift.place.node)))
        return ", ".join(what for subject in around for what in changed.get(subject, ()))

    return pages.render(
        "comparison.html",
        comparison=comparison,
        runs=[("Old", old_name, comparison.old), ("New", new_name, comparison.new)],
        changed_at=changed_at,
        percent=_percent,
    )


def summary(comparison: Comparison, page_path: Path, console: Console) -> None:
    lines = Lines(console)

    def shift(moved: Shift) -> None:
        values = f"{text.number(moved.old)} -> {text.quantity(moved.new, moved.unit)}"
        lines.say(f"{moved.what} {values} ({_percent(moved)})", lead=f"{moved.place}:", indent=2)

    def checks(group: CheckGroup) -> None:
        lines.say(group.message, lead=f"{group.name} {group.where}:", indent=2)

    def mended(group: CheckGroup) -> None:
        lines.say(group.where, lead=group.name, indent=2)

    def change(made: Change) -> None:
        lines.say(f"{made.old} -> {made.new} on {text.places(made.subjects)}", lead=f"{made.what}:", indent=2)

    lines.section("Worse", comparison.worse, _MOST_LINES, shift)
    lines.section("Missing", comparison.missing, _MOST_LINES, lambda gap: lines.say(": ".join(gap), indent=2))
    lines.section("Checks that newly fail", comparison.newly_failing, _MOST_LINES, checks)
    lines.section("Checks that are no longer made", comparison.no_longer_made, _MOST_LINES, checks)
    lines.section("Better", comparison.better, _MOST_LINES, shift)
    lines.section("Checks that newly pass", comparison.newly_passing, _MOST_LINES, mended)
    lines.section("What changed", comparison.changes, 2 * _MOST_LINES, change)
    lines.heading("Outcome")
    for note in comparison.notes:
        lines.say(note)
    for warning in comparison.warnings:
        lines.say(warning, lead="Warning:", style="bold yellow")
    lead, style = ("REGRESSION", "bold red") if comparison.regressed else ("NO REGRESSION", "bold green")
    lines.say(comparison.counts_in_words, lead=lead, style=style)
    lines.verbatim(str(page_path), lead="Report:")


def _percent(shift: Shift) -> str:
    """The sign follows the value, so latency that got worse has a plus."""
    return f"{'+' if shift.new >= shift.old else '-'}{abs(shift.gain_pct):.1f}%"
