"""What a run takes over from the folder that --resume or --rejudge names, but for its evidence."""

from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path

from railcheck.measure import store
from railcheck.measure.history import PastRun
from railcheck.measure.store import EVIDENCE_FOLDER
from railcheck.plugin.ids import SITE, function_of, name_of, suite_of
from railcheck.plugin.whole_suite import shipped_functions
from railcheck.report.history import history_of
from railcheck.report.run_folder import read_results


class EarlierRun:
    def __init__(self, folder: Path, *, rejudged: bool) -> None:
        """Raises EvidenceError or RunError."""
        self.folder = folder
        self.name = folder.resolve().name
        self.header = store.read_header(folder / EVIDENCE_FOLDER)
        self._rejudged = rejudged
        # A run that was killed has no results, and then only the sums themselves vouch for the evidence.
        results = read_results(folder) if (folder / "results.json").exists() else None
        if results and results.evidence_sha256 != store.sums_sha256(folder / EVIDENCE_FOLDER):
            raise store.EvidenceError(
                f"{folder / EVIDENCE_FOLDER / store.SUMS} was altered: results.json has another checksum"
            )
        self.has_finished = bool(results and not results.interrupted)
        self.history = history_of(results, self.name) if results else self._history_without_results()
        summarised = [node.name for node in results.nodes] if results else self.header.scope.loadable
        self.declared: list[str] = list(self.header.inventory.get("by_node", summarised))
        judged = [check.id for check in results.checks] if results else []
        self._functions = {
            *map(function_of, (*judged, *(self.header.left_out or ()))),
            *self.header.uncollected,
        }
        self._knows_its_functions = bool(results) and (self.header.format > 1 or self.header.selected is None)

    @property
    def tested_every_node(self) -> bool:
        return "--nodes " not in self.header.selection

    @property
    def site_functions(self) -> list[str]:
        """They belong to the whole suite from then on, so that dropping one cannot hide its failure."""
        return sorted(function for function in self._functions if suite_of(function) == SITE)

    @property
    def newer_checks(self) -> list[str]:
        """The shipped checks that its evidence was not gathered for."""
        unknown = (
            each for each in shipped_functions() if self._knows_its_functions and each not in self._functions
        )
        return [*self.header.newer_checks, *map(name_of, unknown)] if self._rejudged else []

    def selects(self, test_id: str) -> bool:
        """Its own selection, and what is like that among the tests that it did not have."""
        if self.header.selected is None or test_id in self._selected:
            return True
        if self.header.left_out is None or test_id in self._left_out:
            return False
        is_new = function_of(test_id) not in self._functions and not self._rejudged
        return function_of(test_id) in self._selected_functions or (
            is_new and suite_of(test_id) in self._whole_suites
        )

    @cached_property
    def _selected(self) -> frozenset[str]:
        return frozenset(self.header.selected or ())

    @cached_property
    def _left_out(self) -> frozenset[str]:
        return frozenset(self.header.left_out or ())

    @cached_property
    def _selected_functions(self) -> set[str]:
        return set(map(function_of, self._selected))

    @cached_property
    def _whole_suites(self) -> set[str]:
        return set(map(suite_of, self._selected)) - set(map(suite_of, self._left_out))

    def _history_without_results(self) -> list[PastRun]:
        written = (self.folder / EVIDENCE_FOLDER / store.HEADER).stat().st_mtime
        this = self.header.run or PastRun(
            name=self.name, started=datetime.fromtimestamp(written, timezone.utc)
        )
        return [*self.header.history, this]
