"""Comparing one node with the rest, where the inventory does not say what is right."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from statistics import median_high

from railcheck.judge.checking import Failure, NotApplicable, Reading, quantity, record
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.node import Node
from railcheck.judge.subject import Subject

Votes = Callable[..., Iterable[tuple[Hashable, str]]]
"""A node's values, each with the group within which it should be uniform."""


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    nodes: set[str] = field(default_factory=set)


def expect_usual(
    what: str,
    value: str,
    tally: Tally,
    *,
    cause: str = "unexplained",
    among: str = "nodes",
    at: Subject | None = None,
) -> None:
    """Fail an odd value. On a tie nothing shows which is right, so each is suspected."""
    __tracebackhide__ = True
    if len(tally.nodes) < 2:
        raise NotApplicable("there is no like node to compare with")
    ranking = tally.counts.most_common(3)
    rival, count = next((pair for pair in ranking if pair[0] != value), (value, 0))
    own, total = tally.counts[value], tally.counts.total()
    usual, agreeing = (value, own) if own > count else (rival, count)
    record(Reading(what, value, usual, source=f"{agreeing} of {total} {among}"))
    if own <= count:
        verb = "has" if count == 1 else "have"
        message = f"{what} is {value}, but {count} of {total} {among} {verb} {rival}"
        raise Failure(message, cause=cause, at=at, suspected=own == count)


def expect_no_less(
    what: str, value: float, tally: Tally, *, cause: str, unit: str = "", slack_pct: float = 0
) -> None:
    """Fail a value below that of most like nodes. If only half have more, it is suspected."""
    __tracebackhide__ = True
    if len(tally.nodes) < 2:
        raise NotApplicable("there is no like node to compare with")
    values = [float(each) for each in tally.counts.elements()]
    usual = median_high(values)
    record(Reading(what, value, usual, unit, f"the median of {len(values)} like nodes"))
    if value < usual * (1 - slack_pct / 100):
        more = sum(value < each * (1 - slack_pct / 100) for each in values)
        message = f"{what} is {quantity(value, unit)}, but {more} of {len(values)} like nodes have more"
        raise Failure(
            f"{message}, mostly {quantity(usual, unit)}", cause=cause, suspected=2 * more == len(values)
        )


def tallies(nodes: Iterable[Node], votes: Votes, *arguments: Hashable) -> dict[Hashable, Tally]:
    """By group. A node whose values cannot be read has no vote."""
    groups: dict[Hashable, Tally] = defaultdict(Tally)
    for node in nodes:
        for group, value in if_known(partial(_cast, votes, node, *arguments)) or ():
            groups[group].counts[value] += 1
            groups[group].nodes.add(node.name)
    return groups


def _cast(votes: Votes, *arguments: object) -> list[tuple[Hashable, str]]:
    return list(votes(*arguments))
