"""A histogram of results against their limit."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from railcheck.report import text
from railcheck.report.charts.drawing import Drawing, Scale, box, cross, line, round_ticks
from railcheck.report.results import Measured

_BINS = 60
_LEFT, _RIGHT, _TOP, _BOTTOM = 16, 384, 30, 104


def spread(title: str, attempts: Sequence[Measured], noun: str) -> Drawing | None:
    measured = [(attempt.value, attempt.ok) for attempt in attempts if attempt.value is not None]
    if not measured:
        return None
    values = [value for value, _ in measured]
    limits = [limit for limit, _ in Counter(m.limit for m in attempts if m.limit is not None).most_common(3)]
    # Each part has its own from a baseline, so the strictest that was missed stands for them.
    missed = sorted(
        (m.missed_limit for m in attempts if m.missed_limit), reverse=not attempts[0].lower_is_better
    )[:1]
    low, high = min(values + limits + missed), max(values + limits + missed)
    ticks = round_ticks(max(0, low - high * 0.01), high * 1.01)
    x = Scale(ticks[0], ticks[-1], _LEFT, _RIGHT)
    failed = sum(not ok for _, ok in measured)
    caption = (
        f"{text.counted(len(values), noun)}: lowest {text.number(min(values))}, "
        f"median {text.number(median(values))}, highest {text.number(max(values))}"
    )
    drawing = Drawing(title, 400, 124, f"{caption}; {failed:,} failed." if failed else f"{caption}.")

    width = (_RIGHT - _LEFT) / _BINS
    bars = Counter((min(_BINS - 1, int((x(value) - _LEFT) / width)), ok) for value, ok in measured)
    tallest = max(bars.values())
    for (index, ok), count in sorted(bars.items(), key=lambda bar: -bar[1]):
        # By the square root, or one bad port among thousands would not show.
        height = max(4, math.sqrt(count / tallest) * (_BOTTOM - _TOP))
        left = _LEFT + index * width
        drawing.path("bar" if ok else "bad", box(left, _BOTTOM - height, width - 1, height), f"{count:,}")
        if not ok:
            drawing.path("flag", cross(left + width / 2 - 0.5, _BOTTOM - height - 6, 2.5))
    drawing.path("axis", line([(_LEFT, _BOTTOM), (_RIGHT, _BOTTOM)]))
    for tick in ticks:
        drawing.path("axis", line([(x(tick), _BOTTOM), (x(tick), _BOTTOM + 4)]))
        drawing.label("middle", x(tick), _BOTTOM + 15, text.number(tick))
    for limit in limits:
        drawing.path("limit", line([(x(limit), 15), (x(limit), _BOTTOM)]))
        drawing.label("middle strong", min(370, max(30, x(limit))), 11, f"limit {text.number(limit)}")
    for limit in missed:
        drawing.path("limit", line([(x(limit), 27), (x(limit), _BOTTOM)]))
        drawing.label(
            "middle strong", min(330, max(70, x(limit))), 24, f"baseline or fleet {text.number(limit)}"
        )
    return drawing
