"""Fold equal checks into one line each."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from railcheck.diagnose.results import Check, Finding
from railcheck.report import text

_WORD = re.compile(r"(\w(?:[\w.:-]*\w)?)")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d")
_NAME_SLOT, _NUMBER_SLOT, _PCI_SLOT = "\0name", "\0number", "\0pci"


@dataclass(frozen=True, slots=True)
class CheckGroup:
    """Checks with one outcome, and one cause or message."""

    checks: list[Check]
    said: Callable[[Check], str]

    @property
    def name(self) -> str:
        return text.listed(list(dict.fromkeys(check.name for check in self.checks)), 4)

    @property
    def outcome(self) -> str:
        return self.checks[0].outcome

    @property
    def where(self) -> str:
        """For checks that were blocked, where the blocker is."""
        if self.outcome == "not_checked":
            return text.places(
                s for check in self.checks for s in ([check.at] if check.at else check.subjects)
            )
        return text.places(subject for check in self.checks for subject in check.subjects)

    @property
    def message(self) -> str:
        """The commonest wording, with numbers and names as ranges."""
        wordings: dict[tuple[str, ...], list[list[str]]] = {}
        for check in self.checks:
            shape, words = _split(self.said(check), check)
            wordings.setdefault(shape, []).append(words)
        shape, rows = max(wordings.items(), key=lambda wording: len(wording[1]))
        merged = "".join(map(_merge, shape, zip(*rows, strict=True)))
        others = len(self.checks) - len(rows)
        return text.one_line(merged) + (f" ({others:,} worded otherwise)" if others else "")

    @property
    def measured(self) -> str:
        return _span([check.measured for check in self.checks], self.checks[0].unit)

    @property
    def limit(self) -> str:
        return _span([check.limit for check in self.checks], self.checks[0].unit)


def fold_checks(checks: Iterable[Check]) -> list[CheckGroup]:
    """By test function. Failures first, then in the order of the run."""
    return sorted(_fold(checks, lambda check: check.message), key=lambda group: group.outcome != "failed")


def fold_unmade(checks: Iterable[Check]) -> list[CheckGroup]:
    """By reason alone, whichever the test function, so that a dead node takes one line."""
    reasons: dict[object, list[Check]] = {}
    for check in checks:
        if check.outcome == "not_checked":
            reasons.setdefault(_likeness(check, check.message), []).append(check)
    return [CheckGroup(members, lambda check: check.message) for members in reasons.values()]


def fold_flagged(checks: Iterable[Check]) -> list[CheckGroup]:
    """Passes that carry notes."""
    flagged = (check for check in checks if check.notes and check.outcome == "passed")
    return _fold(flagged, _notes)


def _notes(check: Check) -> str:
    """Of notes that differ only in a PCI address, the first stands for all."""
    alike: dict[str, list[str]] = {}
    for note in check.notes:
        alike.setdefault(_PCI_ADDRESS.sub("", note), []).append(note)
    return " ".join(
        f"{first} (and so for {text.counted(len(others), 'other device')})" if others else first
        for first, *others in alike.values()
    )


def finding_numbers(findings: Sequence[Finding]) -> dict[str, int]:
    """By check id, the first finding that holds the check. Every report counts findings from 1."""
    numbered = reversed(list(enumerate(findings, 1)))
    return {check: number for number, finding in numbered for check in finding.checks}


def _fold(checks: Iterable[Check], said: Callable[[Check], str]) -> list[CheckGroup]:
    groups: dict[object, list[Check]] = {}
    for check in checks:
        likeness = _likeness(check, said(check))
        groups.setdefault((check.suite, check.name, check.outcome, likeness), []).append(check)
    return [CheckGroup(members, said) for members in groups.values()]


def _likeness(check: Check, message: str) -> object:
    return check.cause or _split(message, check)[0]


def _split(message: str, check: Check) -> tuple[tuple[str, ...], list[str]]:
    """The message with slots in place of its numbers and its subjects' names, and the message's words."""
    names = {name for subject in check.subjects for name in (subject.node, subject.hca)}
    words = _WORD.split(text.printable(message[:2000]))
    return tuple(_NAME_SLOT if word in names else _slot(word) for word in words), words


def _slot(word: str) -> str:
    return _NUMBER_SLOT if _NUMBER.fullmatch(word) else _PCI_SLOT if _PCI_ADDRESS.fullmatch(word) else word


def _merge(slot: str, words: tuple[str, ...]) -> str:
    if slot == _NAME_SLOT:
        return text.clip(text.ranges(words), 60)
    if slot == _PCI_SLOT:
        return text.listed(list(dict.fromkeys(words)), 2)
    if slot == _NUMBER_SLOT:
        return _between(min(words, key=float), max(words, key=float))
    return slot


def _between(least: str, most: str) -> str:
    return least if least == most else f"{least}..{most}"


def _span(values: list[float | str | None], unit: str | None) -> str:
    if numbers := [value for value in values if isinstance(value, int | float)]:
        return text.quantity(_between(text.number(min(numbers)), text.number(max(numbers))), unit)
    words = sorted({value for value in values if isinstance(value, str)})
    return text.one_line(text.quantity(text.listed(words, 3), unit), 120) if words else ""
