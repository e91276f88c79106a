"""What the terminal shows while a run goes on."""

import os
import sys
import time
from functools import partial
from typing import Any, TextIO, cast

import pytest
from rich.console import Console

from railcheck.measure.load_phases import Progress
from railcheck.report.text import format_duration

_STATUS = {
    "passed": ("passed", "PASSED"),
    "failed": ("failed", "FAILED"),
    "not_checked": ("not checked", "NOT CHECKED"),
    "not_applicable": ("not applicable", "NOT APPLICABLE"),
    "waived": ("waived", "WAIVED"),
}
_JUDGING_UPDATE_S = 10


class Display:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._updated = time.monotonic()
        option = config.option
        # One fault can fail thousands of tests. The summary folds them, unless pytest's own is asked for.
        if option.verbose == 0:
            option.verbose = -1
        if option.tbstyle == "auto":
            option.tbstyle = "no"
        if option.reportchars == "fE":
            option.reportchars = "N"
        # pytest's terminal takes sys.stdout when it is configured, which is after this.
        config.add_cleanup(partial(setattr, sys, "stdout", sys.stdout))
        self._stream = sys.stdout = cast(TextIO, _Dispensable(sys.stdout))

    def line(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(text)

    def progress(self, progress: Progress) -> None:
        left = (
            "" if progress.seconds_left is None else f" (about {format_duration(progress.seconds_left)} left)"
        )
        self.line(f"{progress.activity}{left}")
        self._updated = time.monotonic()

    def judged(self, done: int, total: int) -> None:
        if self._config.option.verbose < 1 and time.monotonic() - self._updated > _JUDGING_UPDATE_S:
            self.progress(Progress(f"Judged {done:,} of {total:,} checks"))

    @staticmethod
    def status(outcome: str) -> tuple[str, str, str]:
        category, word = _STATUS[outcome]
        return category, "", word

    def console(self) -> Console:
        writer = self._config.get_terminal_writer()
        return Console(file=self._stream, force_terminal=writer.hasmarkup, width=max(writer.fullwidth, 100))


class _Dispensable:
    """A stream whose loss, as of a closed terminal or pipe, stops neither the measuring nor the reports."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._lost = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            if not self._lost:
                self._stream.write(text)
                self._stream.flush()
        except OSError:
            self._lost = True
            # Text left in the buffer would fail again when Python exits, and change the exit code.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._stream.flush()
        return len(text)
