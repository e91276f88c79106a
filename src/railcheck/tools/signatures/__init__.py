"""Known messages of the benchmarks, launchers and drivers, and the search for them in a tool's output."""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from railcheck.tools.signatures import generic, gpu, launchers, nccl, noise, perftest, rdma, system, ucx
from railcheck.tools.signatures.signature import Role, Signature

__all__ = ["SIGNATURES", "Match", "Role", "Signature", "fatal", "match", "scan"]

SIGNATURES = tuple(
    signature
    for topic in (noise, gpu, rdma, perftest, system, nccl, ucx, launchers, generic)
    for signature in topic.SIGNATURES
)
"""A line belongs to the first that fits it, so the specific ones come before the general."""

_LONGEST_QUOTE = 300
_MOST_ALIKE = 1000
_NO_DIGITS = str.maketrans("", "", "0123456789")
_ERROR_IN_INFO = re.compile(r"NCCL WARN|Test (?:NCCL|CUDA) failure")


@dataclass(frozen=True, slots=True)
class Match:
    signature: Signature
    line: str
    number: int
    """The line's, from 1."""


@dataclass(frozen=True, slots=True)
class _Lines:
    """Some lines of a log, joined so that each pattern needs only one search."""

    by_number: dict[int, str]
    text: str
    numbers: list[int]
    starts: list[int]

    @classmethod
    def of(cls, lines: dict[int, str]) -> "_Lines":
        starts = list(accumulate((len(line) + 1 for line in lines.values()), initial=0))
        return cls(lines, "\n".join(lines.values()), list(lines), starts)

    def matching(self, pattern: re.Pattern[str]) -> dict[int, int]:
        """From each line's number to the column of its first match."""
        columns: dict[int, int] = {}
        for found in pattern.finditer(self.text):
            index = bisect_right(self.starts, found.start()) - 1
            columns.setdefault(self.numbers[index], found.start() - self.starts[index])
        return columns


def scan(text: str) -> list[Match]:
    """Each signature's first line: by role, and within a role in the order of the text."""
    every = _Lines.of(_without_repeats(text))
    # NCCL says at INFO what it got past.
    without_info = _Lines.of({number: line for number, line in every.by_number.items() if not _is_info(line)})
    explained: set[int] = set()
    matches = []
    for signature in SIGNATURES:
        lines = every if signature.role is Role.DEGRADED else without_info
        columns = lines.matching(signature.pattern)
        if number := next((number for number in columns if number not in explained), None):
            matches.append(Match(signature, _quote(lines.by_number[number], columns[number]), number))
        explained.update(columns)
    return sorted(matches, key=lambda found: (found.signature.role, found.number))


def match(text: str) -> list[Match]:
    """The messages that name a cause, the first fatal one first."""
    return [found for found in scan(text) if found.signature.causes]


def fatal(text: str) -> list[Match]:
    """The messages that can be why a run failed, the likeliest first. Each names a cause."""
    return [found for found in scan(text) if found.signature.role <= Role.ECHO]


def _is_info(line: str) -> bool:
    return "NCCL INFO " in line and not _ERROR_IN_INFO.search(line)


def _without_repeats(text: str) -> dict[int, str]:
    """Lines by number. Most of a long log differs only in its figures, and searching it all takes minutes."""
    seen: Counter[str] = Counter()
    kept = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line:
            shape = line.translate(_NO_DIGITS)
            seen[shape] += 1
            if seen[shape] <= _MOST_ALIKE:
                kept[number] = line
    return kept


def _quote(line: str, column: int) -> str:
    skipped = max(0, min(column - _LONGEST_QUOTE // 3, len(line) - _LONGEST_QUOTE))
    return line[skipped : skipped + _LONGEST_QUOTE].strip()
