"""What the heat map and the pair matrix share. Darker is worse, and a fault also has a mark of its own."""

from collections.abc import Mapping, Sequence

from railcheck.report.charts.drawing import Drawing
from railcheck.report.results import Measured

WIDTH = 820
FAULTS = ("bad", "dead")
_LONGEST_LABEL = 14


def shade(attempt: Measured | None) -> str:
    if attempt is None:
        return "unmeasured"
    if attempt.value is None:
        return "dead"
    if not attempt.ok:
        return "bad"
    if not attempt.limit:
        return "good"
    margin = (attempt.value / attempt.limit - 1) * (-100 if attempt.lower_is_better else 100)
    return "good" if margin >= 5 else "fair" if margin >= 2.5 else "close"


def paint(drawing: Drawing, outlines: Mapping[str, list[str]]) -> None:
    """One path for all cells of a style, which is far smaller than an element each. Marks go on top."""
    for style in sorted(outlines, key=lambda style: style == "mark"):
        drawing.path(style, "".join(outlines[style]))


def short_names(names: Sequence[str]) -> list[str]:
    """Long names lose their domain where that keeps them distinct, then their beginning."""
    if max(map(len, names)) > _LONGEST_LABEL:
        hosts = [name.partition(".")[0] for name in names]
        names = hosts if len(set(hosts)) == len(names) else names
    return [name if len(name) <= _LONGEST_LABEL else "…" + name[1 - _LONGEST_LABEL :] for name in names]
