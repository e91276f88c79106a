"""Faults that lie beyond the nodes. One check of the whole fabric may find many, and each is a finding."""

from collections.abc import Sequence
from dataclasses import dataclass

from railcheck.judge.checking import Failure
from railcheck.judge.subject import Subject

_MOST_IN_A_MESSAGE = 10


@dataclass(frozen=True, slots=True)
class SwitchPlace:
    """A switch, or one of its ports."""

    switch: str
    """Its name, or else its GUID."""
    port: str | None = None
    guid: str | None = None

    def __str__(self) -> str:
        return f"{self.switch} port {self.port}" if self.port else self.switch


@dataclass(frozen=True, slots=True)
class SwitchFault:
    cause: str
    message: str
    places: tuple[SwitchPlace, ...] = ()
    """The two ends of a link, or whole switches."""
    suspected: bool = False
    at: Subject | None = None
    """In place of `places`, for a link to a node."""
    from_load: bool = False
    """Only a speed shows it, so another finding on the same switch may explain it."""


class SwitchFailure(Failure):
    def __init__(self, faults: Sequence[SwitchFault]) -> None:
        rest = len(faults) - _MOST_IN_A_MESSAGE
        message = "; ".join(fault.message for fault in faults[:_MOST_IN_A_MESSAGE])
        super().__init__(message + (f"; and {rest} more" if rest > 0 else ""), cause=faults[0].cause)
        self.faults = list(faults)
