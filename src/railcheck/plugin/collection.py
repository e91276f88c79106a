"""Collect every check that the inventory defines, narrow them to the selection, and plan for what is left."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from railcheck.judge.subject import Subject
from railcheck.measure.needs import Needs
from railcheck.measure.schedule import Schedule
from railcheck.plugin.cases import Cases, case_of
from railcheck.plugin.ids import SITE, function_of, suite_of
from railcheck.plugin.markers import PER_CASE
from railcheck.plugin.settings import Settings
from railcheck.plugin.whole_suite import shipped_functions, site_functions
from railcheck.suite_files import SUITES

DOES_NOT_APPLY = pytest.StashKey[bool]()
"""On the tests that railcheck itself skips."""


@dataclass(frozen=True, slots=True)
class Plan:
    selected: dict[str, tuple[Subject, ...]]
    """By test id."""
    left_out: list[str]
    """The ids of the tests that were collected, and not selected."""
    uncollected: list[str]
    """Test functions of the whole suite that pytest never saw."""
    needs: Needs

    @property
    def defined(self) -> int:
        """A function that was not collected counts once, as its cases are unknown."""
        return len(self.selected) + len(self.left_out) + len(self.uncollected)


class Collector:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config = config
        self._settings = settings
        self._cases = Cases(Schedule(settings.inventory, settings.scope), settings.newer_checks)
        self._site = [path.resolve() for path in settings.inventory.document.site_checks]
        self._collected: list[str] = []
        self._has_broken_file = False
        # Paths and ids select rather than collect, so that the run knows how much it leaves out.
        given = config.args if config.args_source == config.ArgsSource.ARGS else []
        self.wanted_ids = [self._as_id(argument) for argument in given if argument != str(config.inipath)]
        config.args = [str(path) for path in (*(config.rootpath / suite for suite in SUITES), *self._site)]

    def pytest_sessionstart(self) -> None:
        # With --lf this would skip whole files, and a site's check among them, whose id is not its path.
        if skipper := self._config.pluginmanager.get_plugin("lfplugin-collwrapper"):
            self._config.pluginmanager.unregister(skipper)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module:
        module: pytest.Module = pytest.Module.from_parent(
            parent, path=module_path, nodeid=self._id_of(module_path)
        )
        module.add_marker(suite_of(module.nodeid))
        return module

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._has_broken_file |= not report.passed  # The controller says why.

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item.nodeid)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        self._cases.parametrize(metafunc)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._require_site_checks(items)
        _require_distinct_ids(items)
        for item in items:
            if not self._settings.scope.nodes:
                item.add_marker(pytest.mark.skip("no node is free"), append=False)
            elif _runs_once(item) and (reason := self._cases.why_not_once(item)):
                item.add_marker(pytest.mark.skip(reason))
            if item.get_closest_marker("skip"):
                item.stash[DOES_NOT_APPLY] = True
        kept = self._named(items) if self.wanted_ids else items
        if earlier := self._settings.earlier:
            kept = [item for item in kept if earlier.selects(item.nodeid)]
        if len(kept) < len(items):
            chosen = set(kept)
            self._config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
            items[:] = kept

    def plan(self, items: list[pytest.Item]) -> Plan:
        needs = Needs()
        for item in items:
            if not item.get_closest_marker("skip"):
                self._cases.add_needs(item, needs)
        if any(request.rails for request in needs.requests):
            # A slow port is confirmed only once its path is known to carry full-size frames.
            needs.probes.setdefault("ping", set()).update(map(Subject, self._settings.scope.loadable))
        selected = {item.nodeid: case_of(item).subjects for item in items}
        left_out = [test_id for test_id in self._collected if test_id not in selected]
        return Plan(selected, left_out, self._uncollected(), needs)

    def _uncollected(self) -> list[str]:
        earlier, seen = self._settings.earlier, set(map(function_of, self._collected))
        whole = [
            *shipped_functions(),
            *site_functions(self._site),
            *(earlier.site_functions if earlier else ()),
        ]
        return [function for function in dict.fromkeys(whole) if function not in seen]

    def _named(self, items: list[pytest.Item]) -> list[pytest.Item]:
        def matches(item: pytest.Item, wanted: str) -> bool:
            rest = item.nodeid.removeprefix(wanted)
            return item.nodeid.startswith(wanted) and (
                not wanted or not rest or rest.startswith(("/", "::", "["))
            )

        for wanted in self.wanted_ids:
            if not any(matches(item, wanted) for item in items):
                raise pytest.UsageError(f"no test matches {wanted}; --collect-only lists them")
        return [item for item in items if any(matches(item, wanted) for wanted in self.wanted_ids)]

    def _require_site_checks(self, items: list[pytest.Item]) -> None:
        files = {item.path.resolve() for item in items if item.nodeid.startswith(f"{SITE}/")}
        for path in self._site:
            if not self._has_broken_file and not any(file.is_relative_to(path) for file in files):
                raise pytest.UsageError(f"site_checks: {path} holds no test; name the files test_*.py")

    def _as_id(self, argument: str) -> str:
        path, mark, rest = argument.partition("::")
        known = Path(path).exists() and self._id_of(Path(path))
        return (path.rstrip("/") if known is False or known is None else known) + mark + rest

    def _id_of(self, path: Path) -> str | None:
        path = path.resolve()
        for root in self._site:
            if path.is_relative_to(root):
                # Several folders may each have a file of the same name.
                base = root if root.is_dir() and len(self._site) == 1 else root.parent
                return Path(SITE, path.relative_to(base)).as_posix()
        root = self._config.rootpath.resolve()
        return "/".join(path.relative_to(root).parts) if path.is_relative_to(root) else None


def _runs_once(item: pytest.Item) -> bool:
    return set(PER_CASE).isdisjoint(getattr(item, "fixturenames", ()))


def _require_distinct_ids(items: list[pytest.Item]) -> None:
    """Or one check's pass would take the place of the other's failure."""
    paths: dict[str, Path] = {}
    for item in items:
        if (other := paths.setdefault(item.nodeid, item.path)) != item.path:
            raise pytest.UsageError(
                f"site_checks: {other} and {item.path} both give the id {item.nodeid}; rename one file"
            )
