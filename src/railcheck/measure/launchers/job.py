"""What a launcher does, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from railcheck.judge.benchmark import Job
from railcheck.remote.protocol import Lost, Output

LaunchCause = Literal[
    "launcher-failed",
    "launcher-ssh",
    "mpi-cannot-connect",
    "mpi-not-open-mpi",
    "scheduler-refused",
    "tool-missing",
]
LaunchError = tuple[LaunchCause, str]


@dataclass(frozen=True, slots=True)
class Launched:
    outputs: dict[str, tuple[str, Output]] = field(default_factory=dict)
    """By role: the node that ran it, and its output. The program's own is `job`."""
    lost: dict[str, Lost] = field(default_factory=dict)
    hosts: dict[str, str] = field(default_factory=dict)
    """From the host names in the output to nodes. Empty when ranks print the nodes' own names."""
    launch_error: LaunchError | None = None
    """Why the job could not be run. Errors of a job that did start are in its output."""
    launch_error_at: str | None = None
    """The one node that this is known to lie with."""


class Launcher(Protocol):
    def run(self, jobs: Sequence[Job]) -> list[Launched]:
        """Run jobs on disjoint nodes at once. One that fails or hangs does not stop the others."""
