"""The plan and its outcome as lines for the terminal, folded by node range."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from railcheck.bringup.setup.apply import Outcome
from railcheck.bringup.setup.plan import Plan
from railcheck.bringup.setup.setting import Lifetime, Setting
from railcheck.bringup.text import folded, one_line
from railcheck.inventory.ranges import fold

_MOST_VALUES = 3
_LIFETIMES: dict[Lifetime, str] = {
    "from-next-boot": "Needs a reboot, which setup never does",
    "until-reboot": "Will not survive a reboot (run setup again, or put it in the nodes' own configuration)",
}


def change_lines(changes: list[Setting]) -> Iterator[str]:
    alike = defaultdict(list)
    for change in changes:
        alike[change.name, _templates(change)].append(change)
    by_nodes = defaultdict(list)
    for group in alike.values():
        by_nodes[fold(change.node for change in group)].append(group)
    for nodes, groups in by_nodes.items():
        yield nodes
        for group in groups:
            yield from map(one_line, _group_lines(group))


def reboot_lines(changes: list[Setting]) -> Iterator[str]:
    for lifetime, words in _LIFETIMES.items():
        if concerned := [change for change in changes if change.lifetime == lifetime]:
            yield one_line(f"{words}: {_names(concerned)} on {fold(change.node for change in concerned)}")


def trouble_lines(plan: Plan) -> Iterator[str]:
    yield from _section("Setup cannot fix:", ((each.node, each.message) for each in plan.obstacles))
    yield from _section("Did not answer:", plan.unanswered.items())
    if plan.unread:
        yield f"The addresses of {fold(plan.unread)} could not be read, so a duplicate there would go unseen."


def outcome_lines(outcomes: list[Outcome], left: Plan) -> Iterator[str]:
    done = [outcome.change for outcome in outcomes if outcome.is_done]
    yield f"Made and verified {len(done)} of {len(outcomes)} changes."
    failed = [each for each in outcomes if not each.is_done and each.change.node not in left.unanswered]
    yield from _section("Not changed:", ((f.change.node, f"{f.change.name}: {f.complaint}") for f in failed))
    tried = {(outcome.change.node, outcome.change.name) for outcome in outcomes}
    if new := [change for change in left.changes if (change.node, change.name) not in tried]:
        yield one_line(
            f"Run setup again for what showed only now: {_names(new)} on {fold(c.node for c in new)}"
        )
    yield from trouble_lines(left)
    yield from reboot_lines(done)


def _section(title: str, remarks: Iterable[tuple[str, str]]) -> list[str]:
    lines = [f"  {line}" for line in folded(remarks)]
    return [title, *lines] if lines else []


def _names(changes: list[Setting]) -> str:
    """`eth[2-9] MTU` in place of eight names."""
    subjects = defaultdict(list)
    for subject, _, what in (change.name.partition(" ") for change in changes):
        subjects[what].append(subject)
    return ", ".join(f"{fold(names)} {what}".strip() for what, names in subjects.items())


def _templates(change: Setting) -> tuple[str, ...]:
    return tuple(shlex.join(change.variables.get(word, word) for word in argv) for argv in change.commands)


def _group_lines(group: list[Setting]) -> Iterator[str]:
    first = group[0]
    yield f"  {first.name}: {_values(c.found for c in group)} -> {_values(c.wanted for c in group)}"
    is_literal = all(change.commands == first.commands for change in group)
    for command in map(shlex.join, first.commands) if is_literal else _templates(first):
        yield f"    sudo {command}"


def _values(values: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(values))
    return ", ".join(distinct) if len(distinct) <= _MOST_VALUES else f"{distinct[0]} ... {distinct[-1]}"
