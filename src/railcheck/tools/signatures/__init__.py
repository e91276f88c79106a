"""Known messages of the benchmarks, launchers and drivers, and the search for them in a tool's output."""

import re
from dataclasses import dataclass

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
_ERROR_IN_INFO = re.compile(r"NCCL WARN|Test (?:NCCL|CUDA) failure")


@dataclass(frozen=True, slots=True)
class Match:
    signature: Signature
    line: str
    number: int
    """The line's, from 1."""


def scan(text: str) -> list[Match]:
    """Each signature's first line: by role, and within a role in the order of the text."""
    # NCCL says at INFO what it got past. Those lines are also most of a long log.
    without_info = "\n".join("" if _is_info(line) else line for line in text.split("\n"))
    explained: set[int] = set()
    matches = []
    for signature in SIGNATURES:
        searched = text if signature.role is Role.DEGRADED else without_info
        lines = _lines_with(signature.pattern, searched)
        if number := next((number for number in lines if number not in explained), None):
            matches.append(Match(signature, _quote(searched, lines[number]), number))
        explained.update(lines)
    return sorted(matches, key=lambda found: (found.signature.role, found.number))


def match(text: str) -> list[Match]:
    """The messages that name a cause, the first fatal one first."""
    return [found for found in scan(text) if found.signature.causes]


def fatal(text: str) -> list[Match]:
    """The messages that can be why a run failed, the likeliest first. Each names a cause."""
    return [found for found in scan(text) if found.signature.role <= Role.ECHO]


def _is_info(line: str) -> bool:
    return "NCCL INFO " in line and not _ERROR_IN_INFO.search(line)


def _lines_with(pattern: re.Pattern[str], text: str) -> dict[int, int]:
    """From each line's number to the position of its first match."""
    lines: dict[int, int] = {}
    number, counted_to = 1, 0
    for found in pattern.finditer(text):
        number += text.count("\n", counted_to, found.start())
        counted_to = found.start()
        lines.setdefault(number, found.start())
    return lines


def _quote(text: str, position: int) -> str:
    start = text.rfind("\n", 0, position) + 1
    line = text[start : position + _LONGEST_QUOTE].partition("\n")[0]
    skipped = max(0, min(position - start - _LONGEST_QUOTE // 3, len(line) - _LONGEST_QUOTE))
    return line[skipped : skipped + _LONGEST_QUOTE].strip()
