"""Report what a run that ended early left undone, through pytest's own hook, so that JUnit shows it."""

from collections.abc import Container

import pytest

from railcheck.diagnose.results import Check
from railcheck.plugin.collection import Plan
from railcheck.plugin.ids import name_of, suite_of

_WHOLE_RUN = "railcheck::run_finished"


def report_not_run(config: pytest.Config, plan: Plan, judged: Container[str]) -> None:
    for test_id, subjects in plan.selected.items():
        if test_id not in judged:
            check = Check(
                id=test_id,
                suite=suite_of(test_id),
                name=name_of(test_id),
                outcome="not_checked",
                subjects=list(subjects),
                message="the run ended before this check",
                cause="not-run",
            )
            _report_failure(config, test_id, check.message, check)


def report_interruption(config: pytest.Config, reason: str) -> None:
    """For when no check shows it."""
    _report_failure(config, _WHOLE_RUN, f"{reason}. Finish the run with --resume.", None)


def _report_failure(config: pytest.Config, test_id: str, message: str, check: Check | None) -> None:
    location = (test_id.partition("::")[0], None, name_of(test_id))
    for report in (
        pytest.TestReport(test_id, location, {}, "failed", message, "call", railcheck=check),
        pytest.TestReport(test_id, location, {}, "passed", None, "teardown"),
    ):
        config.hook.pytest_runtest_logreport(report=report)
