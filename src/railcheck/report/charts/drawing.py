"""Shapes, and the axes that the plots share. Their looks are in the style sheet."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from railcheck.report.text import number

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Path:
    style: str
    outline: str
    tooltip: str = ""


@dataclass(frozen=True, slots=True)
class Label:
    style: str
    x: float
    y: float
    words: str
    turn: int = 0


@dataclass(slots=True)
class Drawing:
    title: str
    width: float
    height: float
    caption: str = ""
    paths: list[Path] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def path(self, style: str, outline: str, tooltip: str = "") -> None:
        self.paths.append(Path(style, outline, tooltip))

    def label(self, style: str, x: float, y: float, words: str, turn: int = 0) -> None:
        self.labels.append(Label(style, round(x, 1), round(y, 1), words, turn))


def box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:.5g} {y:.5g}h{width:.4g}v{height:.4g}h{-width:.4g}z"


def line(points: Iterable[Point]) -> str:
    return "M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)


def dot(x: float, y: float, radius: float = 3) -> str:
    arc = f"a{radius} {radius} 0 1 0"
    return f"M{x - radius:.1f} {y:.1f}{arc} {2 * radius} 0{arc} {-2 * radius} 0"


def cross(x: float, y: float, radius: float = 3) -> str:
    size = round(2 * radius, 1)
    return f"M{x - radius:.1f} {y - radius:.1f}l{size} {size}m0 {-size}l{-size} {size}"


@dataclass(frozen=True, slots=True)
class Scale:
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return self.start + share * (self.end - self.start)


def round_ticks(low: float, high: float) -> list[float]:
    """About five round values that enclose the range."""
    span = high - low or abs(high) or 1
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5.5)
    first = math.floor(low / step)
    return [index * step for index in range(first, max(first + 1, math.ceil(high / step)) + 1)]


def value_axis(drawing: Drawing, highest: float, unit: str, left: float, right: float) -> Scale:
    """A vertical axis from zero, with grid lines."""
    ticks = round_ticks(0, highest)
    scale = Scale(0, ticks[-1], drawing.height - 36, 22)
    for tick in ticks:
        drawing.path("grid" if tick else "axis", line([(left, scale(tick)), (right, scale(tick))]))
        drawing.label("end", left - 5, scale(tick) + 3, number(tick))
    drawing.label("end", left - 5, 10, unit)
    return scale
