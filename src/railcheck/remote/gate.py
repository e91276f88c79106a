"""A limit on how many logins are under way at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

LOGINS_PER_SERVER = 8
"""sshd begins to drop connections at 10 unfinished logins (MaxStartups)."""


class Gate:
    """When no turn has ended for `patience_s`, those under way are taken for dead and stop counting.

    Slow turns alone do not open the gate, or a busy controller would take on ever more logins.
    """

    def __init__(self, width: int, patience_s: float = 3) -> None:
        self._width = width
        self._patience_s = patience_s
        self._counted: set[object] = set()
        self._changed = threading.Condition()
        self._head_of_line = threading.Lock()  # Spares a thousand threads from waking at each change.

    @contextmanager
    def turn(self) -> Iterator[None]:
        ticket = object()
        with self._head_of_line, self._changed:
            while len(self._counted) >= self._width:
                if not self._changed.wait(self._patience_s):
                    self._counted.clear()
            self._counted.add(ticket)
        try:
            yield
        finally:
            with self._changed:
                self._counted.discard(ticket)
                self._changed.notify()
