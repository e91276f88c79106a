"""The raw evidence of a run. `measure` fills and stores it; everything else only reads it."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from railcheck.remote.protocol import Lost, Output

Phase = Literal["before", "after", "carried", "dossier"]
"""Facts before any load; counters and the kernel log after it; the `before` of a resumed run, for the
nodes whose measurements are kept; and what an RMA bundle needs."""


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


@dataclass(frozen=True, slots=True)
class Transfer:
    """One perftest run. Data flows from the sender to the receiver, whichever of them is the client."""

    benchmark: str
    sender: str
    sender_rail: int
    receiver: str
    receiver_rail: int


@dataclass(frozen=True, slots=True)
class Collective:
    """One launched job: nccl-tests, or the site's MPI."""

    benchmark: str
    nodes: tuple[str, ...]
    without_rail: int | None = None


Request = Transfer | Collective
Purpose = Literal["scheduled", "retest", "earlier"]
"""`earlier` attempts come from a resumed run and were measured again. They are shown, never judged."""


@dataclass(frozen=True, slots=True)
class Attempt:
    request: Request
    purpose: Purpose
    round: int
    outputs: dict[str, tuple[str, Output]] = field(default_factory=dict)
    """By role (`client`, `server`, `job`, `samples:NODE`, ...): the node that ran it, and its output."""
    lost: dict[str, Lost] = field(default_factory=dict)
    hosts: dict[str, str] = field(default_factory=dict)
    """From the host names in a job's output, such as pods, to nodes."""
    launch_error: tuple[str, str] | None = None
    """Cause and message, when the launcher could not run the job."""
    launch_error_at: str | None = None
    """The one node that this is known to lie with."""


@dataclass(slots=True)
class Records:
    nodes: dict[Phase, dict[str, NodeRecord]] = field(
        default_factory=lambda: {phase: {} for phase in get_args(Phase)}
    )
    attempts: dict[Request, list[Attempt]] = field(default_factory=dict)
