"""The main process: measure after collection, gather the outcomes, then diagnose and report."""

import gc
import shlex
import shutil
from collections.abc import Callable, Generator
from datetime import datetime, timezone
from itertools import islice

import pytest

from railcheck.diagnose.findings import diagnose
from railcheck.diagnose.results import Check
from railcheck.diagnose.waivers import covering_waivers, split_waived
from railcheck.measure.load_phases import Progress
from railcheck.measure.store import EVIDENCE_FOLDER, Header, sums_sha256
from railcheck.plugin.allure_files import AllureFilter, AllureFolder
from railcheck.plugin.cluster_run import ClusterRun
from railcheck.plugin.collection import Collector, Plan
from railcheck.plugin.display import Display
from railcheck.plugin.fixtures import EVIDENCE
from railcheck.plugin.folder import claim_folder, discard_reports
from railcheck.plugin.held_failures import HeldFailures
from railcheck.plugin.interruptions import Interruptions
from railcheck.plugin.maxfail import failures_so_far
from railcheck.plugin.not_run import report_interruption, report_not_run
from railcheck.plugin.outcomes import check_in
from railcheck.plugin.release_memory import ReleaseMemory
from railcheck.plugin.run_header import header_for, this_run
from railcheck.plugin.settings import Settings
from railcheck.plugin.tests_page import TestsPage
from railcheck.report import terminal
from railcheck.report.assemble import RunFacts, assemble
from railcheck.report.history import mark_carried_over
from railcheck.report.results import Results
from railcheck.report.text import counted
from railcheck.report.writing import write_reports

EXIT_CODES = {"accepted": 0, "rejected": 1, "incomplete": 10}


class Controller:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        collector: Collector,
        held: HeldFailures,
        display: Display,
        cluster_run: ClusterRun,
    ) -> None:
        self._held = held
        self._config = config
        self._settings = settings
        self._collector = collector
        self._started = datetime.now(timezone.utc)
        self._display = display
        self._cluster_run = cluster_run
        self.folder = claim_folder(
            config.option.report_dir, settings.inventory.document.cluster, self._started
        )
        self._page = TestsPage(config, self.folder)
        self._interruptions = Interruptions(config)
        self._allure = AllureFolder(config, self.folder)
        reporters = (self._display, self._page, self._allure, AllureFilter(config, settings, self.folder))
        for plugin in *reporters, self._interruptions, ReleaseMemory(config):
            config.pluginmanager.register(plugin)
        self._plan: Plan | None = None
        self._header: Header
        self._checks: dict[str, Check] = {}
        self._broken_files: list[str] = []
        self._write_error: OSError | None = None
        self._results: Results | None = None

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
        run = this_run(self._settings, plan, self.folder.name, self._started)
        self._header = header_for(self._settings, self._config.option, plan, self._collector.wanted_ids, run)
        try:
            self._cluster_run.begin(self.folder, self._header, plan.needs)
            self._plan = plan
            self._measure_until_stopped(plan)
        except OSError as error:
            self._cluster_run.close()
            self._write_error = error
            pytest.exit("the evidence cannot be stored", pytest.ExitCode.INTERNAL_ERROR)
        self._config.stash[EVIDENCE].judged = self._cluster_run.judged
        self._display.progress(Progress(f"Judging {counted(len(plan.selected), 'check')}"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        check = check_in(report)
        if check and not _would_hide(check, self._checks.get(check.id)):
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
        if exitstatus == pytest.ExitCode.INTERRUPTED and not (session.shouldstop or self._maxfail_reached()):
            self._interruptions.note()
        self._checks |= self._held.checks()
        stopped_after = session.shouldfail
        report_not_run(self._config, self._plan, self._checks)
        if stopped_after:  # pytest would count the checks that it never reached as further failures.
            session.shouldfail = stopped_after
        results = self._results = self._page.results = self._conclude(self._plan)
        if results.interrupted and not self._wrong_checks():
            report_interruption(self._config, results.interrupted)
        session.exitstatus = (
            pytest.ExitCode.INTERRUPTED if results.interrupted else EXIT_CODES[results.verdict]
        )

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last(self, session: pytest.Session) -> Generator[None, None, None]:
        """Around pytest's own reports and closing lines, so that the verdict stays on the screen."""
        self._interruptions.only_note_from_now()
        try:
            yield
            if self._results:
                self._page.copy_into_folder()
                self._allure.publish()
        except OSError as error:
            self._write_error = self._write_error or error
            self._results, session.exitstatus = None, pytest.ExitCode.INTERNAL_ERROR
        if self._results:
            terminal.summary(self._results, self.folder, self._display.console())
        elif self._write_error:
            self._display.line(self._disk_message(self._write_error))

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if self._results is None:
            self._page.discard()
            self._allure.discard()
            discard_reports(self.folder)
        if self._plan is None:  # Without evidence there is nothing to resume.
            shutil.rmtree(self.folder, ignore_errors=True)

    def _measure_until_stopped(self, plan: Plan) -> None:
        try:
            self._cluster_run.run(plan.needs, self._maxfail(plan))
        except KeyboardInterrupt:
            self._interruptions.note()
            self._cluster_run.close()
            self._display.line("Stopped. Judging what was measured; Ctrl-C skips that.")

    def _maxfail(self, plan: Plan) -> Callable[[], bool]:
        """Where the inventory excuses some failures, only the tests can tell which count."""
        most, document = self._config.option.maxfail, self._settings.inventory.document
        if not most or document.waivers or document.out_of_scope:
            return lambda: False
        return lambda: sum(1 for _ in islice(failures_so_far(plan, self._cluster_run.judged), most)) == most

    def _wrong_checks(self) -> int:
        return sum(check.outcome in ("failed", "not_checked") for check in self._checks.values())

    def _maxfail_reached(self) -> bool:
        return 0 < (self._config.option.maxfail or 0) <= self._wrong_checks()

    def _disk_message(self, error: OSError) -> str:
        advice = f"go on with --resume={self.folder}" if self._plan else "run again"
        where = error.filename or self.folder
        return f"Cannot write to {where}: {error.strerror}. There is no verdict. Mend that, then {advice}"

    def _conclude(self, plan: Plan) -> Results:
        settings, judged = self._settings, self._cluster_run.judged
        checks = [self._checks[test_id] for test_id in plan.selected]
        findings = diagnose(checks, judged)
        waivers = covering_waivers(checks, findings, settings.inventory)
        self._held.release(waivers)
        findings, waived_findings = split_waived(findings, checks)
        mark_carried_over(findings, checks, settings.history)
        try:
            if not self._interruptions.reason:
                with self._interruptions.allowed():
                    self._cluster_run.read_rma_logs(findings)
        except KeyboardInterrupt:
            self._display.line("Stopped. The bundles will lack those logs.")
        self._cluster_run.close()
        # The reports need the room of pytest's items. Earlier, the pause would have starved the heartbeats.
        gc.collect()
        run = RunFacts(
            started=self._started,
            header=self._header,
            defined=plan.defined,
            interrupted=self._interruptions.reason,
            changes_on_nodes=self._cluster_run.changes_on_nodes,
            evidence_sha256=sums_sha256(self.folder / EVIDENCE_FOLDER),
            waivers=waivers,
            waived_findings=waived_findings,
            resume_command=shlex.join(
                ("railcheck", "run", str(settings.inventory.path), f"--resume={self.folder}")
            ),
        )
        results = assemble(run, checks, findings, judged)
        self._display.line(f"The verdict is {results.verdict}. Writing the reports.")
        write_reports(results, judged, self.folder)
        self._page.add_counts(results)
        return results


def _would_hide(check: Check, earlier: Check | None) -> bool:
    """A test reports again after each subtest and for a broken clean-up. Its worst outcome stands."""
    gravity = {"failed": 2, "not_checked": 1}
    return earlier is not None and gravity.get(earlier.outcome, 0) >= max(1, gravity.get(check.outcome, 0))
