"""Ctrl-C, SIGTERM and SIGHUP end the measuring, but never the writing of the reports."""

import signal
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pytest

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interruptions:
    def __init__(self, config: pytest.Config) -> None:
        self.reason: str | None = None
        self._config = config
        self._may_raise = True

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None, None, None]:
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                previous = signal.signal(number, self._handle)
                self._config.add_cleanup(partial(_restore, number, previous))
        # xdist starts its workers here, and they inherit the mask. A terminal signals them too, and
        # they must live to judge what was measured.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            return (yield)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def note(self) -> None:
        """For a KeyboardInterrupt that no signal caused."""
        self.reason = self.reason or "Interrupted"

    def only_note_from_now(self) -> None:
        self._may_raise = False

    @contextmanager
    def allowed(self) -> Iterator[None]:
        self._may_raise = True
        try:
            yield
        finally:
            self._may_raise = False

    def _handle(self, number: int, _frame: Any) -> None:
        # A closing terminal sends SIGHUP twice. Only a second Ctrl-C asks for more haste.
        urgent = self.reason is None or number == signal.SIGINT
        self.reason = self.reason or f"Interrupted by {signal.Signals(number).name}"
        if urgent and self._may_raise:
            raise KeyboardInterrupt(self.reason)


def _restore(number: int, handler: Any) -> None:
    signal.signal(number, handler)
