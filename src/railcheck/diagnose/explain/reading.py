"""What one tool's part of a pasted log shows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MOST_LISTED = 16


@dataclass(frozen=True, slots=True)
class Clue:
    meaning: str
    causes: tuple[str, ...] = ()
    """Most likely first."""
    line: str = ""
    """The log's own words, where one line shows it."""
    number: int = 0
    """That line's, from 1."""


@dataclass(frozen=True, slots=True)
class Figure:
    """A measured speed, and all that decides its limit."""

    benchmark: str | None
    """Its name in a run. None when the log does not say, or a run has no such benchmark."""
    value: float
    size_bytes: int
    ranks_per_host: Mapping[str, int] = field(default_factory=dict)
    ring_forced: bool = False
    hca: str | None = None
    both_ways: bool = False
    """The value is the sum of the two directions."""


@dataclass(frozen=True, slots=True)
class Reading:
    tool: str
    problem: str | None
    """Why this is not one whole, usable result. None when it is."""
    statements: tuple[str, ...] = ()
    figures: Mapping[str, int | float | str | None] = field(default_factory=dict)
    clues: tuple[Clue, ...] = ()
    ruled_out: frozenset[str] = frozenset()
    """Causes whose messages are harmless in this log."""
    finished_at: int = 0
    """The line on which the benchmark finished, and so had got past all errors. 0 if it did not."""
    stall: Clue | None = None
    """What it means that the output stops where it does, if no error says why."""
    speed: Figure | None = None


def last_line_with(pattern: str, text: str) -> int:
    """Its number, or 0."""
    starts = [found.start() for found in re.finditer(pattern, text, re.MULTILINE)]
    return text.count("\n", 0, starts[-1]) + 1 if starts else 0


def size_text(size_bytes: int) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.4g} {unit}"
    return f"{size_bytes} B"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Iterable[str]) -> str:
    names = list(items)
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more
