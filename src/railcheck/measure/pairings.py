"""Who partners whom, in rounds in which no node appears twice."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")

Pair = tuple[str, str]


def across_leaves(nodes: Sequence[str], leaf_of: Callable[[str], Hashable]) -> list[str]:
    """Order nodes so that neighbours are on different leaves, as far as the leaves' sizes allow."""
    leaves: defaultdict[Hashable, list[str]] = defaultdict(list)
    for node in nodes:
        leaves[leaf_of(node)].append(node)
    if len(leaves) < 2:
        return list(nodes)
    grouped = [node for leaf in sorted(leaves.values(), key=len, reverse=True) for node in leaf]
    half = (len(grouped) + 1) // 2
    order = grouped.copy()
    order[::2], order[1::2] = grouped[:half], grouped[half:]
    return order


def ring(nodes: Sequence[str]) -> list[list[Pair]]:
    """Each node sends to the next. An odd count needs a third round for the pair that closes the ring."""
    if len(nodes) < 2:
        return []
    pairs = list(zip(nodes, [*nodes[1:], nodes[0]], strict=True))
    if len(nodes) % 2:
        return [pairs[:-1:2], pairs[1:-1:2], pairs[-1:]]
    return [pairs[::2], pairs[1::2]]


def tournament(nodes: Sequence[str]) -> list[list[Pair]]:
    """Every pair once, by the circle method, turned so that each node sends in about half of its pairs."""
    count = len(nodes)
    if count <= 2:
        return ring(nodes)
    circle = count - 1 + count % 2
    rounds = []
    for turn in range(circle):
        seats = [((turn + step) % circle, (turn - step) % circle) for step in range(1, circle // 2 + 1)]
        if circle < count:
            seats.append((turn, circle))
        turned = [(a, b) if (b - a) % count <= (a - b) % count else (b, a) for a, b in seats]
        rounds.append([(nodes[a], nodes[b]) for a, b in turned])
    return rounds


def groups_of(size: int, nodes: Sequence[str]) -> list[Sequence[str]]:
    """Disjoint groups. What is left over forms a smaller one, unless it is a single node."""
    groups = [nodes[start : start + size] for start in range(0, len(nodes), size)]
    return [group for group in groups if len(group) > 1]


def reseat(seats: Sequence[str], nodes: Sequence[str]) -> list[str]:
    """Everyone keeps their seat. Newcomers take those of nodes that have left, and then new ones."""
    seated, present = set(seats), set(nodes)
    newcomers = iter([node for node in nodes if node not in seated])
    return [*[seat if seat in present else next(newcomers, seat) for seat in seats], *newcomers]


def in_rounds(jobs: Iterable[T], nodes_of: Callable[[T], Sequence[str]]) -> list[list[T]]:
    """Each job goes into the first round in which its nodes are free."""
    rounds: list[tuple[list[T], set[str]]] = []
    for job in jobs:
        if (free := next((each for each in rounds if each[1].isdisjoint(nodes_of(job))), None)) is None:
            rounds.append(free := ([], set()))
        free[0].append(job)
        free[1].update(nodes_of(job))
    return [members for members, _ in rounds]


def side_by_side(schedules: Iterable[Sequence[Sequence[T]]]) -> list[list[T]]:
    """The rounds of several sets of nodes that have none in common, run together."""
    return [[each for own in rounds for each in own] for rounds in zip_longest(*schedules, fillvalue=())]
