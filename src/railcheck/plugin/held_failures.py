"""A waiver follows blame, and blame is known only once every check is judged. So where the inventory has
waivers, failures are kept from pytest's reporters until then."""

from collections.abc import Mapping, Sequence
from typing import Any

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test without reporting it.

from railcheck.diagnose.results import Check
from railcheck.inventory.schema import Waiver
from railcheck.plugin.outcomes import check_in

_FROM_WORKER = "railcheck_held_failures"


class HeldFailures:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._held: list[list[pytest.TestReport]] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        if (check := check_in(reports[-2])) and check.outcome == "failed":
            self._held.append(reports)
        else:
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def pytest_sessionfinish(self) -> None:
        config = self._config
        if (output := getattr(config, "workeroutput", None)) is not None:
            output[_FROM_WORKER] = [
                [config.hook.pytest_report_to_serializable(config=config, report=each) for each in reports]
                for reports in self._held
            ]

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        config = self._config
        self._held += [
            [config.hook.pytest_report_from_serializable(config=config, data=each) for each in reports]
            for reports in getattr(node, "workeroutput", {}).pop(_FROM_WORKER, ())
        ]

    def checks(self) -> dict[str, Check]:
        """By id."""
        checks = {}
        for *_, failure, _ in self._held:
            check = failure.railcheck = check_in(failure)  # type: ignore[attr-defined]
            assert check
            checks[check.id] = check
        return checks

    def release(self, waivers: Mapping[str, Sequence[Waiver]]) -> None:
        """Report them all. Those with waivers, by check id, become expected failures."""
        for reports in self._held:
            failure = reports[-2]
            if (check := check_in(failure)) and (own := waivers.get(check.id)):
                failure.wasxfail = "; ".join(f"{w.reason} ({w.owner}, until {w.expires})" for w in own)
                check.outcome, failure.outcome = "waived", "skipped"
                check.notes.append(f"Waived: {failure.wasxfail}")
                failure.longrepr = f"{failure.longreprtext}\n\n{check.notes[-1]}"
            for report in reports:
                self._config.hook.pytest_runtest_logreport(report=report)
        self._held.clear()
