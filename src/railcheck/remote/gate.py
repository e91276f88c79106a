"""A limit on how many logins are under way at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LOGINS_PER_SERVER = 8
"""sshd begins to drop connections at 10 unfinished logins (MaxStartups)."""


class Gate:
    """A turn stops counting after `lease_s`, so that dead nodes do not hold up the others."""

    def __init__(self, width: int, lease_s: float = 3) -> None:
        self._width = width
        self._lease_s = lease_s
        self._expiries: dict[object, float] = {}
        self._changed = threading.Condition()
        self._head_of_line = threading.Lock()  # Spares a thousand threads from waking at each change.

    @contextmanager
    def turn(self) -> Iterator[None]:
        ticket = object()
        with self._head_of_line, self._changed:
            while len(self._expiries) >= self._width:
                oldest, expiry = next(iter(self._expiries.items()))
                if not self._changed.wait(expiry - time.monotonic()):
                    self._expiries.pop(oldest, None)
            self._expiries[ticket] = time.monotonic() + self._lease_s
        try:
            yield
        finally:
            with self._changed:
                self._expiries.pop(ticket, None)
                self._changed.notify()
