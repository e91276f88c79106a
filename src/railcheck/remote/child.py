"""A program on the controller whose standard input and output are one socket."""

import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress

END_WAIT_S = 6
"""Long enough for a runner on this machine to end its own children."""


class Child:
    def __init__(self, argv: Sequence[str]) -> None:
        with ExitStack() as on_failure:
            # A file, because a pipe that nobody reads would fill up and block the program.
            self._stderr = on_failure.enter_context(tempfile.TemporaryFile())
            self.socket, theirs = socket.socketpair()
            on_failure.enter_context(self.socket)
            with theirs:
                # Its own session keeps Ctrl-C and password prompts away from it.
                self._process = subprocess.Popen(
                    argv,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._stderr,
                    start_new_session=True,
                )
            on_failure.pop_all()

    def settimeout(self, seconds: float) -> None:
        self.socket.settimeout(seconds)

    def send(self, data: bytes) -> int:
        return self.socket.send(data)

    def recv(self, size: int) -> bytes:
        return self.socket.recv(size)

    def errors(self) -> str:
        if self._stderr.closed:
            return ""
        size = os.fstat(self._stderr.fileno()).st_size
        return os.pread(self._stderr.fileno(), 4096, max(0, size - 4096)).decode(errors="replace")

    def discard_errors(self) -> None:
        self._stderr.close()

    def close(self) -> None:
        self.socket.close()
        self.discard_errors()
        if not self._ended_within(0.2):
            self._signal(signal.SIGTERM, signal.SIGCONT)
            if not self._ended_within(END_WAIT_S):
                self._signal(signal.SIGKILL)
                self._ended_within(1)

    def _signal(self, *signal_numbers: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            for signal_number in signal_numbers:
                os.killpg(self._process.pid, signal_number)

    def _ended_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        return self._process.returncode is not None
