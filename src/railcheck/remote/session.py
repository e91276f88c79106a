"""One node's part in a run. It outlasts a login that is ended from outside, as a Slurm epilog does."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from railcheck.remote import wire
from railcheck.remote.connection import Connection
from railcheck.remote.holdings import Holdings
from railcheck.remote.protocol import Batch, Lost, Reply
from railcheck.remote.runner import INPUT_CLOSED, SIGNALLED
from railcheck.remote.settings import Periods, Target
from railcheck.remote.transport import LostError, Transport

CLOSED = Lost("node-unreachable", "The run has closed its connections.")
REBOOTED = Lost("node-rebooted", "The node rebooted during the run; find out why, then --resume.")
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 2


class Session:
    def __init__(
        self, target: Target, transport: Transport, run_id: str, path: Sequence[str], periods: Periods
    ) -> None:
        self._periods = periods
        self._new_connection = partial(Connection, target, transport, run_id, path, periods)
        self._connection = self._new_connection()
        self._lock = threading.Lock()
        self._awaited: deque[tuple[Batch, Future[Reply | Lost]]] = deque()
        self._lost: Lost | None = None
        self._holdings = Holdings()
        self._boot_id: str | None = None
        self._restoring = False
        """The next reply is to a batch of our own."""
        self._failing_since: float | None = None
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
                self._awaited.append((batch, future))
                if not self._restoring:
                    self._connection.post(line)
        return future

    def end(self, lost: Lost = CLOSED) -> None:
        """Answer every batch with `lost` from now on, and ask the runner to clean up. Does not wait."""
        with self._lock:
            self._lost = self._lost or lost
            self._connection.end()
            while self._awaited:
                self._awaited.popleft()[1].set_result(self._lost)

    def join(self) -> None:
        """After `end`, wait for the clean-up. A login still under way has started nothing."""
        if self._connection.has_logged_in:
            self._reader.join()

    def _run(self) -> None:
        while not self._lost:
            connection = self._connection
            try:
                connection.open()
                while True:
                    self._handle(*connection.receive())
            except LostError as error:
                if not (error.cut_off and self._replace_connection()):
                    self.end(error.lost)
            except Exception as error:  # Whatever it is, the caller must not be left waiting.
                self.end(Lost("node-unreachable", f"The connection failed ({error!r}); run again."))
            finally:
                connection.close()
            if self._failing_since is not None and not self._lost:
                time.sleep(min(FIRST_PAUSE_S + (time.monotonic() - self._failing_since) / 4, LONGEST_PAUSE_S))

    def _replace_connection(self) -> bool:
        """At once, and not with the next batch: until the runner is back, another run could take the node."""
        with self._lock:
            if not self._can_go_on():
                return False
            self._failing_since = self._failing_since or time.monotonic()
            self._restoring = True
            self._connection = self._new_connection()
            return time.monotonic() - self._failing_since < self._periods.reconnect_s

    def _can_go_on(self) -> bool:
        """Only a login that once worked is repeated, and only if nothing has died that cannot start again."""
        if self._lost or self._boot_id is None or not self._holdings.can_be_restored:
            return False
        return self._restoring or all(_can_repeat(batch) for batch, _ in self._awaited)

    def _handle(self, kind: str, body: Any) -> None:
        if kind == "reply":
            self._take(wire.decode_reply(body))
        elif kind == "printed":
            self._holdings.note_printed(*body)
        elif kind == "boot":
            self._greet(body)
        elif kind == "held":
            self.end(
                Lost("node-held", f"Another run holds the node ({body}); wait for it to end, or stop it.")
            )
        elif kind == "ending":
            lost = Lost("node-unreachable", f"The runner on the node ended because {body}; run again.")
            with self._lock:
                # sshd closes the runner's input when the login's shell is killed first.
                go_on = body in (SIGNALLED, INPUT_CLOSED) and self._can_go_on()
            if go_on:
                raise LostError(lost.cause, lost.message, cut_off=True)
            self.end(lost)
        elif kind == "failed":
            self.end(Lost("node-unreachable", f"The runner on the node failed ({body}); run again."))

    def _greet(self, boot_id: str) -> None:
        if self._boot_id not in (None, boot_id):
            self.end(REBOOTED)
        elif self._restoring:
            self._connection.post(wire.encode_batch(self._holdings.restoring_batch()))
        self._boot_id = boot_id

    def _take(self, reply: Reply) -> None:
        with self._lock:
            if self._restoring:
                self._restoring = False
                self._holdings.note_restored(reply)
                for batch, _ in self._awaited:
                    self._connection.post(wire.encode_batch(batch))
            elif self._awaited:
                batch, future = self._awaited.popleft()
                self._holdings.note_reply(batch, reply)
                future.set_result(reply)
            if not self._awaited:  # So a batch that itself ends every login is not repeated for ever.
                self._failing_since = None


def _can_repeat(batch: Batch) -> bool:
    return batch.repeatable or (not batch.run and all(each.resumes for each in batch.serve.values()))
