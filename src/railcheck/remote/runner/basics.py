"""The run's settings, and helpers that every part of the runner uses."""

from _thread import allocate_lock, start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
    from collections.abc import Callable
    from typing import Any

    Json = dict[str, Any]
else:
    import _signal as signal  # noqa: F401

CHUNK_BYTES = 65536
POLL_S = 0.05

settings: "Json" = {}
"""The controller's first message."""


class Latch:
    """An event for one thread that waits."""

    def __init__(self) -> None:
        self.is_set = False
        self._unset = allocate_lock()
        self._unset.acquire()
        self._first_setter = allocate_lock()

    def set(self) -> None:
        self.is_set = True
        if self._first_setter.acquire(blocking=False):
            self._unset.release()

    def wait(self, seconds: float) -> bool:
        return self.is_set or self._unset.acquire(timeout=seconds)


def spawn(work: "Callable[..., object]", *arguments: object) -> None:
    start_new_thread(work, arguments)


def decode(data: "bytes | bytearray") -> str:
    return data.decode("utf-8", "replace")
