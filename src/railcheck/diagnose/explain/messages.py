"""A log's messages, sorted into those that ended the run, those that show a fault, and the harmless."""

import re
from dataclasses import dataclass, field, replace

from railcheck.diagnose.explain.kernel import is_system_line
from railcheck.diagnose.explain.reading import Clue
from railcheck.tools import signatures
from railcheck.tools.signatures import Match, Role

UNKNOWN = "benchmark-failed"
"""The cause of a failure whose cause is not known."""

_LONGEST_QUOTE = 300
_MOST_TRIED = 200
_ANY_ERROR = re.compile(
    r"\b(?:ERROR|FATAL|[Ff]atal|[Ff]ailed|[Ff]ailure|Aborted|Killed|Terminated|timed out|denied)\b"
    r"|(?:[Ee]rror|Exception)(?::| \d| code)|Assertion|No such file|exit(?:ed with)? (?:code|status) [1-9]"
)
_NOTICE = re.compile(r"NCCL INFO|WARNING|[Ww]arning:|<warn>")
# Open MPI sets each of its messages between two rules.
_MPI_BLOCK = re.compile(r"(?<!-)-{74}\n(?P<first>[^\n-][^\n]{0,300})\n.{0,3000}?(?<!-)-{74}(?!-)", re.DOTALL)
# Where openib cannot use the HCA, an old Open MPI falls back to TCP, and fails there.
_OLD_OPENIB, _TCP_FAILURE = "No preset parameters were found", "mpi-picks-docker0"


@dataclass(slots=True)
class Messages:
    errors: list[Clue] = field(default_factory=list)
    """Why the run failed, the first fatal line first."""
    certain: bool = False
    """The first error is a known fatal one, and not an echo or an unlisted message."""
    ended: bool = False
    """A message says for certain that the run failed."""
    faults: list[Clue] = field(default_factory=list)
    warnings: list[Clue] = field(default_factory=list)
    """Runs that work print these too, so their causes count only where nothing else explains a failure."""


def read(text: str, finished_at: int) -> Messages:
    """A benchmark that finished on line `finished_at` got past the errors before it."""
    lines = text.split("\n")
    system = {number for number, line in enumerate(lines, 1) if is_system_line(line)}
    job = [number for number in range(1, len(lines) + 1) if number not in system]
    before = _scan(lines, {number for number in job if number <= finished_at})
    after = _scan(lines, {number for number in job if number > finished_at})

    failures = [found for found in after if found.signature.role <= Role.TRAILER]
    roles = {found.signature.role for found in failures}
    messages = Messages(_errors(failures), certain=Role.FATAL in roles, ended=bool(roles - {Role.UNLISTED}))
    if roles == {Role.TRAILER} and (suspect := any_error(text)) and suspect.number < failures[0].number:
        messages.errors = [suspect]
    for found in before + [found for found in after if found not in failures]:
        (messages.faults if _shows_fault(found) else messages.warnings).append(_clue(found))
    messages.faults += [_clue(found) for found in _scan(lines, system) if _shows_fault(found)]
    if messages.errors and messages.errors[0].causes == (_TCP_FAILURE,) and _OLD_OPENIB in text:
        _blame_old_open_mpi(messages)
    return messages


def any_error(text: str) -> Clue | None:
    """The first line that reads like an error, for tools and messages that no signature knows."""
    headings = {block["first"] for block in _MPI_BLOCK.finditer(text) if "WARNING" not in block["first"]}
    text = _MPI_BLOCK.sub(lambda block: "\n" + block["first"] + "\n" * (block[0].count("\n") - 1), text)
    suspects = [
        (number, line.strip()[:_LONGEST_QUOTE])
        for number, line in enumerate(text.split("\n"), 1)
        if line in headings
        or (not _NOTICE.search(line) and _ANY_ERROR.search(line) and not is_system_line(line))
    ]
    for number, line in suspects[:_MOST_TRIED]:
        if not signatures.scan(line):
            return Clue("This line reads like an error.", (UNKNOWN,), line, number)
    return None


def _scan(lines: list[str], numbers: set[int]) -> list[Match]:
    return signatures.scan("\n".join(line if n in numbers else "" for n, line in enumerate(lines, 1)))


def _clue(found: Match) -> Clue:
    return Clue(found.signature.meaning, found.signature.causes, found.line, found.number)


def _shows_fault(found: Match) -> bool:
    signature = found.signature
    return signature.role is Role.DEGRADED or (signature.role is Role.FATAL and not signature.setup)


def _errors(failures: list[Match]) -> list[Clue]:
    """The first, and the others that add something: echoes do only where nothing better is known."""
    if not failures:
        return []
    first, *rest = failures
    weakest = Role.UNLISTED if first.signature.role is Role.FATAL else Role.ECHO
    lead = replace(_clue(first), causes=first.signature.causes or (UNKNOWN,))
    return [lead, *(_clue(found) for found in rest if found.signature.role <= weakest)]


def _blame_old_open_mpi(messages: Messages) -> None:
    lead = messages.errors[0]
    meaning = f"{lead.meaning} It fell back to TCP because its openib transport does not know the HCA."
    messages.errors[0] = replace(lead, meaning=meaning, causes=("openmpi-too-old-for-hca", *lead.causes))
