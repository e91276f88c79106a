"""The value that most nodes have."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def usual(values: Iterable[T | None]) -> T | None:
    """Unknown values have no vote. A tie goes to the first."""
    counts = Counter(value for value in values if value is not None)
    return max(counts, key=counts.__getitem__, default=None)


def usual_number(values: Iterable[float | None]) -> float | None:
    """A tie goes to the higher, since faults lower rates and counts."""
    counts = Counter(value for value in values if value is not None)
    return max(counts, key=lambda value: (counts[value], value), default=None)


def by_half(votes: Iterable[object]) -> bool:
    cast = list(map(bool, votes))
    return any(cast) and 2 * sum(cast) >= len(cast)
