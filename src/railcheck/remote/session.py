"""The connection to one node: one thread reads from it and one writes, so neither can stall the other."""

import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from railcheck.remote import wire
from railcheck.remote.protocol import Batch, Lost, Reply
from railcheck.remote.settings import Periods, Target
from railcheck.remote.transport import LostError, Pipe, Transport, quoting

CLOSED = Lost("node-unreachable", "The run has closed its connections.")
CLOSING_SILENCE_S = 3
"""A runner that is cleaning up speaks twice a second."""
STARTING_TICK_S = 0.5
CHUNK_BYTES = 256 * 1024


class Session:
    def __init__(
        self, target: Target, transport: Transport, run_id: str, path: Sequence[str], periods: Periods
    ) -> None:
        self._target = target
        self._transport = transport
        self._periods = periods
        self._bootstrap = wire.bootstrap(transport.python, path, periods)
        self._runner = wire.runner_code()
        self._settings = wire.encode_settings(run_id, periods)
        self._decoder = wire.Decoder()
        self._messages: deque[tuple[str, Any]] = deque()
        self._outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._awaited: deque[Future[Reply | Lost]] = deque()
        self._lost: Lost | None = None
        self._pipe: Pipe | None = None
        self._tick_s = STARTING_TICK_S
        self._reader = threading.Thread(target=self._run, name=f"railcheck {target.name}", daemon=True)

    def start(self) -> None:
        try:
            self._reader.start()
        except RuntimeError:
            message = "The controller cannot start more threads; raise `ulimit -u` to four a node."
            self.end(Lost("node-unreachable", message))

    def submit(self, batch: Batch) -> Future[Reply | Lost]:
        future: Future[Reply | Lost] = Future()
        line = wire.encode_batch(batch)
        with self._lock:
            if self._lost:
                future.set_result(self._lost)
            else:
                self._awaited.append(future)
                self._outbox.put(line)
        return future

    def end(self, lost: Lost = CLOSED) -> None:
        """Answer every batch with `lost` from now on, and ask the runner to clean up. Does not wait."""
        with self._lock:
            self._lost = self._lost or lost
            self._outbox.put(wire.CLOSE)
            while self._awaited:
                self._awaited.popleft().set_result(self._lost)

    def join(self) -> None:
        """After `end`, wait for the clean-up. A login still under way has started nothing."""
        if self._pipe:
            self._reader.join()

    def _run(self) -> None:
        try:
            pipe, dialect = self._connect()
            # Longer than a heartbeat: a thousand threads that wake for nothing choke on the GIL.
            self._tick_s = self._periods.silence_s / 4
            pipe.settimeout(self._tick_s)
            threading.Thread(target=self._write, args=(pipe, dialect), daemon=True).start()
            while True:
                self._handle(*self._receive(pipe, self._periods.silence_s))
        except LostError as error:
            self.end(error.lost)
        except Exception as error:  # Whatever it is, the caller must not be left waiting.
            self.end(Lost("node-unreachable", f"The connection failed ({error!r}); run again."))
        finally:
            if self._pipe:
                self._pipe.close()

    def _connect(self) -> tuple[Pipe, object]:
        with self._transport.turn(self._target):
            if self._lost:
                raise LostError(self._lost.cause, self._lost.message)
            pipe = self._pipe = self._transport.open(self._target)
            pipe.settimeout(self._tick_s)
            with suppress(OSError, EOFError):  # The read that follows finds out why.
                self._send(pipe, self._bootstrap)
            self._receive(pipe, self._periods.start_s)
            try:
                _, dialect = self._receive(pipe, self._periods.start_s)
            except EndedError:
                raise LostError(
                    "python-missing",
                    f"python3 did not start{quoting(pipe.errors())}; "
                    "install Python 3.6 or later, or name its folder under `path`.",
                ) from None
        return pipe, dialect

    def _write(self, pipe: Pipe, dialect: object) -> None:
        with suppress(Exception):  # The reader reports a broken pipe, with its reason.
            data = self._runner.in_dialect(dialect) + self._settings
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
                if self._lost:
                    raise
                continue
            if not taken:
                raise BrokenPipeError
            sent += taken

    def _receive(self, pipe: Pipe, limit_s: float) -> tuple[str, Any]:
        silent_s = 0.0
        while not self._messages:
            if silent_s >= (min(limit_s, CLOSING_SILENCE_S) if self._lost else limit_s):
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

    def _handle(self, kind: str, body: Any) -> None:
        if kind == "reply":
            reply = wire.decode_reply(body)
            with self._lock:
                if self._awaited:
                    self._awaited.popleft().set_result(reply)
        elif kind == "held":
            self.end(
                Lost("node-held", f"Another run holds the node ({body}); wait for it to end, or stop it.")
            )
        elif kind == "ending":
            self.end(Lost("node-unreachable", f"The runner on the node ended because {body}; run again."))
        elif kind == "failed":
            self.end(Lost("node-unreachable", f"The runner on the node failed ({body}); run again."))


class EndedError(LostError):
    def __init__(self, output: str) -> None:
        super().__init__(
            "node-unreachable",
            f"The connection ended{quoting(output)}; check that the node is up and that you can log in.",
        )
