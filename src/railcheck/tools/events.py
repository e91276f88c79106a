"""What railcheck's own programs on the nodes print: a JSON object a line."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter

from railcheck.tools import Argv

PYTHON: Argv = ("python3", "-I", "-S", "-")
"""The program itself comes on standard input."""


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class End(Event):
    event: Literal["end"]


E = TypeVar("E", bound=Event)


@dataclass(frozen=True, slots=True)
class Report:
    """As far as the program came."""

    events: tuple[Event, ...]

    def every(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def first(self, kind: type[E]) -> E | None:
        return next(iter(self.every(kind)), None)


def parse(text: str, kinds: TypeAdapter[Any]) -> tuple[Event, ...]:
    """A library may print lines of its own, and the last line may be cut off."""
    whole_lines = text.split("\n")[:-1]
    return tuple(kinds.validate_json(line) for line in whole_lines if line.startswith("{"))
