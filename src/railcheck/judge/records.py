"""The raw evidence of a run. `measure` fills and stores it; everything else only reads it."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from railcheck.remote.protocol import Lost, Output

Phase = Literal["before", "after", "dossier"]
"""Facts before any load; counters and the kernel log after it; and what an RMA bundle needs."""


@dataclass(slots=True)
class NodeRecord:
    """All replies of one node in one phase, merged."""

    files: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    lost: Lost | None = None

    def merge(self, other: "NodeRecord") -> None:
        self.files |= other.files
        self.links |= other.links
        self.outputs |= other.outputs
        self.lost = self.lost or other.lost


End = tuple[str, int]
"""A port, by its node's name and its rail. `fabric.other_hcas` are numbered on from the last rail."""


@dataclass(frozen=True, slots=True)
class Request:
    """One benchmark, and who takes part in it."""

    benchmark: str
    nodes: tuple[str, ...]
    rails: tuple[int, ...] = ()
    """Between ports: each node's. The data flows from the first, whichever of them is the client."""
    gpu: int | None = None
    without_rail: int | None = None
    """A rail that a job leaves out."""

    @classmethod
    def between(cls, benchmark: str, *ends: End) -> "Request":
        return cls(benchmark, tuple(name for name, _ in ends), tuple(rail for _, rail in ends))

    @property
    def ends(self) -> tuple[End, ...]:
        return tuple(zip(self.nodes, self.rails, strict=False))


Purpose = Literal["scheduled", "retest", "earlier"]
"""`earlier` attempts come from a resumed run and were measured again. They are shown, never judged."""


@dataclass(frozen=True, slots=True)
class Attempt:
    request: Request
    purpose: Purpose
    round: int
    outputs: dict[str, tuple[str, Output]] = field(default_factory=dict)
    """By role (`client`, `server`, `job`, `gpu-samples`, ...): the node that ran it, and its output."""
    lost: dict[str, Lost] = field(default_factory=dict)
    hosts: dict[str, str] = field(default_factory=dict)
    """From the host names in a job's output, such as pods, to nodes."""
    launch_error: tuple[str, str] | None = None
    """Cause and message, when the launcher could not run the job."""
    launch_error_at: str | None = None
    """The one node that this is known to lie with."""
    run: int | None = None
    """The earlier run that took it, by its place in the history. None for the latest that measured."""
    readings: dict[str, tuple[NodeRecord, NodeRecord]] = field(default_factory=dict)
    """By node: its port's counters just before and just after, where the shape reads them."""

    @property
    def output(self) -> Output:
        """Of a benchmark that is one command or one job."""
        return self.outputs["job"][1]

    def outputs_of_flow(self, number: int) -> dict[str, tuple[str, Output]]:
        """Of a benchmark of many flows, whose roles are `client:NUMBER` and `server:NUMBER`."""
        roles = {role: f"{role}:{number}" for role in ("client", "server")}
        return {role: self.outputs[stored] for role, stored in roles.items() if stored in self.outputs}


Readings = dict[Phase, dict[str, NodeRecord]]
"""What one run read from the nodes."""


def no_readings() -> Readings:
    return {phase: {} for phase in get_args(Phase)}


@dataclass(slots=True)
class Records:
    nodes: Readings = field(default_factory=no_readings)
    attempts: dict[Request, list[Attempt]] = field(default_factory=dict)
    earlier: dict[int, Readings] = field(default_factory=dict)
    """By `Attempt.run`: the state in which the attempts that were carried over were taken."""

    def of_run(self, run: int | None) -> Readings:
        return self.nodes if run is None else self.earlier.setdefault(run, no_readings())
