"""Ask the shipped checks of nodes and ports, whichever of them were selected.

Blame and resuming must know what is wrong on a node even where the selection does not report it.
"""

import inspect
import runpy
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import pytest

from railcheck.judge.applicability import skip_reason
from railcheck.judge.checking import Failure, NotApplicable, NotChecked, new_trail
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import Measurement
from railcheck.suite_files import SUITES, suites_root

_FIXTURES = frozenset({"node", "port", "fleet", "fabric", "limits", "load"})


@dataclass(frozen=True, slots=True)
class Answer:
    check: str
    subject: Subject
    error: Failure | NotChecked | NotApplicable | None
    """None for a pass."""


@dataclass(frozen=True, slots=True)
class _Check:
    function: Callable[..., None]
    fixtures: tuple[str, ...]
    marks: list[pytest.Mark]

    def marked(self, name: str) -> list[pytest.Mark]:
        return [mark for mark in self.marks if mark.name == name]


def static_answers(fleet: Fleet, name: str) -> list[Answer]:
    """Of the checks that need only the node's facts."""
    return fleet.once(_static_answers, name)


def load_answers(judged: JudgedRun, name: str) -> list[Answer]:
    """Of the checks of what the load did to the node, as far as the load that ran can answer them."""
    return [
        answer
        for check in shipped_checks().values()
        if any(_had_its_load(judged, mark, name) for mark in check.marked("loads"))
        for answer in _ask(check, judged.fleet, name, {"load": judged.load})
    ]


@cache
def shipped_checks() -> dict[str, _Check]:
    """By name: those that are about one node or one port."""
    checks = {}
    for path in sorted(path for suite in SUITES for path in (suites_root() / suite).glob("test_*.py")):
        with warnings.catch_warnings():  # Outside a run, pytest does not know the marks.
            warnings.simplefilter("ignore", pytest.PytestUnknownMarkWarning)
            module = runpy.run_path(str(path))
        of_module = [module["pytestmark"].mark] if "pytestmark" in module else []
        for name, function in module.items():
            fixtures = tuple(inspect.signature(function).parameters) if name.startswith("test_") else ()
            if _FIXTURES.issuperset(fixtures) and {"node", "port"}.intersection(fixtures):
                checks[name] = _Check(function, fixtures, [*of_module, *getattr(function, "pytestmark", ())])
    return checks


def _had_its_load(judged: JudgedRun, mark: pytest.Mark, name: str) -> bool:
    """Counters and logs show errors under any load. GPU samples and a soak's rates need their own."""
    benchmark, needs_gpus = mark.args[0], mark.kwargs.get("gpus_working")
    if not (needs_gpus or benchmark.intervals):
        return True
    requests = judged.schedule.requests_of(benchmark, name)
    return any(map(judged.attempts, requests)) and (not needs_gpus or _gpus_worked(judged, requests, name))


def _gpus_worked(judged: JudgedRun, requests: list[Request], name: str) -> bool:
    # GPUs are sampled while they send, which a mere partner may do on only some rails, in a retest.
    rails = {rail for request in requests for node, rail in request.ends if node == name}
    if rails != {request.rails[0] for request in requests if request.rails and request.nodes[0] == name}:
        return False
    with new_trail():
        try:
            Measurement(judged, requests).require_working_gpus(name)
        except NotChecked:
            return False
    return True


def _static_answers(fleet: Fleet, name: str) -> list[Answer]:
    static = (check for check in shipped_checks().values() if "load" not in check.fixtures)
    return [answer for check in static for answer in _ask(check, fleet, name, {})]


def _ask(check: _Check, fleet: Fleet, name: str, fixtures: Mapping[str, object]) -> Iterator[Answer]:
    node, document = fleet.node(name), fleet.inventory.document
    ports: list[Port | None] = [None]
    if "port" in check.fixtures:
        ports = [*(node.ports if check.marked("other_hcas") else node.rails)]
    for port in ports:
        values: dict[str, object] = {"node": node, "port": port, "fleet": fleet, "fabric": document.fabric}
        values |= {"limits": document.limits, **fixtures}
        subject = port.subject if port else Subject(name)
        yield Answer(check.function.__name__, subject, _error(check, node, port, values))


def _error(
    check: _Check, node: Node, port: Port | None, values: Mapping[str, object]
) -> Failure | NotChecked | NotApplicable | None:
    for mark in check.marked("only"):
        if reason := skip_reason(mark.args, node.inventory, node.spec, port.spec if port else None):
            return NotApplicable(reason)
    with new_trail():
        try:
            check.function(**{fixture: values[fixture] for fixture in check.fixtures})
        except (Failure, NotChecked, NotApplicable) as error:
            return error.with_traceback(None)
        except Exception as error:  # pytest would survive it too, and report the check as not made.
            return NotChecked(f"the check broke with {type(error).__name__}: {error}")
    return None
