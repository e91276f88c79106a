"""A whole run through the plugin's own pieces, without pytest's protocol and the pages, which cost most."""

import argparse
import inspect
import runpy
import warnings
from datetime import datetime, timezone
from functools import cache
from types import SimpleNamespace

import pytest
from pydantic_core import to_json

from railcheck.diagnose.findings import diagnose
from railcheck.diagnose.waivers import covering_waivers, split_waived
from railcheck.judge.checking import NotApplicable, is_skip, new_trail
from railcheck.measure.store import EVIDENCE_FOLDER, sums_sha256
from railcheck.plugin import fixtures
from railcheck.plugin.cluster_run import ClusterRun
from railcheck.plugin.collection import Collector
from railcheck.plugin.options import OPTIONS
from railcheck.plugin.outcomes import Outcomes
from railcheck.plugin.run_header import header_for, this_run
from railcheck.plugin.settings import settings_from
from railcheck.report.assemble import RunFacts, assemble
from railcheck.report.history import mark_carried_over
from railcheck.suite_files import SUITES, suites_root


class _Item:
    """What the plugin asks of pytest's items, and of its `metafunc`."""

    def __init__(self, config, path, function, marks, params=None, case_id=None):
        self.config, self.path, self.function, self.marks, self.stash = config, path, function, marks, {}
        self.definition, self.originalname = self, function.__name__
        self.name = self.originalname + (f"[{case_id}]" if case_id else "")
        self.nodeid = f"{path}::{self.name}"
        self.fixturenames = function.__code__.co_varnames[: function.__code__.co_argcount]
        self.cases = [self]
        if params:
            self.callspec = SimpleNamespace(params=params)

    own_markers = ()

    def listchain(self):
        return []

    def iter_markers(self, name=None):
        return (mark for mark in self.marks if name in (None, mark.name))

    def get_closest_marker(self, name):
        return next(self.iter_markers(name), None)

    def add_marker(self, decorator, append=True):
        self.marks = [*self.marks, decorator.mark]

    def parametrize(self, fixture, cases, ids, indirect):
        own = self.get_closest_marker("parametrize")
        variants = [({own.args[0]: each}, f"-{each}") for each in own.args[1]] if own else [({}, "")]
        self.cases = []
        for case, case_id in zip(cases, ids, strict=True):
            marks = [*self.marks, *(each.mark for each in getattr(case, "marks", ()))]
            value = case.values[0] if hasattr(case, "marks") else case
            self.cases += [
                _Item(self.config, self.path, self.function, marks, {fixture: value} | more, case_id + suffix)
                for more, suffix in variants
            ]


def lean_run(inventory, folder, arguments):
    """Its results, or raises pytest.UsageError. `-k` takes a word, or `not` and a word."""
    return lean_run_with_evidence(inventory, folder, arguments)[0]


def lean_run_with_evidence(inventory, folder, arguments):
    option = _parser().parse_args([f"--railcheck={inventory}", *arguments])
    started, settings = datetime.now(timezone.utc), settings_from(option)
    cluster_run = ClusterRun(settings, lambda progress: None)
    settings = cluster_run.narrow_to_idle() if option.idle else settings
    evidence = fixtures.Evidence(settings)
    config = SimpleNamespace(
        args_source=None,
        ArgsSource=pytest.Config.ArgsSource,
        rootpath=suites_root(),
        hook=SimpleNamespace(pytest_deselected=lambda items: None),
        stash={fixtures.EVIDENCE: evidence},
    )
    collector = Collector(config, settings)
    items = [item for item in _collect(collector, config) if _is_selected(item, option)]
    if not items:
        raise pytest.UsageError("the selection holds no test")
    plan = collector.plan(items)
    header = header_for(settings, option, plan, (), this_run(settings, plan, folder.name, started))
    try:
        cluster_run.begin(folder, header, plan.needs)
        cluster_run.run(plan.needs)
    finally:
        cluster_run.close()
    judged = evidence.judged = cluster_run.judged
    outcomes = Outcomes(settings)
    checks = [_judge(item, outcomes) for item in items]

    findings = diagnose(checks, judged)
    waivers = covering_waivers(checks, findings, settings.inventory)
    for check in checks:
        if check.id in waivers:
            check.outcome, check.notes = "waived", [*check.notes, "Waived"]
    findings, waived = split_waived(findings, checks)
    mark_carried_over(findings, checks, settings.history)
    changes, sums = cluster_run.changes_on_nodes, sums_sha256(folder / EVIDENCE_FOLDER)
    run = RunFacts(started, header, plan.defined, None, changes, sums, waivers, waived)
    results = assemble(run, checks, findings, judged)
    (folder / "results.json").write_bytes(to_json(results))
    return results, judged


@cache
def _parser():
    parser = argparse.ArgumentParser()
    for flag, attributes in OPTIONS.items():
        parser.add_argument(flag, **attributes)
    parser.add_argument("--railcheck")
    parser.add_argument("-k", dest="keyword", default="")
    parser.add_argument("-m", dest="markexpr", default="")
    parser.set_defaults(ignore=None, ignore_glob=None)
    return parser


@cache
def _functions():
    found = []
    for path in (path for suite in SUITES for path in sorted((suites_root() / suite).glob("test_*.py"))):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
            module = runpy.run_path(str(path))
        of_module = [module["pytestmark"].mark] if "pytestmark" in module else []
        found += [
            (f"{path.parent.name}/{path.name}", function, [*getattr(function, "pytestmark", ()), *of_module])
            for name, function in module.items()
            if name.startswith("test_")
        ]
    return found


def _collect(collector, config):
    items = []
    for path, function, marks in _functions():
        definition = _Item(config, path, function, marks)
        collector.pytest_generate_tests(definition)
        items += definition.cases
    for item in items:
        collector.pytest_itemcollected(item)
    collector.pytest_collection_modifyitems(items)
    return items


def _is_selected(item, option):
    word = option.keyword.removeprefix("not ")
    matches = (word in item.nodeid.partition("/")[2]) == (word == option.keyword)
    return matches and option.markexpr in ("", SUITES[item.path.partition("/")[0]])


def _judge(item, outcomes):
    request, error = SimpleNamespace(config=item.config, node=item), None
    with new_trail() as outcomes._trail:
        try:
            if skip := item.get_closest_marker("skip"):
                raise NotApplicable(skip.args[0])
            item.function(**{name: _value(name, request) for name in item.fixturenames})
        except Exception as raised:
            error = raised
    skipped = is_skip(error)
    report = SimpleNamespace(passed=error is None, skipped=skipped, failed=bool(error) and not skipped)
    return outcomes._check(item, report, error)


def _value(name, request):
    return _fixture(name)(request) if hasattr(fixtures, name) else request.node.callspec.params[name]


@cache
def _fixture(name):
    return inspect.unwrap(getattr(fixtures, name))
