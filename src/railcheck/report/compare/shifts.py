"""A change in speed between two runs, and the list that the comparisons of ports and jobs fill."""

import math
from dataclasses import dataclass, field
from statistics import median

from railcheck.judge.subject import Subject
from railcheck.report.port_values import score
from railcheck.report.results import Measured, Results

Place = Subject | str
"""A port or a node, or words for many."""


@dataclass(frozen=True, slots=True)
class Shift:
    what: str
    place: Place
    old: float
    new: float
    unit: str
    gain_pct: float
    """Positive is better, for latency too."""


@dataclass(slots=True)
class Speeds:
    old: Results
    new: Results
    shifts: list[Shift] = field(default_factory=list)
    """Those beyond the tolerance."""
    medians: list[Shift] = field(default_factory=list)
    """One for each benchmark and scale, however little it moved."""
    missing: list[tuple[str, Place]] = field(default_factory=list)
    raised: dict[str, float] = field(default_factory=dict)
    """By what was compared: the threshold for one port, where noise put it above the tolerance."""
    notes: list[str] = field(default_factory=list)
    _samples: dict[str, Measured] = field(default_factory=dict)

    def left_out(self) -> set[str]:
        return {node.name for node in self.old.nodes + self.new.nodes if not node.tested}

    def sample(self, benchmark: str) -> Measured:
        """One of its attempts, for its title, unit and direction."""
        if not self._samples:
            self._samples = {
                each.benchmark: each for each in (*self.old.measurements, *self.new.measurements)
            }
        return self._samples[benchmark]

    def tolerance(self, benchmark: str) -> float:
        return self.tolerance_of(self.sample(benchmark).tolerance or "")

    def tolerance_of(self, key: str) -> float:
        tolerance = self.new.baseline_tolerance_pct.get(key)
        return math.inf if tolerance is None else tolerance

    def shift(self, benchmark: str, place: Place, old: float, new: float) -> Shift:
        sample = self.sample(benchmark)
        gain = (new - old) / old * 100 if old else 100.0 * (new > 0)
        return Shift(sample.title, place, old, new, sample.unit, -gain if sample.lower_is_better else gain)

    def add_median(self, benchmark: str, place: str, old: list[float], new: list[float]) -> None:
        moved = self.shift(benchmark, place, median(old), median(new))
        self.medians.append(moved)
        if abs(moved.gain_pct) > self.tolerance(benchmark):
            self.shifts.append(moved)


def best_first(attempts: list[Measured]) -> list[float]:
    return [m.value for m in sorted(attempts, key=score, reverse=True) if m.value is not None]


def typical(attempts: list[Measured]) -> float:
    """The best of a few. The best of many is luck, and would make all pairs look faster than a ring."""
    values = best_first(attempts)
    return values[len(values) // 4]
