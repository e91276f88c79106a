"""One known message: how it reads, what it points at, and how much it says about a failure."""

import re
from dataclasses import dataclass
from enum import IntEnum


class Role(IntEnum):
    """What a message is to a run, in the order in which messages are reported."""

    FATAL = 1
    """It stops a run, and says why."""
    UNLISTED = 2
    """It has the form of a tool's error, but its cause is not known."""
    ECHO = 3
    """It follows from an error elsewhere, which the log may lack."""
    TRAILER = 4
    """It only says that the run failed."""
    DEGRADED = 5
    """It shows a fault with which a run goes on."""
    WARNING = 6
    """Runs that work print it too."""


@dataclass(frozen=True, slots=True)
class Signature:
    pattern: re.Pattern[str]
    """Every gap in it is bounded, so that matching stays linear in the text."""
    causes: tuple[str, ...]
    """Most likely first. Only a probe of the node decides between them."""
    meaning: str
    setup: bool
    """The test could not run properly. Otherwise the message points at the fabric or the hardware."""
    role: Role


def fault(pattern: str, causes: str, meaning: str, role: Role = Role.FATAL) -> Signature:
    return Signature(re.compile(pattern, re.MULTILINE), tuple(causes.split()), meaning, False, role)


def setup(pattern: str, causes: str, meaning: str, role: Role = Role.FATAL) -> Signature:
    return Signature(re.compile(pattern, re.MULTILINE), tuple(causes.split()), meaning, True, role)


def harmless(pattern: str, meaning: str) -> Signature:
    return setup(pattern, "", meaning, Role.WARNING)
