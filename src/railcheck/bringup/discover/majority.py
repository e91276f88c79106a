"""The value that most nodes have."""

import re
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


def natural(name: str) -> list[str]:
    """A key that sorts mlx5_2 before mlx5_10."""
    return [piece.zfill(20) for piece in re.split(r"([0-9]+)", name)]
