"""Node by node: one cell a pair."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, islice

from railcheck.report import text
from railcheck.report.charts.cells import WIDTH, paint, shade, short_names
from railcheck.report.charts.drawing import Drawing, box, cross
from railcheck.report.port_values import score
from railcheck.report.results import Measured

_SMALLEST_MARKED_CELL = 9
_LABEL_HEIGHT = 11
_MOST_TOOLTIPS, _IN_THE_CAPTION = 2100, 4
"""Every pair of 64 nodes; of more, the worst."""


def pair_matrix(title: str, nodes: Sequence[str], attempts: Iterable[Measured]) -> Drawing:
    worst = _worst_rail(attempts)
    names = short_names(nodes)
    margin = max(map(len, names)) * 6 + 10
    size = min(24, round((WIDTH - margin - 100) / len(nodes), 1))
    drawing = Drawing(title, WIDTH, margin + size * len(nodes) + 4)
    gap = 1 if size >= _SMALLEST_MARKED_CELL else 0
    outlines: defaultdict[str, list[str]] = defaultdict(list)
    for row, sender in enumerate(nodes):
        y = margin + row * size
        if row % -(-_LABEL_HEIGHT // size) == 0:
            drawing.label("end", margin - 5, y + size / 2 + 3, names[row])
            drawing.label("start", y + size / 2 + 3, margin - 5, names[row], turn=-90)
        shades = [
            None if other == sender else shade(worst.get((sender, other)) or worst.get((other, sender)))
            for other in nodes
        ]
        # Cells too small to tell apart are drawn as runs, which keeps a large matrix small.
        runs = [(s, 1) for s in shades] if gap else [(s, len(list(run))) for s, run in groupby(shades)]
        x: float = margin
        for style, length in runs:
            if style:
                outlines[style].append(box(x, y, length * size - gap, size - gap))
            if style == "bad" and gap:
                outlines["mark"].append(cross(x + size / 2 - 0.5, y + size / 2 - 0.5, 2.5))
            x += length * size
    paint(drawing, outlines)
    place = {name: margin + at * size for at, name in enumerate(nodes)}
    in_order = sorted(worst.items(), key=lambda pair: (pair[1].ok, score(pair[1])))
    for (sender, receiver), attempt in in_order[:_MOST_TOOLTIPS]:
        cells = (box(place[a], place[b], size, size) for a, b in ((receiver, sender), (sender, receiver)))
        drawing.path("hover", "".join(islice(cells, 1 if (receiver, sender) in worst else 2)), _told(attempt))
    lowest = (_told(attempt) for _, attempt in in_order[:_IN_THE_CAPTION])
    drawing.caption = f"The worst: {'; '.join(lowest)}. Point at a cell for its value."
    return drawing


def _told(attempt: Measured) -> str:
    value = text.quantity(attempt.value, attempt.unit) or "no result"
    limit = f", limit {text.number(attempt.deciding_limit)}" if attempt.deciding_limit else ""
    return f"{attempt.subjects[0]} to {attempt.subjects[1]}: {value}{limit}"


def _worst_rail(attempts: Iterable[Measured]) -> dict[tuple[str, str], Measured]:
    """By sender and receiver: of each rail's best attempt, the worst."""
    rails: defaultdict[tuple[str, str], dict[int | None, Measured]] = defaultdict(dict)
    for attempt in attempts:
        best = rails[attempt.subjects[0].node, attempt.subjects[1].node]
        best[attempt.rail] = max(attempt, best.get(attempt.rail, attempt), key=score)
    return {pair: min(best.values(), key=lambda m: (m.ok, score(m))) for pair, best in rails.items()}
