"""What the terminal shows while a run goes on."""

import os
import time
from contextlib import suppress

import pytest
from rich.console import Console

from railcheck.measure.campaign import Progress
from railcheck.report.durations import spoken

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
            option.console_output_style = "classic"
            config._inicache["console_output_style"] = "classic"
        if option.tbstyle == "auto":
            option.tbstyle = "no"
        if option.reportchars == "fE":
            option.reportchars = "N"

    def line(self, text: str) -> None:
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line(text)
            reporter.flush()

    def progress(self, progress: Progress) -> None:
        left = "" if progress.seconds_left is None else f" (about {spoken(progress.seconds_left)} left)"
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
        return Console(file=writer._file, force_terminal=writer.hasmarkup, width=max(writer.fullwidth, 100))

    def hang_up(self) -> None:
        """The terminal is gone, and writing to it would stop the reports from being written."""
        with suppress(OSError), open(os.devnull, "w", encoding="utf-8") as nowhere:
            for descriptor in (self._config.get_terminal_writer()._file.fileno(), 1, 2):
                if not os.path.isfile(f"/dev/fd/{descriptor}") and not _is_writable(descriptor):
                    os.dup2(nowhere.fileno(), descriptor)


def _is_writable(descriptor: int) -> bool:
    try:
        os.write(descriptor, b"\n")
    except OSError:
        return False
    return True
