"""One cell for each port, GPU or node."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from railcheck.judge.subject import Subject
from railcheck.report import text
from railcheck.report.charts.cells import FAULTS, WIDTH, paint, shade, short_names
from railcheck.report.charts.drawing import Drawing, box, cross
from railcheck.report.results import Measured, NodeSummary

_LEFT = 70
_NARROW_WIDTH, _NARROW_ACROSS = 350, 6
_MOST_NODES_WITH_NUMBERS = 32
_MOST_TOOLTIPS_IN_A_STRIP = 32


@dataclass(frozen=True, slots=True)
class HeatMap:
    title: str
    strips: list[Drawing]
    """Nodes run across and wrap, so that cells stay legible at any size and a page can break between."""
    caption: str
    narrow_strips: list[Drawing]
    """For a phone. Of a large cluster, only the nodes that show a fault."""


@dataclass(frozen=True, slots=True)
class _Grid:
    rows: list[str]
    parts_of: Callable[[NodeSummary], list[Subject]]
    width: float
    height: float
    numbered: bool
    whole_width: float = WIDTH


def heat_map(title: str, nodes: Sequence[NodeSummary], values: dict[Subject, Measured]) -> HeatMap:
    numbered = len(nodes) <= _MOST_NODES_WITH_NUMBERS
    across = min(len(nodes), 16 if numbered else 64)
    width, height = (min(93, (WIDTH - _LEFT) // across), 21) if numbered else (11.5, 11)
    grid = _Grid(*_rows(nodes, values), width, height, numbered)
    named = list(zip(nodes, short_names([node.name for node in nodes]), strict=True))
    strips = [_strip(title, named[at : at + across], values, grid) for at in range(0, len(nodes), across)]
    faulty = {part.node for part, attempt in values.items() if shade(attempt) in FAULTS}
    few = [each for each in named if numbered or each[0].name in faulty][:_MOST_NODES_WITH_NUMBERS]
    narrow = replace(
        grid,
        width=(_NARROW_WIDTH - _LEFT) / _NARROW_ACROSS,
        height=21,
        numbered=True,
        whole_width=_NARROW_WIDTH,
    )
    for_phone = [
        _strip(title, few[at : at + _NARROW_ACROSS], values, narrow)
        for at in range(0, len(few), _NARROW_ACROSS)
    ]
    return HeatMap(title, strips, _caption(values), for_phone)


def _strip(
    title: str, nodes: list[tuple[NodeSummary, str]], values: dict[Subject, Measured], grid: _Grid
) -> Drawing:
    name_length = max(len(name) for _, name in nodes) * 6
    upright = name_length < grid.width
    top = 20 if upright else name_length + 12
    drawing = Drawing(title, grid.whole_width, top + len(grid.rows) * grid.height + 4)
    for row, label in enumerate(grid.rows):
        drawing.label("end", _LEFT - 6, top + (row + 0.5) * grid.height + 3, label)
    outlines: defaultdict[str, list[str]] = defaultdict(list)
    faults, columns = [], []
    for column, (node, name) in enumerate(nodes):
        x = _LEFT + column * grid.width
        middle = x + grid.width / 2
        parts = grid.parts_of(node)
        attempts = list(map(values.get, parts))
        weight = " strong" if any(shade(attempt) in FAULTS for attempt in attempts) else ""
        if upright:
            drawing.label(f"middle{weight}", middle, top - 6, name)
        else:
            drawing.label(f"start{weight}", middle + 3, top - 4, name, turn=-90)
        if not grid.numbered and any(attempts):
            told = (
                f"{label} {_value(each)}" for label, each in zip(grid.rows, attempts, strict=False) if each
            )
            columns.append(
                (box(x, top, grid.width, len(parts) * grid.height), f"{node.name}: {', '.join(told)}")
            )
        for row, attempt in enumerate(attempts):
            y, style = top + row * grid.height, shade(attempt)
            cell = box(x, y, grid.width - 1, grid.height - 1)
            outlines[style].append(cell)
            if style == "bad":
                left = x + 9 if grid.numbered else middle - 0.5
                outlines["mark"].append(cross(left, y + grid.height / 2 - 0.5, 2.5))
            if attempt and style in FAULTS:
                faults.append(
                    (cell, f"{parts[row]}: {text.quantity(attempt.value, attempt.unit) or 'no result'}")
                )
            if grid.numbered and attempt and attempt.value is not None:
                figure = f"{attempt.value:.0f}" if attempt.value >= 100 else f"{attempt.value:.3g}"
                drawing.label(f"middle on-{style}", middle + 4 * (style == "bad"), y + 14, figure)
    paint(drawing, outlines)
    for cell, tooltip in (*columns, *faults[:_MOST_TOOLTIPS_IN_A_STRIP]):
        drawing.path("hover", cell, tooltip)
    return drawing


def _value(attempt: Measured) -> str:
    return text.quantity(attempt.value) or "no result"


def _rows(
    nodes: Sequence[NodeSummary], values: Collection[Subject]
) -> tuple[list[str], Callable[[NodeSummary], list[Subject]]]:
    """Their labels, and a node's part in each."""
    rails = {Subject(node.name, hca) for node in nodes for hca in node.rails}
    if others := sorted({part.hca for part in values if part.hca and part not in rails}):
        return others, lambda node: [Subject(node.name, hca) for hca in others]
    if any(part.hca for part in values):
        return _rail_names(nodes), lambda node: [Subject(node.name, hca) for hca in node.rails]
    gpus = sorted({part.gpu for part in values}, key=lambda gpu: gpu or 0)
    labels = ["node" if gpu is None else f"GPU {gpu}" for gpu in gpus]
    return labels, lambda node: [Subject(node.name, gpu=gpu) for gpu in gpus]


def _rail_names(nodes: Sequence[NodeSummary]) -> list[str]:
    """The name that most nodes give each rail."""
    names = []
    for rail in range(max(len(node.rails) for node in nodes)):
        used = Counter(node.rails[rail] for node in nodes if rail < len(node.rails))
        names.append(text.clip(used.most_common(1)[0][0], 11))
    return names


def _caption(values: dict[Subject, Measured]) -> str:
    sentences = []
    for style, words in (("bad", "Failed"), ("dead", "No result")):
        if ports := [port for port, attempt in values.items() if shade(attempt) == style]:
            sentences.append(f"{words}: {text.places(ports, 300)}.")
    return " ".join(sentences)
