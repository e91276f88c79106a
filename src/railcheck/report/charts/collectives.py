"""Bus bandwidth by message size and by node count."""

import math
from collections import defaultdict
from statistics import median

from railcheck.report import text
from railcheck.report.charts.drawing import Drawing, Scale, cross, dot, line, value_axis
from railcheck.report.results import Measured

_WIDTH, _HEIGHT, _LEFT = 400, 205, 40
_LABEL_HEIGHT = 11

Jobs = dict[int, list[Measured]]
"""Attempts by their number of nodes."""


def by_size(title: str, jobs: Jobs) -> Drawing | None:
    curves = {count: curve for count, attempts in sorted(jobs.items()) if (curve := _median_curve(attempts))}
    if not curves:
        return None
    # One node, the smallest group and the largest tell the story; more lines would only overlap.
    counts = list(dict.fromkeys([*list(curves)[:2], max(curves)]))
    largest = jobs[counts[-1]][0]
    levels = _levels(largest)
    caption = f"Medians of the jobs. Ceiling and limit are for {text.counted(counts[-1], 'node')}."
    drawing, right = Drawing(title, _WIDTH, _HEIGHT, caption), _WIDTH - 72
    highest = max([*levels.values(), *(value for count in counts for value in curves[count].values())])
    y = value_axis(drawing, highest, largest.unit, _LEFT, right)
    sizes = sorted({size for count in counts for size in curves[count]})
    x = Scale(math.log2(sizes[0]), math.log2(sizes[-1]), _LEFT + 6, right - 4)
    for size in sizes[:: -math.ceil(len(sizes) / 6)]:
        drawing.label("middle", x(math.log2(size)), _HEIGHT - 22, _bytes(size))
    drawing.label("middle", (_LEFT + right) / 2, _HEIGHT - 6, "message size")
    ends = []
    for style, level in levels.items():
        drawing.path(style, line([(_LEFT, y(level)), (right, y(level))]))
        ends.append((y(level), f"{style} {text.number(level)}"))
    for index, count in enumerate(reversed(counts)):
        points = [(x(math.log2(size)), y(value)) for size, value in curves[count].items()]
        drawing.path(f"series series-{index}", line(points))
        drawing.path("point", dot(*points[-1], 2))
        ends.append((points[-1][1], text.counted(count, "node")))
    _name_lines(drawing, right + 4, ends)
    return drawing


def by_node_count(title: str, jobs: Jobs) -> Drawing | None:
    values = {
        count: found
        for count, attempts in sorted(jobs.items())
        if (found := [m.value for m in attempts if m.value is not None])
    }
    if not values or (len(values) == 1 and any(m.curve for m in jobs[min(values)])):
        return None  # A single point adds nothing to the curve by size.
    caption = "Dot: median. Bar: all jobs. Cross: the lowest that failed."
    drawing, right = Drawing(title, _WIDTH, _HEIGHT, caption), _WIDTH - 46
    attempts = [m for count in values for m in jobs[count]]
    highest = max(max(m.value or 0, m.ceiling or 0, m.limit or 0) for m in attempts)
    y = value_axis(drawing, highest, attempts[0].unit, _LEFT, right)
    step = (right - _LEFT) / len(values)
    ends = {}
    for index, (count, found) in enumerate(values.items()):
        x, first = _LEFT + (index + 0.5) * step, jobs[count][0]
        drawing.label("middle", x, _HEIGHT - 22, f"{count:,}")
        for style, level in _levels(first).items():
            drawing.path(style, line([(x - step / 2, y(level)), (x + step / 2, y(level))]))
            ends[style] = y(level)
        drawing.path("series", line([(x, y(min(found))), (x, y(max(found)))]))
        drawing.path("point", dot(x, y(median(found))), text.quantity(median(found), first.unit))
        drawing.label("start strong", x + 5, y(median(found)) + 11, f"{median(found):.0f}")
        if failed := [m.value for m in jobs[count] if m.value is not None and not m.ok]:
            drawing.path("flag", cross(x, y(min(failed)), 5), text.quantity(min(failed), first.unit))
    drawing.label("middle", (_LEFT + right) / 2, _HEIGHT - 6, "nodes in the job")
    _name_lines(drawing, right + 4, [(level, style) for style, level in ends.items()])
    return drawing


def _levels(job: Measured) -> dict[str, float]:
    return {style: level for style, level in (("ceiling", job.ceiling), ("limit", job.limit)) if level}


def _median_curve(attempts: list[Measured]) -> dict[int, float]:
    values = defaultdict(list)
    for attempt in attempts:
        for size, value in attempt.curve:
            if size > 0:
                values[size].append(value)
    return {size: median(values[size]) for size in sorted(values)}


def _name_lines(drawing: Drawing, x: float, ends: list[tuple[float, str]]) -> None:
    """Names stand at the lines' ends, moved apart where they would overlap."""
    free = 0.0
    for level, name in sorted(ends):
        free = max(level, free)
        drawing.label("start", x, free + 3, name)
        free += _LABEL_HEIGHT


def _bytes(size: int) -> str:
    """A collective rounds its size down to a multiple of the ranks."""
    size = 2 ** round(math.log2(size)) if abs(math.log2(size) - round(math.log2(size))) < 0.01 else size
    power = min(3, (size.bit_length() - 1) // 10)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"
