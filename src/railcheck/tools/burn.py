"""railcheck's own load on one GPU, whose source is in `railcheck.burn`."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt, TypeAdapter

from railcheck.tools import Argv, events
from railcheck.tools.events import PYTHON, End, Event
from railcheck.tools.shape import known_shape

Load = Literal["host-to-gpu", "gpu-to-host", "hbm", "patterns", "burn"]

PAST_DEADLINE = 142
"""The exit code after SIGALRM."""


class Identity(Event):
    event: Literal["gpu"]
    uuid: str
    name: str
    on_local_cpus: bool
    default_limit_w: float | None
    max_pcie_generation: int | None
    max_pcie_width: int | None


class Counters(Event):
    event: Literal["counters"]
    corrected_ecc: int | None
    uncorrected_ecc: int | None
    remapped_rows: int | None


class Ready(Event):
    event: Literal["ready"]
    seconds: float
    multiprocessors: int
    python: str


class Work(Event):
    event: Literal["load"]
    bytes: int = 0
    free_bytes: PositiveInt | None = None
    engine: str = ""
    version: str = ""


class Interval(Event):
    event: Literal["warm-up", "interval"]
    seconds: NonNegativeFloat
    rate: NonNegativeFloat | None = None
    power_w: float | None
    limit_w: float | None
    temperature_c: int | None
    clock_mhz: float | None
    pcie_generation: int | None
    pcie_width: int | None
    reasons: dict[str, float] | None
    """For a lower clock, each with the share of the samples that showed it."""


class WrongData(Event):
    event: Literal["wrong"]
    what: str
    place: str
    words: int
    bits: str


class Products(Event):
    event: Literal["products"]
    count: int
    wrong: int
    digest: str


class Stopped(Event):
    event: Literal["stopped"]
    kind: Literal["lacking", "busy", "invalid", "cuda"]
    message: str
    code: int


_EVENT: TypeAdapter[Event] = TypeAdapter(
    Annotated[
        Identity | Counters | Ready | Work | Interval | WrongData | Products | Stopped | End,
        Field(discriminator="event"),
    ]
)


class Report(events.Report):
    @property
    def timed(self) -> list[Interval]:
        """Those after the warm-up."""
        return [each for each in self.every(Interval) if each.event == "interval"]


def argv(load: Load, gpu: int, deadline_s: int, options: Sequence[str] = ()) -> Argv:
    return (*PYTHON, load, f"--gpu={gpu}", f"--deadline={deadline_s}", *options)


@known_shape("the GPU load's")
def parse(text: str) -> Report:
    return Report(events.parse(text, _EVENT))
