"""Let go of what pytest keeps for each test and nobody reads again. A thousand nodes make 250,000 tests."""

from collections.abc import Generator
from typing import Any

import pytest

from railcheck.plugin.outcomes import check_in


class ReleaseMemory:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._pages: list[Any] = []

    def pytest_plugin_registered(self, plugin: object) -> None:
        if type(plugin).__module__ == "pytest_html.selfcontained_report":
            self._pages.append(plugin)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        yield  # Every reporter sees the report first.
        report.keywords = {}
        if check := check_in(report):
            check.model_fields_set.clear()
        if report.when != "teardown" or self._config.option.durations is not None:
            return
        # Both hold on to the report of every set-up and tear-down that passed.
        for page in self._pages:
            page._reports.pop(report.nodeid, None)
        if terminal := self._config.pluginmanager.get_plugin("terminalreporter"):
            terminal.stats.pop("", None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            session.items.clear()
