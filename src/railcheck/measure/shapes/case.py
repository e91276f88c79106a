from dataclasses import dataclass

from railcheck.judge.records import Request
from railcheck.judge.subject import Subject


@dataclass(frozen=True, slots=True)
class Case:
    """What one test is about."""

    id: str
    subjects: tuple[Subject, ...]
    requests: tuple[Request, ...] = ()
