"""From a test function to its cases, and from a case to what must be measured for it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from railcheck.inventory.ranges import node_set
from railcheck.judge.applicability import skip_reason
from railcheck.judge.benchmark import Benchmark, Groups, subjects_of
from railcheck.judge.catalogue import perftest
from railcheck.judge.catalogue.dcgm import DIAGNOSTIC
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.needs import Needs
from railcheck.measure.schedule import Schedule
from railcheck.measure.shapes.case import Case
from railcheck.plugin import markers
from railcheck.plugin.markers import benchmark_of

OUT_OF_SCOPE = "out of scope: "
NEWER_THAN_RUN = "the check is newer than the run that is judged again"
_NO_CASE = Case("none", ())


def case_of(item: pytest.Item) -> Case:
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((value for value in values if isinstance(value, Case)), _NO_CASE)


class Cases:
    def __init__(self, schedule: Schedule, newer: Collection[str] = ()) -> None:
        self._newer = newer
        self._schedule = schedule
        self._inventory = schedule.inventory
        self._nodes = [schedule.inventory.nodes[name] for name in schedule.scope.nodes]

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        definition = metafunc.definition
        markers.require_sound(definition, metafunc.fixturenames)
        fixture = next((name for name in reversed(markers.PER_CASE) if name in metafunc.fixturenames), None)
        if fixture is None:
            return
        benchmark = benchmark_of(definition)
        reasons: dict[Case, str | None]
        if reason := (benchmark and self._schedule.skip_reason(benchmark)):
            reasons = {_NO_CASE: reason}
        else:
            reasons = {
                case: self._why_not(definition, case) for case in self._cases(definition, fixture, benchmark)
            }
        # What applies nowhere is one skipped test, not one for every port.
        if all(reason and not reason.startswith(OUT_OF_SCOPE) for reason in reasons.values()):
            reasons = {_NO_CASE: next(iter(reasons.values()), "the inventory declares no rails")}
        cases = [
            pytest.param(case, marks=pytest.mark.skip(why)) if why else case for case, why in reasons.items()
        ]
        metafunc.parametrize(fixture, cases, ids=[case.id for case in reasons], indirect=True)

    def why_not_once(self, item: pytest.Item) -> str | None:
        """For a test that is about the whole cluster, and so has no cases."""
        benchmark = benchmark_of(item)
        return (benchmark and self._schedule.skip_reason(benchmark)) or self._why_not(item, _NO_CASE)

    def add_needs(self, item: pytest.Item, needs: Needs) -> None:
        case, fixtures = case_of(item), getattr(item, "fixturenames", ())
        if case is _NO_CASE and (benchmark := benchmark_of(item)):  # It is about all of that load.
            needs.leaf_load |= benchmark is perftest.LEAF_LOAD
            requests = tuple(
                self._schedule.requests(perftest.WRITE if benchmark is perftest.LEAF_LOAD else benchmark)
            )
            case = Case("", tuple(map(Subject, self._schedule.scope.nodes)), requests)
        measures = item.get_closest_marker("measures")
        compares = bool(measures and measures.kwargs.get("fleet"))
        needs.requests |= dict.fromkeys(case.requests)
        if compares:
            needs.compared |= dict.fromkeys(case.requests)
        markers.add_needs(item, case.subjects, needs)
        if not case.subjects and any(mark.args == ("ping",) for mark in item.iter_markers("probe")):
            needs.probes["ping"].update(map(Subject, self._schedule.scope.nodes))
        # A site may still ask for DCGM's diagnostic as a probe.
        subjects = needs.probes.pop(DIAGNOSTIC.name, ())
        if subjects and not self._schedule.skip_reason(DIAGNOSTIC):
            needs.requests |= {Request(DIAGNOSTIC.name, (each.node,)): None for each in subjects}
        if any(request.rails for request in case.requests):
            # Without knowing the leaves, a slow one would pass for many slow ports.
            needs.probes.setdefault("ib-fabric", set())
        if measures and self._runs_in_pods(benchmark_of(item)):
            return  # Such a job needs no access to the nodes.
        needs.facts.update(subject.node for subject in case.subjects)
        needs.whole_fleet |= "fleet" in fixtures or ("switches" in fixtures and not case.requests)
        needs.all_loadable |= bool(case.requests)

    def _runs_in_pods(self, benchmark: Benchmark | None) -> bool:
        is_launched = benchmark is not None and isinstance(benchmark.shape, Groups)
        return is_launched and not self._inventory.document.nccl.ranks_run_on_hosts

    def _cases(self, definition: pytest.Item, fixture: str, benchmark: Benchmark | None) -> list[Case]:
        if fixture == "measurement":
            assert benchmark, "markers.require_sound has seen to it"
            return self._schedule.cases(benchmark)
        if fixture == "node":
            cases = [Case(node.name, (Subject(node.name),)) for node in self._nodes]
        else:
            everything = definition.get_closest_marker("other_hcas")
            ports = (port for node in self._nodes for port in (node.ports if everything else node.rails))
            cases = [Case(f"{port.node}-{port.label}", (Subject(port.node, port.label),)) for port in ports]
        return list(self._with_load(cases, benchmark)) if benchmark else cases

    def _with_load(self, cases: list[Case], benchmark: Benchmark) -> Iterator[Case]:
        """Each with the first measurement in which it sends, and the first in which it receives."""
        requests: defaultdict[Subject, dict[object, Request]] = defaultdict(dict)
        for request in self._schedule.requests(benchmark):
            for role, subject in enumerate(subjects_of(self._inventory, request)):
                requests[subject].setdefault(role, request)
                requests[Subject(subject.node)].setdefault((role, subject), request)
        for case in cases:
            if own := requests[case.subjects[0]]:
                yield replace(case, requests=tuple(dict.fromkeys(own.values())))
            elif len(self._schedule.scope.loadable) < 2:
                yield case

    def _why_not(self, definition: pytest.Item, case: Case) -> str | None:
        subject = case.subjects[0] if len(case.subjects) == 1 else None
        node = self._inventory.nodes[subject.node] if subject else None
        port = next((p for p in node.ports if p.label == subject.hca), None) if node and subject else None
        benchmark = benchmark_of(definition)
        if definition.get_closest_marker("loads") and self._runs_in_pods(benchmark):
            return "the job runs in pods, and the nodes are not reached"
        traits = [trait for mark in definition.iter_markers("only") for trait in mark.args]
        traits += benchmark.only if benchmark and case.requests else ()
        if reason := skip_reason(traits, self._inventory, node, port):
            return reason
        name = getattr(definition, "originalname", definition.name)
        if name in self._newer:
            return NEWER_THAN_RUN
        for entry in self._inventory.document.out_of_scope:
            if fnmatchcase(name, entry.check) and (
                entry.nodes is None or _touches(case, node_set(entry.nodes))
            ):
                return OUT_OF_SCOPE + entry.reason
        return None


def _touches(case: Case, nodes: frozenset[str]) -> bool:
    """A pair matches by either end. A larger group only as a whole, or one node could excuse them all."""
    names = {subject.node for subject in case.subjects}
    return bool(names) and (not names.isdisjoint(nodes) if len(names) <= 2 else names <= nodes)
