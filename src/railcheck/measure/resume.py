"""Take an earlier run's evidence into a new run, to resume it or to judge it again."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import cached_property

from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.judge import state
from railcheck.judge.benchmark import OnNode, PortPairs, subjects_of
from railcheck.judge.catalogue import BENCHMARKS, perftest
from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.facts.caching import if_known
from railcheck.judge.load import SAMPLES, whole_lines
from railcheck.judge.records import Attempt, Readings, Records, Request
from railcheck.judge.state import Aspect
from railcheck.judge.subject import Subject
from railcheck.judge.switches.counters import read_counters
from railcheck.measure.asking import static_answers
from railcheck.measure.history import PastRun, last_to_measure
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.scope import Scope
from railcheck.measure.shapes.node.running import command_for
from railcheck.measure.store import Store
from railcheck.measure.switches import Switches
from railcheck.remote.protocol import Output


@dataclass(frozen=True, slots=True)
class Earlier:
    records: Records
    history: Sequence[PastRun]
    reshaped: Collection[str]
    """The benchmarks that now run with other settings."""


def rejudged(earlier: Earlier, inventory: Inventory) -> Records:
    """All that the earlier run holds about the nodes and rails of this inventory."""
    attempts = {
        request: [
            replace(attempt, purpose="earlier") if request.benchmark in earlier.reshaped else attempt
            for attempt in attempts
        ]
        for request, attempts in earlier.records.attempts.items()
        if _is_declared(request, inventory)
    }
    runs = {run: _declared(readings, inventory) for run, readings in earlier.records.earlier.items()}
    return Records(_declared(earlier.records.nodes, inventory), attempts, runs)


def copy_all(records: Records, store: Store) -> None:
    for run, readings in [(None, records.nodes), *records.earlier.items()]:
        _add_readings(store, readings, run)
    _add_attempts(store, (attempt for attempts in records.attempts.values() for attempt in attempts))


class CarryOver:
    """What still stands, given the facts just read. The rest is kept only to be shown."""

    def __init__(
        self, earlier: Earlier, store: Store, inventory: Inventory, scope: Scope, redo: Collection[str]
    ) -> None:
        self._store = store
        self._inventory = inventory
        self._history = earlier.history
        self._redo = frozenset(redo)
        self._all_attempts = earlier.records.attempts
        last, kept = last_to_measure(earlier.history), rejudged(earlier, inventory)
        self._runs = kept.earlier | {last: kept.nodes}
        self._attempts = {
            request: [replace(each, run=last) if each.run is None else each for each in attempts]
            for request, attempts in kept.attempts.items()
        }
        self._close_unfinished()
        records = Records(store.records.nodes, self._attempts, self._runs)
        self._judged = JudgedRun(inventory, scope, records, None)

    def store(self) -> None:
        standing = set(filter(self._stands, self._attempts))
        while fallen := self._loads_to_repeat(standing):
            standing -= fallen
        attempts = list(self._sorted_out(standing))
        for run in sorted(self._runs.keys() & {each.run for each in attempts if each.purpose != "earlier"}):
            _add_readings(self._store, self._runs[run] | {"dossier": {}}, run)
        _add_attempts(self._store, attempts)

    def changes(self) -> list[str]:
        """What differs on the nodes since each was last seen."""
        nodes: defaultdict[str, list[str]] = defaultdict(list)
        for node in self._judged.fleet.nodes:
            seen = [run for run in self._runs if not self._judged.fleet_of(run).node(node.name).lost]
            for aspect in state.aspects_of_node(node) if seen else ():
                then, now = self._states(max(seen), aspect)
                port = f"{aspect.of} " if aspect.of in {port.label for port in node.rails} else ""
                for name in state.differences(then, now):
                    told = (
                        "rebooted" if name == "boot" else f"{port}{name} was {then[name]} and is {now[name]}"
                    )
                    nodes[told].append(node.name)
            if node.name in self._runs[max(self._runs)]["before"] and max(self._runs) not in seen:
                nodes["answers now"].append(node.name)
        return [f"{fold(names)}: {told}" for told, names in nodes.items()]

    def _close_unfinished(self) -> None:
        """A run that was stopped never read its counters again, so today's reading ends its load."""
        ran = [(each.run, request) for request, attempts in self._attempts.items() for each in attempts]
        for run, name in {(run, name) for run, request in ran for name in request.nodes}:
            now = self._store.records.nodes["before"].get(name)
            if run in self._runs and now and not now.lost:
                after = self._runs[run]["after"]
                if name not in after or after[name].lost:
                    after[name] = now

    def _stands(self, request: Request) -> bool:
        attempts = self._judged.attempts(request)
        grades = list(map(self._judged.grade, attempts))
        if not attempts or attempts[-1].lost or self._judged.latest_grade(request) == "void":
            return False
        benchmark = BENCHMARKS[request.benchmark]
        has_gaps = "void" in grades or len(grades) < self._judged.schedule.attempts_due(benchmark)
        if benchmark.intervals and has_gaps and "bad" not in grades:
            return False
        # A soak's command follows the length of whatever runs beside it.
        is_one_command = isinstance(benchmark.shape, OnNode) and not benchmark.intervals
        if is_one_command and self._has_other_command(attempts[-1]):
            return False
        aspects = state.aspects_of(self._inventory, request)
        runs = {attempt.run for attempt in attempts}
        if benchmark is perftest.WRITE and not runs.isdisjoint(self._without_switch_counters):
            return False
        if not all(self._holds(run, aspects) for run in runs):
            return False
        subjects = subjects_of(self._inventory, request)
        return "bad" not in grades or all(self._is_untouched(run, each) for run in runs for each in subjects)

    @cached_property
    def _without_switch_counters(self) -> set[int]:
        """The runs whose load the switches' counters say nothing of, if they can be read today."""
        today = if_known(lambda: read_counters(self._store.records.nodes["before"]))
        switches = Switches(self._judged)
        return {run for run in self._runs if today and not switches.counted_all(run)}

    def _has_other_command(self, attempt: Attempt) -> bool:
        """A site may have edited its benchmark since."""
        now = if_known(lambda: command_for(self._judged, attempt.request))
        return now is not None and now.argv != attempt.output.argv

    def _holds(self, run: int | None, aspects: Iterable[Aspect]) -> bool:
        assert run is not None
        days = self._inventory.document.limits.evidence_age_days
        if days is not None and datetime.now(timezone.utc) - self._history[run].started > timedelta(days):
            return False
        return not any(
            aspect.node in self._redo or state.differences(*self._states(run, aspect)) for aspect in aspects
        )

    def _states(self, run: int, aspect: Aspect) -> tuple[state.State, state.State]:
        return state.state_of(self._judged.fleet_of(run), aspect), state.state_of(self._judged.fleet, aspect)

    def _is_untouched(self, run: int | None, subject: Subject) -> bool:
        """Every check of the part ends as it did. Otherwise a mended setting would leave its failure
        behind, with nothing but the hardware to blame."""
        if self._judged.fleet.node(subject.node).lost:
            return True
        then, now = (
            {
                (answer.check, answer.subject, type(answer.error))
                for answer in static_answers(fleet, subject.node)
                if subject.hca is None or answer.subject.hca in (None, subject.hca)
                if isinstance(answer.error, Failure | NotChecked)
            }
            for fleet in (self._judged.fleet_of(run), self._judged.fleet)
        )
        return then == now

    def _loads_to_repeat(self, standing: set[Request]) -> set[Request]:
        """Errors that a port counted belong to all its load of that run. If a part of that load no longer
        stands, as when a bad partner was replaced, only repeating all of it can tell whose they were."""
        last, nodes = max(self._runs), self._inventory.nodes
        touched = {
            (last if attempt.run is None else attempt.run, Subject(name, nodes[name].ports[rail].label))
            for request, attempts in self._all_attempts.items()
            if request not in standing
            for attempt in attempts
            for name, rail in request.ends
            if attempt.purpose != "earlier" and name in nodes and rail < len(nodes[name].ports)
        }
        erring = {
            port
            for run, port in touched
            if self._judged.load.counted_errors(
                run, self._judged.fleet_of(run).node(port.node).port(port.hca or "")
            )
        }
        return {
            each
            for each in standing
            if erring and erring.intersection(state.loaded_by(self._inventory, each))
        }

    def _sorted_out(self, standing: set[Request]) -> Iterator[Attempt]:
        """One pair holds the GPU samples for all its node's rails that ran with it, and must pass them on.

        A round may have run in several parts, each with samples of its own.
        """
        orphans: defaultdict[tuple[int, str, str], list[Output]] = defaultdict(list)
        for request in (each for each in self._attempts if each not in standing):
            for attempt in self._judged.attempts(request):
                if SAMPLES in attempt.outputs:
                    name, samples = attempt.outputs[SAMPLES]
                    orphans[attempt.round, request.benchmark, name].append(samples)
        for request, attempts in self._attempts.items():
            for attempt in attempts:
                key = attempt.round, request.benchmark, request.nodes[0]
                if request not in standing or attempt.purpose == "earlier":
                    yield replace(attempt, purpose="earlier")
                elif key in orphans and SAMPLES not in attempt.outputs:
                    inherited = request.nodes[0], _joined(orphans.pop(key))
                    yield replace(attempt, outputs=attempt.outputs | {SAMPLES: inherited})
                else:
                    yield attempt


def _joined(samples: Sequence[Output]) -> Output:
    return replace(samples[0], stdout="".join(whole_lines(each) for each in samples))


def _is_declared(request: Request, inventory: Inventory) -> bool:
    if request.benchmark not in BENCHMARKS or not all(name in inventory.nodes for name in request.nodes):
        return False
    shape = BENCHMARKS[request.benchmark].shape
    numbers_on = (shape if isinstance(shape, PortPairs) else PortPairs()).numbers_on
    left_out = [] if request.without_rail is None else [(request.nodes[0], request.without_rail)]
    has_rails = all(at in numbers_on(inventory.nodes[name]) for name, at in (*request.ends, *left_out))
    return has_rails and (request.gpu is None or request.gpu < inventory.nodes[request.nodes[0]].expect.gpus)


def _declared(readings: Readings, inventory: Inventory) -> Readings:
    return {
        phase: {name: record for name, record in records.items() if name in inventory.nodes}
        for phase, records in readings.items()
    }


def _add_readings(store: Store, readings: Readings, run: int | None) -> None:
    for phase, records in readings.items():
        if records:
            store.add_records(phase, records, run)


def _add_attempts(store: Store, attempts: Iterable[Attempt]) -> None:
    rounds: defaultdict[int, list[Attempt]] = defaultdict(list)
    for attempt in attempts:
        rounds[attempt.round].append(attempt)
    for number in sorted(rounds):
        store.add_attempts(rounds[number])
