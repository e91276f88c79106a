"""Node by rail: one cell a port."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from railcheck.judge.subject import Subject
from railcheck.report import text
from railcheck.report.charts.cells import FAULTS, WIDTH, shade, short_names
from railcheck.report.charts.drawing import Drawing, box, cross
from railcheck.report.results import Measured, NodeSummary

_LEFT = 70
_MOST_NODES_WITH_NUMBERS = 32
_MOST_TOOLTIPS = 200


def heat_map(title: str, nodes: Sequence[NodeSummary], values: dict[Subject, Measured]) -> Drawing:
    """Nodes run across, in strips that wrap, so that a cell stays legible at any size of cluster."""
    numbered = len(nodes) <= _MOST_NODES_WITH_NUMBERS
    across = min(len(nodes), 16) if numbered else 64
    width, height = (min(90, (WIDTH - _LEFT) // across), 21) if numbered else (11.5, 11)
    names = short_names([node.name for node in nodes])
    name_length = max(map(len, names)) * 6
    upright = name_length < width
    header = 20 if upright else name_length + 12
    rails = _rail_names(nodes)
    strip = header + len(rails) * height + 6
    drawing = Drawing(title, WIDTH, -(-len(nodes) // across) * strip, _caption(values))
    outlines: defaultdict[str, list[str]] = defaultdict(list)
    faults = []
    for index, (node, name) in enumerate(zip(nodes, names, strict=True)):
        x, top = _LEFT + index % across * width, index // across * strip + header
        if index % across == 0:
            for rail, label in enumerate(rails):
                drawing.label("end", _LEFT - 6, top + (rail + 0.5) * height + 3, label)
        attempts = [values.get(Subject(node.name, hca)) for hca in node.rails]
        weight = " strong" if any(shade(attempt) in FAULTS for attempt in attempts) else ""
        if upright:
            drawing.label(f"middle{weight}", x + width / 2, top - 6, name)
        else:
            drawing.label(f"start{weight}", x + width / 2 + 3, top - 4, name, turn=-90)
        for rail, attempt in enumerate(attempts):
            y, style = top + rail * height, shade(attempt)
            cell = box(x, y, width - 1, height - 1)
            outlines[style].append(cell)
            if style == "bad":
                middle = x + (9 if numbered else width / 2 - 0.5)
                outlines["mark"].append(cross(middle, y + height / 2 - 0.5, 2.5))
            if attempt and style in FAULTS:
                value = text.quantity(attempt.value, attempt.unit) or "no result"
                faults.append((cell, f"{node.name} {node.rails[rail]}: {value}"))
            if numbered and attempt and attempt.value is not None:
                figure = f"{attempt.value:.0f}" if attempt.value >= 100 else f"{attempt.value:.3g}"
                drawing.label(f"middle on-{style}", x + width / 2 + 4 * (style == "bad"), y + 14, figure)
    for style in sorted(outlines, key=lambda style: style == "mark"):
        drawing.path(style, "".join(outlines[style]))
    for cell, tooltip in faults[:_MOST_TOOLTIPS]:
        drawing.path("hover", cell, tooltip)
    return drawing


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
