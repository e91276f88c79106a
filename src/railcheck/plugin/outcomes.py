"""Give each test one of the five outcomes, with what it measured and the evidence that it read."""

import reprlib
import traceback
from collections import defaultdict
from collections.abc import Generator
from copy import copy
from dataclasses import asdict
from typing import Any

import pytest

from railcheck.diagnose.results import Attachment, Check
from railcheck.judge import guests
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, Trail, is_skip, new_trail
from railcheck.judge.switch_fault import SwitchFailure
from railcheck.measure.redaction import Redactor
from railcheck.plugin.cases import OUT_OF_SCOPE, case_of
from railcheck.plugin.collection import DOES_NOT_APPLY
from railcheck.plugin.fixtures import EVIDENCE
from railcheck.plugin.ids import SITE, name_of, suite_of
from railcheck.plugin.settings import Settings
from railcheck.report.attachments import attachment_of, shortened
from railcheck.report.history import dated

_OWN_ERRORS = (Failure, NotChecked, NotApplicable)
_MOST_ATTACHMENTS = 10

_Report = Generator[None, pytest.TestReport, pytest.TestReport]


def check_in(report: pytest.TestReport) -> Check | None:
    found = getattr(report, "railcheck", None)
    return Check.model_validate(found) if isinstance(found, dict) else found


class Outcomes:
    def __init__(self, settings: Settings) -> None:
        self._history = settings.history
        self._is_idle_run = settings.scope.idle
        self._has_guests = settings.inventory.document.virtual_machines
        self._redactor = Redactor(settings.inventory.document.nccl.env)
        self._trail = Trail()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        with new_trail() as self._trail:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, object, object]:
        """pytest would pass a check that returns False, with a warning at most."""
        function = pyfuncitem.obj

        def returning_nothing(**fixtures: object) -> None:
            __tracebackhide__ = True
            if (value := function(**fixtures)) is not None:
                raise NotChecked(f"the check returned {reprlib.repr(value)}; it must assert instead")

        if suite_of(pyfuncitem.nodeid) == SITE:
            pyfuncitem.obj = returning_nothing
        try:
            return (yield)
        finally:
            pyfuncitem.obj = function

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_makereport")
    def pytest_runtest_makereport_plainly(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> pytest.TestReport | None:
        """The message says it all, and formatting a traceback takes longer than fifty checks."""
        if not (call.excinfo and isinstance(call.excinfo.value, _OWN_ERRORS)):
            return None
        passing = copy(call)
        passing.excinfo = None
        report = pytest.TestReport.from_item_and_call(item, passing)
        error = call.excinfo.value
        if is_skip(error) or self._is_hidden_from_guests(item, error) or self._was_left_alone(error):
            report.outcome, report.longrepr = "skipped", (item.location[0], 0, f"Skipped: {error}")
        else:
            report.outcome = "failed"
            report.longrepr = (
                f"{'NotChecked' if isinstance(error, NotChecked) else 'AssertionError'}: {error}"
            )
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> _Report:
        report = yield
        report.sections = [(title, self._redactor.text(text)) for title, text in report.sections]
        if report.passed and call.when != "call":
            return report
        check = self._check(item, report, call.excinfo.value if call.excinfo else None)
        if check.outcome in ("failed", "not_checked"):
            check.attachments = _attachments(self._trail, check)
            if report.when != "teardown":  # pytest's reporters tell a failure from an error by this alone.
                report.when = "call" if check.outcome == "failed" else "setup"
            parts = [*check.notes, *(f"{each.title}\n{each.text}" for each in check.attachments)]
            report.longrepr = "\n\n".join([self._redactor.text(report.longreprtext), *parts])
        values = {"measured": check.measured, "limit": check.limit, "unit": check.unit}
        item.user_properties += [(name, value) for name, value in values.items() if value is not None]
        distributed = hasattr(item.config, "workerinput")
        report.railcheck = _for_xdist(check) if distributed else check  # type: ignore[attr-defined]
        return report

    def _check(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> Check:
        test_id, trail = item.nodeid, self._trail
        subjects = list(case_of(item).subjects)
        check = Check(
            id=test_id, suite=suite_of(test_id), name=name_of(test_id), outcome="passed", subjects=subjects
        )
        check.notes, check.carried_from = list(dict.fromkeys(trail.notes)), self._carried_from(report)
        if reading := trail.reading:
            values = (reading.measured, reading.limit)
            check.measured, check.limit = (
                self._redactor.text(v) if isinstance(v, str) else v for v in values
            )
            check.unit, check.limit_source = reading.unit or None, reading.source or None
        if report.passed:
            return check
        check.message = self._redactor.text(str(error).strip() or type(error).__name__)
        if self._was_left_alone(error):
            check.outcome, check.left_alone, check.requests = "not_applicable", True, list(trail.requests)
            return check
        if report.skipped and not hasattr(report, "wasxfail") and _is_reason_to_skip(item, error):
            check.outcome, check.out_of_scope = "not_applicable", check.message.startswith(OUT_OF_SCOPE)
            check.not_made = isinstance(error, NotChecked)
            return check
        if self._is_hidden_from_guests(item, error):
            check.outcome, check.out_of_scope = "not_applicable", True
            check.message = OUT_OF_SCOPE + guests.REASON
            return check
        # A site's own xfail must not stand in for a waiver, which has an owner and an end.
        report.outcome = "failed"
        vars(report).pop("wasxfail", None)
        check.outcome = (
            "failed" if isinstance(error, AssertionError | pytest.fail.Exception) else "not_checked"
        )
        if isinstance(error, Failure | NotChecked):
            check.cause, check.at, check.requests = error.cause, error.at, list(trail.requests)
            check.suspected = isinstance(error, Failure) and error.suspected
            check.switch_faults = error.faults if isinstance(error, SwitchFailure) else []
        elif isinstance(error, pytest.skip.Exception):
            check.message = report.longrepr = f"the check was skipped: {check.message}"
        elif check.outcome == "not_checked":
            check.message = f"the check broke with {type(error).__name__}: {check.message}"
        return check

    def _was_left_alone(self, error: BaseException | None) -> bool:
        return (
            self._is_idle_run and isinstance(error, NotChecked) and error.cause in ("node-busy", "no-partner")
        )

    def _is_hidden_from_guests(self, item: pytest.Item, error: BaseException | None) -> bool:
        if (
            not self._has_guests
            or suite_of(item.nodeid) == SITE
            or not guests.is_hidden(name_of(item.nodeid), error)
        ):
            return False
        fleet = item.config.stash[EVIDENCE].judged.fleet
        nodes = [fleet.node(subject.node) for subject in case_of(item).subjects] or fleet.nodes
        return all(node.is_virtual for node in nodes)

    def _carried_from(self, report: pytest.TestReport) -> str | None:
        """A pass is as old as its oldest evidence, and a failure as new as its newest."""
        if not self._history or report.skipped:
            return None
        runs = self._trail.runs
        earlier = [run for run in runs if run is not None]
        if not earlier or (report.failed and None in runs):
            return None
        return dated(self._history[max(earlier) if report.failed else min(earlier)])


def _is_reason_to_skip(item: pytest.Item, error: BaseException | None) -> bool:
    """A module that is missing is missing data, and only railcheck knows where its own checks apply."""
    if is_skip(error) or DOES_NOT_APPLY in item.stash:
        return True
    frames = traceback.walk_tb(error.__traceback__) if error else ()
    lacks_module = any(frame.f_code.co_name == "importorskip" for frame, _ in frames)
    return suite_of(item.nodeid) == SITE and not (
        lacks_module or (error and isinstance(error.__context__, ImportError))
    )


def _for_xdist(check: Check) -> dict[str, Any]:
    requests = [{name: getattr(request, name) for name in request.__slots__} for request in check.requests]
    faults = list(map(asdict, check.switch_faults))
    return check.model_dump(mode="json") | {"requests": requests, "switch_faults": faults}


def _attachments(trail: Trail, check: Check) -> list[Attachment]:
    outputs = {id(output): (node, output) for node, output in trail.outputs}
    files: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for node, path, content in trail.files:
        files[node][path] = content
    listings = [
        Attachment(
            title=f"{node}: files", text=shortened("\n".join(f"{p}: {c}" for p, c in contents.items()))
        )
        for node, contents in files.items()
    ]
    return [*listings, *(attachment_of(node, output, check) for node, output in outputs.values())][
        :_MOST_ATTACHMENTS
    ]
