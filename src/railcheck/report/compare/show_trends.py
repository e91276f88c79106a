"""Trends in the terminal, and as a page."""

import math
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from railcheck.report import pages, text
from railcheck.report.compare.trends import Series, Trends
from railcheck.report.console_lines import Lines
from railcheck.report.results import Results

_MOST_LINES = 12
_MOST_ROWS = 20_000


def page(found: Trends, runs: Sequence[tuple[str, Results]]) -> str:
    sliding = [each for each in found.figures if each.is_sliding]
    others: dict[str, list[Series]] = {}
    for each in found.figures[len(sliding) : _MOST_ROWS]:
        others.setdefault(each.title, []).append(each)
    return pages.render(
        "trends.html",
        trends=found,
        runs=runs,
        sliding=sliding,
        others=others,
        outlook=outlook,
        most=_MOST_ROWS,
    )


def outlook(series: Series) -> str:
    if series.margin < 0:
        return "beyond its limit"
    if math.isinf(series.runs_left):
        return ""
    return f"at its limit in about {text.counted(math.ceil(series.runs_left), 'run')}"


def summary(found: Trends, runs: int, page_path: Path, console: Console) -> None:
    lines = Lines(console)

    def show(series: Series) -> None:
        values = " -> ".join(text.quantity(value) or "?" for value in series.values)
        changed = (f"before run {number}, {what}" for number, what in found.changes_on(series.part))
        told = "; ".join(
            filter(None, (f"{series.title} {values} {series.unit}".rstrip(), outlook(series), *changed))
        )
        lines.say(told, lead=f"{series.part}:", indent=2)

    sliding = [each for each in found.figures if each.is_sliding]
    lines.section("Sliding toward the limit", sliding, _MOST_LINES, show)
    lines.section("Error counters that rose", found.counters, _MOST_LINES, show)
    lines.heading("Trends")
    for warning in found.warnings:
        lines.say(warning, lead="Warning:", style="bold yellow")
    lines.say(f"Over {runs} runs, {text.counted(len({each.part for each in sliding}), 'part')} slid.")
    lines.verbatim(str(page_path), lead="Report:")
