"""Steer pytest-html and JUnit into the run's folder, and give the page the verdict and the figures."""

import os
import shutil
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import pytest

from railcheck.judge.checking import quantity
from railcheck.plugin.outcomes import check_in
from railcheck.report import pages, qualifiers
from railcheck.report.results import Results
from railcheck.report.text import printable

_FILES = {"htmlpath": "tests.html", "xmlpath": "junit.xml"}

MOST_ROWS_AT_ONCE = 3000
"""The page has no paging, and a browser takes minutes to draw the 31,000 rows of 128 nodes."""
_LABELS = {
    "failed": "failed",
    "passed": "passed",
    "skipped": "not applicable",
    "xfailed": "waived",
    "error": "not checked",
}
"""By pytest's word."""


class TestsPage:
    __test__ = False

    def __init__(self, config: pytest.Config, folder: Path) -> None:
        self.results: Results | None = None
        self._config, self._folder = config, folder
        config.option.self_contained_html = True
        self._written: dict[str, Path] = {}
        for option, name in _FILES.items():
            given = getattr(config.option, option) or str(folder / name)
            setattr(config.option, option, given)
            self._written[name] = Path(os.path.expandvars(given)).expanduser().absolute()
        self.discard()  # If this run is killed, an earlier one's report must not stand in for it.

    def copy_into_folder(self) -> None:
        """For the reports that --html or --junitxml sent elsewhere."""
        for name, written in self._written.items():
            if written.is_file() and written.resolve() != self._folder / name:
                shutil.copyfile(written, self._folder / name)

    def discard(self) -> None:
        """A run that broke leaves reports that list no failure, and would pass for good news."""
        for name, written in self._written.items():
            for path in written, self._folder / name:
                with suppress(OSError):
                    if path.is_file() and not path.is_symlink():  # Never /dev/null or /dev/stdout.
                        path.unlink()

    def add_counts(self, results: Results) -> None:
        """To JUnit's suite, as the fixture `record_testsuite_property` would."""
        for plugin in self._config.pluginmanager.get_plugins():
            if add := getattr(plugin, "add_global_property", None):
                add("verdict", results.verdict)
                add("checks", qualifiers.counts_in_words(results))

    def pytest_html_report_title(self, report: Any) -> None:
        report.title = "railcheck tests"
        for outcome, label in _LABELS.items():
            report.outcomes[outcome]["label"] = label

    def pytest_html_results_summary(self, prefix: list[str]) -> None:
        if results := self.results:
            built_on = {"RESUMED": results.resumed_from, "REJUDGED": results.rejudged_from}
            page = pages.render(
                "tests_summary.html",
                results=results,
                marks=[*qualifiers.all_marks(results), *(mark for mark, run in built_on.items() if run)],
                counts=qualifiers.counts_in_words(results),
                told=[*qualifiers.notices(results), *(term.text for term in results.loose_terms)],
                checks_by_finding=[finding.checks for finding in results.findings],
                labels=_LABELS,
                is_large=len(results.checks) > MOST_ROWS_AT_ONCE,
            )
            prefix.append(page)

    def pytest_html_results_table_html(self, report: pytest.TestReport, data: list[str]) -> None:
        if (check := check_in(report)) and check.outcome == "not_applicable":
            data[:] = [escape(printable(check.message))]

    def pytest_html_results_table_header(self, cells: list[str]) -> None:
        cells[2:] = ["<th>Measured</th>", "<th>Limit</th>", "<th>Notes</th>"]

    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        check = check_in(report)
        values = (check.measured, check.limit) if check else (None, None)
        texts = ["" if value is None else quantity(value, (check and check.unit) or "") for value in values]
        carried = [f"Carried over from {check.carried_from}."] if check and check.carried_from else []
        texts.append(" ".join([*carried, *(check.notes if check else ())]))
        test = f'<td class="col-testId">{escape(report.nodeid)}</td>'
        cells[1:] = [test, *(f"<td>{escape(text)}</td>" for text in texts)]
