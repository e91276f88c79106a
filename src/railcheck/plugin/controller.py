"""The main process: measure after collection, gather the outcomes, then diagnose and report."""

import shutil
import signal
from collections.abc import Generator
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from railcheck.diagnose.findings import diagnose
from railcheck.diagnose.results import Check
from railcheck.measure import earlier
from railcheck.measure.campaign import Progress
from railcheck.measure.store import EvidenceError, Header, sums_sha256
from railcheck.plugin.collection import Collector, Plan, name_of, suite_of
from railcheck.plugin.display import Display
from railcheck.plugin.fixtures import EVIDENCE
from railcheck.plugin.folder import claim_folder
from railcheck.plugin.measuring import Measuring
from railcheck.plugin.outcomes import check_in
from railcheck.plugin.settings import EVIDENCE as EVIDENCE_FOLDER
from railcheck.plugin.settings import Settings
from railcheck.plugin.tests_page import TestsPage
from railcheck.plugin.waivers import waiver_uses
from railcheck.report import terminal
from railcheck.report.assemble import RunFacts, assemble
from railcheck.report.results import Results
from railcheck.report.writing import write_reports

EXIT_CODES = {"accepted": 0, "rejected": 1, "incomplete": 10}
_SELECTING_OPTIONS = {"-k": "keyword", "-m": "markexpr", "--nodes": "nodes", "--partners": "partners"}


class Controller:
    def __init__(self, config: pytest.Config, settings: Settings, collector: Collector) -> None:
        self._config = config
        self._settings = settings
        self._collector = collector
        self._started = datetime.now(timezone.utc)
        self._display = Display(config)
        try:
            self._measuring = Measuring(settings, self._display.progress)
        except (ValueError, EvidenceError) as error:
            raise pytest.UsageError(str(error)) from None
        config.add_cleanup(self._measuring.close)
        self.folder = claim_folder(
            config.option.report_dir, settings.inventory.document.cluster, self._started
        )
        self._page = TestsPage(config, self.folder)
        config.pluginmanager.register(self._page)
        self._plan: Plan | None = None
        self._header: Header
        self._checks: dict[str, Check] = {}
        self._broken_files: list[str] = []
        self._interrupted: str | None = None
        self._write_error: OSError | None = None
        self._results: Results | None = None

    def pytest_sessionstart(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                previous = signal.signal(number, self._interrupt)
                self._config.add_cleanup(partial(_restore, number, previous))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed or report.skipped:  # A file that skips itself would vanish from the verdict.
            self._broken_files.append(f"{report.nodeid} could not be collected:\n{report.longreprtext}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if not self._config.pluginmanager.has_plugin("dsession"):
            self.measure(self._collector.plan(session.items))

    def measure(self, plan: Plan) -> None:
        if self._broken_files:
            raise pytest.UsageError(self._broken_files[0])
        if not plan.selected:
            raise pytest.UsageError("the selection holds no test, so nothing was measured")
        self._header = self._describe(plan)
        try:
            self._measuring.begin(self.folder, self._header)
            self._plan = plan
            self._measuring.run(plan.needs)
        except KeyboardInterrupt:
            self._interrupted = self._interrupted or "Interrupted"
            self._measuring.close()
            self._display.line("Stopped. Judging what was measured; interrupt again to skip that.")
        except OSError as error:
            self._measuring.close()
            self._write_error = error
            pytest.exit(self._disk_message(), pytest.ExitCode.INTERNAL_ERROR)
        self._config.stash[EVIDENCE].assessor = self._measuring.assessor
        self._display.progress(Progress(f"Judging {len(plan.selected):,} checks"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        check = check_in(report)
        # A clean-up that breaks must not hide the failure before it.
        if check and (report.when != "teardown" or self._checks[check.id].outcome != "failed"):
            self._checks[check.id] = report.railcheck = check  # type: ignore[attr-defined]
            self._display.judged(len(self._checks), len(self._plan.selected) if self._plan else 0)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        check = check_in(report)
        return self._display.status(check.outcome) if check else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._plan is None or self._write_error or exitstatus == pytest.ExitCode.INTERNAL_ERROR:
            return
        if (
            exitstatus == pytest.ExitCode.INTERRUPTED
            and not session.shouldstop
            and not self._maxfail_reached()
        ):
            self._interrupted = self._interrupted or "Interrupted"
        self._report_unrun(self._plan)
        try:
            self._results = self._page.results = self._conclude(self._plan)
        except OSError as error:
            self._write_error = error
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR
            return
        session.exitstatus = (
            pytest.ExitCode.INTERRUPTED if self._interrupted else EXIT_CODES[self._results.verdict]
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last(self) -> Generator[None, None, None]:
        """After pytest's own closing lines, so that the verdict stays on the screen."""
        yield
        if self._results:
            self._page.copy_into_folder()
            terminal.summary(self._results, self.folder, self._display.console())
        elif self._write_error:
            self._display.line(self._disk_message())

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if self._plan is None:  # It holds only pytest's empty reports, which would pass for a run.
            shutil.rmtree(self.folder, ignore_errors=True)
        elif self._results is None:
            self._page.discard()

    def _interrupt(self, number: int, _frame: Any) -> None:
        self._interrupted = f"Interrupted by {signal.Signals(number).name}"
        if number == signal.SIGHUP:
            self._display.hang_up()
        raise KeyboardInterrupt(self._interrupted)

    def _maxfail_reached(self) -> bool:
        wrong = sum(check.outcome in ("failed", "not_checked") for check in self._checks.values())
        return 0 < (self._config.option.maxfail or 0) <= wrong

    def _disk_message(self) -> str:
        return f"Cannot write to {self.folder}: {self._write_error}. Make room, then go on with --resume."

    def _describe(self, plan: Plan) -> Header:
        settings, option = self._settings, self._config.option
        words = [
            f"{flag} {value}" for flag, name in _SELECTING_OPTIONS.items() if (value := getattr(option, name))
        ]
        words += [*self._collector.wanted_ids, *(["--lf"] if getattr(option, "lf", False) else [])]
        words += [f"--ignore {path}" for path in (*(option.ignore or ()), *(option.ignore_glob or ()))]
        if settings.earlier:
            words = [settings.earlier.selection, *(word for word in words if not word.startswith("--nodes"))]
        narrowed = len(plan.selected) < plan.defined or option.ignore or option.ignore_glob
        return Header(
            scope=settings.scope,
            simulated=settings.simulated,
            sim_seed=settings.seed,
            baseline=settings.baseline_path,
            selected=list(plan.selected) if narrowed else None,
            selection=" ".join(filter(None, words)),
            inventory=earlier.describe(settings.inventory),
        )

    def _report_unrun(self, plan: Plan) -> None:
        """Through pytest's own hook, so that JUnit shows them and --lf remembers them."""
        for test_id, subjects in plan.selected.items():
            if test_id not in self._checks:
                check = Check(
                    id=test_id,
                    suite=suite_of(test_id),
                    name=name_of(test_id),
                    outcome="not_checked",
                    subjects=list(subjects),
                    message="the run ended before this check",
                    cause="not-run",
                )
                location = (test_id.partition("::")[0], None, check.name)
                for report in (
                    pytest.TestReport(
                        test_id, location, {}, "failed", check.message, "call", railcheck=check
                    ),
                    pytest.TestReport(test_id, location, {}, "passed", None, "teardown"),
                ):
                    self._config.hook.pytest_runtest_logreport(report=report)

    def _conclude(self, plan: Plan) -> Results:
        settings, assessor = self._settings, self._measuring.assessor
        checks = [self._checks[test_id] for test_id in plan.selected]
        findings = diagnose(checks, assessor)
        try:
            self._measuring.read_dossiers(findings)
        except KeyboardInterrupt:
            self._display.line("Stopped. The bundles will lack those logs.")
        self._measuring.close()
        run = RunFacts(
            started=self._started,
            header=self._header,
            defined=plan.defined,
            interrupted=self._interrupted,
            resumed_from=_name(settings.resume),
            rejudged_from=_name(settings.rejudge),
            evidence_sha256=sums_sha256(self.folder / EVIDENCE_FOLDER),
            waivers=waiver_uses(checks, settings.inventory),
        )
        results = assemble(run, checks, findings, assessor)
        write_reports(results, assessor, self.folder)
        return results


def _restore(number: int, handler: Any) -> None:
    signal.signal(number, handler)


def _name(run: Path | None) -> str | None:
    return run.resolve().name if run else None
