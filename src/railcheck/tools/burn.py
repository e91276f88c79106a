"""railcheck's own load on one GPU, whose source is in `railcheck.burn`. It prints a JSON object a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt, TypeAdapter

from railcheck.tools import Argv
from railcheck.tools.shape import known_shape

Load = Literal["host-to-gpu", "gpu-to-host", "hbm", "patterns", "burn"]

PAST_DEADLINE = 142
"""The exit code after SIGALRM."""


class _Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Identity(_Event):
    event: Literal["gpu"]
    uuid: str
    name: str
    on_local_cpus: bool
    default_limit_w: float | None
    max_pcie_generation: int | None
    max_pcie_width: int | None


class Counters(_Event):
    event: Literal["counters"]
    corrected_ecc: int | None
    uncorrected_ecc: int | None
    remapped_rows: int | None


class Ready(_Event):
    event: Literal["ready"]
    seconds: float
    multiprocessors: int
    python: str


class Work(_Event):
    event: Literal["load"]
    bytes: int = 0
    free_bytes: PositiveInt | None = None
    engine: str = ""
    version: str = ""


class Interval(_Event):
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


class WrongData(_Event):
    event: Literal["wrong"]
    what: str
    place: str
    words: int
    bits: str


class Products(_Event):
    event: Literal["products"]
    count: int
    wrong: int
    digest: str


class Stop(_Event):
    event: Literal["stopped"]
    kind: Literal["lacking", "busy", "invalid", "cuda"]
    message: str
    code: int


class End(_Event):
    event: Literal["end"]


_EVENT: TypeAdapter[_Event] = TypeAdapter(
    Annotated[
        Identity | Counters | Ready | Work | Interval | WrongData | Products | Stop | End,
        Field(discriminator="event"),
    ]
)
E = TypeVar("E", bound=_Event)


@dataclass(frozen=True, slots=True)
class Report:
    """As far as the program came."""

    events: tuple[_Event, ...]

    def every(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def first(self, kind: type[E]) -> E | None:
        return next(iter(self.every(kind)), None)

    @property
    def timed(self) -> list[Interval]:
        """Those after the warm-up."""
        return [each for each in self.every(Interval) if each.event == "interval"]


def argv(load: Load, gpu: int, deadline_s: int, options: Sequence[str] = ()) -> Argv:
    """The program itself comes on standard input."""
    return ("python3", "-I", "-S", "-", load, f"--gpu={gpu}", f"--deadline={deadline_s}", *options)


@known_shape("the GPU load's")
def parse(text: str) -> Report:
    """A library may print lines of its own, and the last line may be cut off."""
    whole_lines = text.split("\n")[:-1]
    return Report(tuple(_EVENT.validate_json(line) for line in whole_lines if line.startswith("{")))
