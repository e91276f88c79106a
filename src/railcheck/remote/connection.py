"""One login to one node, with its runner: one thread reads and one writes, so neither can stall the other."""

import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from railcheck.remote import wire
from railcheck.remote.settings import Periods, Target
from railcheck.remote.transport import LostError, Pipe, Transport, no_job_there, quoting

CLOSING_SILENCE_S = 3
"""A runner that is cleaning up speaks twice a second."""
STARTING_TICK_S = 0.5
CHUNK_BYTES = 256 * 1024


class Connection:
    def __init__(
        self, target: Target, transport: Transport, run_id: str, path: Sequence[str], periods: Periods
    ) -> None:
        self._target = target
        self._transport = transport
        self._periods = periods
        self._bootstrap = wire.bootstrap(transport.python, path, run_id, periods)
        self._decoder = wire.Decoder()
        self._messages: deque[tuple[str, Any]] = deque()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._ending = False
        self._tick_s = STARTING_TICK_S
        self._pipe: Pipe | None = None

    @property
    def has_logged_in(self) -> bool:
        return self._pipe is not None

    def open(self) -> None:
        """Log in and start the runner, or raise LostError. What is posted before then waits."""
        with self._transport.turn(self._target):
            if self._ending:
                raise EndedError("")
            pipe = self._pipe = self._transport.open(self._target)
            pipe.settimeout(self._tick_s)
            self._start_python(pipe)
        # Longer than a heartbeat: a thousand threads that wake for nothing choke on the GIL.
        self._tick_s = self._periods.silence_s / 4
        pipe.settimeout(self._tick_s)
        threading.Thread(target=self._write, args=(pipe,), daemon=True).start()

    def post(self, data: bytes) -> None:
        self._outbox.put(data)

    def receive(self) -> tuple[str, Any]:
        assert self._pipe
        return self._receive(self._pipe, self._periods.silence_s)

    def end(self) -> None:
        """Ask the runner to clean up. Does not wait."""
        self._ending = True
        self._outbox.put(wire.CLOSE)

    def close(self) -> None:
        self.end()
        if self._pipe:
            self._pipe.close()

    def _start_python(self, pipe: Pipe) -> None:
        with suppress(OSError, EOFError):  # The read that follows finds out why.
            self._send(pipe, self._bootstrap)
        try:
            self._receive(pipe, self._periods.start_s)
        except EndedError as error:
            raise no_job_there(pipe.errors()) or error from None
        try:
            self._receive(pipe, self._periods.start_s)
        except EndedError:
            raise LostError(
                "python-missing",
                f"python3 did not start{quoting(pipe.errors())}; "
                "install Python 3.6 or later, or name its folder under `path`.",
                cut_off=True,
            ) from None

    def _write(self, pipe: Pipe) -> None:
        with suppress(Exception):  # The reader reports a broken pipe, with its reason.
            data = wire.runner_source()
            while data != wire.CLOSE:
                self._send(pipe, data)
                try:
                    data = self._outbox.get(timeout=self._periods.heartbeat_s)
                except queue.Empty:
                    data = wire.HEARTBEAT
            self._send(pipe, data)

    def _send(self, pipe: Pipe, data: bytes) -> None:
        sent = 0
        while sent < len(data):
            try:
                taken = pipe.send(data[sent : sent + CHUNK_BYTES])
            except TimeoutError:
                if self._ending:
                    raise
                continue
            if not taken:
                raise BrokenPipeError
            sent += taken

    def _receive(self, pipe: Pipe, limit_s: float) -> tuple[str, Any]:
        silent_s = 0.0
        while not self._messages:
            if silent_s >= (min(limit_s, CLOSING_SILENCE_S) if self._ending else limit_s):
                raise LostError(
                    "node-unreachable",
                    f"No answer for {limit_s:g} s; check whether the node hangs or has lost its network.",
                )
            began = time.monotonic()
            chunk = self._read(pipe)
            self._messages.extend(self._decoder.feed(chunk))
            # Capped, so that a pause of the controller is not blamed on the node.
            waited_s = min(time.monotonic() - began, 2 * self._tick_s)
            silent_s = 0 if chunk and self._decoder.mid_message else silent_s + waited_s
        return self._messages.popleft()

    def _read(self, pipe: Pipe) -> bytes:
        try:
            if chunk := pipe.recv(CHUNK_BYTES):
                return chunk
        except TimeoutError:
            return b""
        except ConnectionError:
            pass
        raise EndedError(pipe.errors() or self._decoder.noise)


class EndedError(LostError):
    def __init__(self, output: str) -> None:
        super().__init__(
            "node-unreachable",
            f"The connection ended{quoting(output)}; check that the node is up and that you can log in.",
            cut_off=True,
        )
