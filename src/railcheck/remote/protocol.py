"""What can be asked of a node, and what comes back. One batch is one round trip."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

CONTROLLER = "@controller"
"""The machine that railcheck runs on, addressed like a node. `srun` and `kubectl` run there."""

POD_STATE = "RAILCHECK_POD_STATE"
"""A variable in a node's pod: its image's id, and on a second line the other pods that hold its GPUs."""

MAX_OUTPUT_BYTES = 16 * 1024 * 1024
"""Per stream of one command, and per file."""


@dataclass(frozen=True, slots=True)
class Command:
    argv: tuple[str, ...]
    timeout_s: float = 30
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the environment of the login."""
    sudo: bool = False
    """Needs root: runs under `sudo -n`, unless the login is root."""
    stdin: str = ""
    cpus: str = ""
    """A kernel CPU list, such as `0-15,32-47`, that the process is bound to."""
    listens_on: int | None = None
    """In `Batch.serve`: the TCP port whose listener shows that this process is ready."""
    every_s: float | None = None
    """In `Batch.run`: repeat at this interval until the other commands end, and join the outputs."""
    thin: str = ""
    """A regular expression. Of each stream's lines that match it, one is kept per distinct set of groups."""
    base64: bool = False
    """stdout is binary, and comes back encoded."""
    queue: str = ""
    """Commands of one batch with the same queue run one after another, in order."""
    delay_s: float = 0
    """It starts this much later. Its time limit runs from then."""
    resumes: bool = False
    """In `Batch.serve`: if the login is ended, what it has printed is kept, and it starts again."""
    greets: bool = False
    """In `Batch.serve`: it is ready once it has printed a line, which the reply holds."""
    detaches: bool = False
    """What listens for it is not among its descendants, as under a container engine."""
    place: Literal["host", "image", "python"] | None = None
    """Where there is an image: in it, on the host, or wherever the runner's own Python is.

    None is the image for a site's benchmark, and otherwise the host.
    """


NoExitReason = Literal["missing", "no-sudo", "timeout", "flood", "port-in-use", "stopped"]


@dataclass(frozen=True, slots=True)
class Output:
    argv: tuple[str, ...]
    exit_code: int | None
    """None when the command never ran or was killed; `problem` then says why."""
    stdout: str = ""
    stderr: str = ""
    problem: NoExitReason | None = None
    started: float = 0.0
    """Seconds since the epoch, by the node's clock."""
    duration_s: float = 0.0
    sudo: bool = False
    within: tuple[str, ...] = ()
    """What came before `argv`, to run it in a container."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def text(self) -> str:
        return "\n".join(stream for stream in (self.stdout, self.stderr) if stream)

    @property
    def command_line(self) -> str:
        return ("sudo " if self.sudo else "") + shlex.join((*self.within, *self.argv))


@dataclass(frozen=True, slots=True)
class Batch:
    """Handled in the order of its fields. Keys of commands are the caller's own, and key the reply."""

    claim: str = ""
    """Hold the node for this run until the connection closes. The text tells a second run who holds it."""
    on_close: Mapping[str, Command | None] = field(default_factory=dict)
    """Clean-up that runs when the connection ends for any reason. None withdraws an earlier entry."""
    reads: tuple[str, ...] = ()
    """Glob patterns of text files."""
    links: tuple[str, ...] = ()
    """Glob patterns of paths to resolve. This also lists folders."""
    serve: Mapping[str, Command] = field(default_factory=dict)
    """Left running. The reply comes when each one listens; only those that did not are in its outputs."""
    leave: Mapping[str, Command] = field(default_factory=dict)
    """Left running beside later batches, until one joins them."""
    run: Mapping[str, Command] = field(default_factory=dict)
    """Run at once, to their end."""
    collect_s: float | None = None
    """Give the running servers this long to end, stop the rest, and add all their outputs to the reply."""
    join: bool = False
    """Wait for the commands that were left, and add their outputs. Those of an ended login are absent."""
    repeatable: bool = False
    """Its commands may run again if the login is ended under them. Otherwise the node is then lost."""


@dataclass(frozen=True, slots=True)
class Reply:
    files: dict[str, str] = field(default_factory=dict)
    """By path as matched, without the final newline. A file that cannot be read is left out."""
    links: dict[str, str] = field(default_factory=dict)
    """From each path as matched to its real path."""
    outputs: dict[str, Output] = field(default_factory=dict)
    greetings: dict[str, str] = field(default_factory=dict)
    """The first line of each server that `greets`."""


LostCause = Literal[
    "node-unreachable",
    "node-rebooted",
    "ssh-login-refused",
    "ssh-host-key",
    "python-missing",
    "node-held",
    "pod-refused",
    "pod-not-started",
]


@dataclass(frozen=True, slots=True)
class Lost:
    """A node that cannot be used. It answers every later batch of the run in the same way, at once."""

    cause: LostCause
    message: str
    """Leaves out the node's own name where it can, so that equal failures fold into one line."""


class Cluster(Protocol):
    def exchange(self, batches: Mapping[str, Batch]) -> dict[str, Reply | Lost]:
        """Send each named node its batch, all at once, connecting first where needed. Every wait ends."""

    def close(self) -> None:
        """End every process of this run on every node, and disconnect."""
