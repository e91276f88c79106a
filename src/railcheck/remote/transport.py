"""What a way of reaching nodes must provide: a pipe to `sh` on each."""

from contextlib import AbstractContextManager
from typing import Protocol

from railcheck.remote.protocol import Lost, LostCause
from railcheck.remote.settings import Target


class LostError(Exception):
    def __init__(self, cause: LostCause, message: str) -> None:
        super().__init__(message)
        self.lost = Lost(cause, message)


class Pipe(Protocol):
    def settimeout(self, seconds: float) -> None:
        """How long `send` and `recv` block before they raise TimeoutError."""

    def send(self, data: bytes) -> int:
        """Write to the shell's standard input, and return how much was taken."""

    def recv(self, size: int) -> bytes:
        """Read from its standard output. Empty at the end."""

    def errors(self) -> str:
        """The end of its standard error."""

    def close(self) -> None: ...


class Transport(Protocol):
    python: str
    """The interpreter for the runner."""
    files_per_node: int
    """Descriptors that an open pipe takes on the controller."""

    def turn(self, target: Target) -> AbstractContextManager[object]:
        """Held while connecting, to limit how many nodes do so at once."""

    def open(self, target: Target) -> Pipe:
        """Return within a time limit, or raise LostError."""

    def close(self) -> None:
        """Release what the pipes shared."""


def quoting(output: str) -> str:
    """The last line of a program's output as a parenthesis for a message, or nothing."""
    lines = output.strip().splitlines()
    return f" ({lines[-1].strip()[-300:]})" if lines else ""
