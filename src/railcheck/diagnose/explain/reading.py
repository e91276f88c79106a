"""What one tool's part of a pasted log shows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MOST_LISTED = 16


@dataclass(frozen=True, slots=True)
class Clue:
    meaning: str
    causes: tuple[str, ...]
    """Most likely first."""
    line: str = ""
    """The log's own words, where one line shows it."""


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


OUTLIVED = frozenset({"control-connection-failed", "scheduler-refused", "openmpi-too-old-for-hca"})
"""A benchmark that finished got past these: a retried connection, a wait in the queue, openib's warnings."""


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
