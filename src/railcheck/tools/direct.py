"""railcheck's own program for a node's share of a collective, whose source is in `railcheck.burn`."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, TypeAdapter

from railcheck.tools import Argv, events
from railcheck.tools.events import PYTHON, End, Event
from railcheck.tools.shape import known_shape

_ID = re.compile(r'"id": "([0-9a-f]{256})"')
_PATIENCE_SHARE, _LEAST_PATIENCE_S = 3, 120


def argv(collective: str, *, first_bytes: int, last_bytes: int) -> Argv:
    return (*PYTHON, collective, f"--first-bytes={first_bytes}", f"--last-bytes={last_bytes}")


def id_argv(libraries: Sequence[str], deadline_s: int) -> Argv:
    return (*PYTHON, "id", *(f"--library={each}" for each in libraries), f"--deadline={deadline_s}")


def node_flags(place: int, nodes: int, gpus: int, libraries: Sequence[str], deadline_s: int) -> Argv:
    patience_s = min(deadline_s, max(_LEAST_PATIENCE_S, deadline_s // _PATIENCE_SHARE))
    return (
        *(f"--gpus={gpus}", f"--nodes={nodes}", f"--place={place}"),
        *(f"--library={each}" for each in libraries),
        *(f"--patience={patience_s}", f"--deadline={deadline_s}"),
    )


def is_collective(argv: Argv) -> bool:
    return argv[: len(PYTHON)] == PYTHON and not any(word.startswith("--gpu=") for word in argv)


def parse_id(line: str) -> str | None:
    return found[1] if (found := _ID.search(line)) else None


def busbw(collective: str, ranks: int, size_bytes: int, seconds: float) -> float:
    """In GB/s, as nccl-tests defines it."""
    crossings = 2 if collective == "all_reduce" else 1
    return size_bytes / seconds / 1e9 * crossings * (ranks - 1) / ranks


class Start(Event):
    event: Literal["start"]
    collective: str
    gpus: int
    place: int


class Joining(Event):
    event: Literal["joining"]
    nccl: str
    library: str


class Joined(Event):
    event: Literal["joined"]
    ranks: int
    """As NCCL counts them."""


class Row(Event):
    event: Literal["row"]
    bytes: PositiveInt
    seconds: PositiveFloat
    """Of the node's slowest rank."""
    wrong: NonNegativeInt


class Stopped(Event):
    event: Literal["stopped"]
    kind: Literal["lacking", "invalid", "cuda", "nccl", "died", "absent", "waiting", "stalled"]
    message: str
    code: int
    gpu: int | None = None


_EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[Start | Joining | Joined | Row | Stopped | End, Field(discriminator="event")]
)


@known_shape("railcheck's collective")
def parse(text: str) -> events.Report:
    return events.Report(events.parse(text, _EVENT))
