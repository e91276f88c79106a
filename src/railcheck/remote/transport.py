"""What a way of reaching nodes must provide: a pipe to `sh` on each."""

from contextlib import AbstractContextManager
from typing import Protocol

from railcheck.remote.protocol import Lost, LostCause
from railcheck.remote.settings import Target


class LostError(Exception):
    def __init__(self, cause: LostCause, message: str, *, cut_off: bool = False) -> None:
        super().__init__(message)
        self.lost = Lost(cause, message)
        self.cut_off = cut_off
        """The node answered, and the login's processes may only have been killed."""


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


def no_job_there(said: str) -> LostError | None:
    """Slurm's PAM module refuses a login after the key was accepted, and says so."""
    if "pam_slurm_adopt" not in said:
        return None
    return LostError(
        "ssh-login-refused",
        "pam_slurm_adopt admits only users who have a job on the node; get the nodes with `salloc` and run "
        "railcheck inside it, or log in as a user that the module exempts.",
    )


def quoting(output: str) -> str:
    """The last line of a program's output as a parenthesis for a message, or nothing."""
    lines = output.strip().splitlines()
    return f" ({lines[-1].strip()[-300:]})" if lines else ""
