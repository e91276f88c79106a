"""The evidence of a run, held against its limits. The planner, the tests and the diagnosis all ask here."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import median
from typing import Literal

from railcheck.inventory.model import Inventory
from railcheck.judge.baseline import Baseline
from railcheck.judge.benchmark import Benchmark, LeafToLeaf, OnNode, Task, subjects_of
from railcheck.judge.catalogue import BENCHMARKS, nccl, perftest
from railcheck.judge.checking import NotApplicable, NotChecked
from railcheck.judge.facts import Fleet
from railcheck.judge.limits import Limit
from railcheck.judge.load import Load
from railcheck.judge.reading import read_attempt
from railcheck.judge.records import Attempt, End, Records, Request
from railcheck.judge.result import Problem, Result
from railcheck.measure.readiness import Readiness
from railcheck.measure.schedule import Schedule, rounds_of
from railcheck.measure.scope import Scope
from railcheck.measure.shapes.groups import ring_evidence

Grade = Literal["good", "bad", "void"]
"""A void attempt did not run properly, and says nothing about the hardware."""

_REFERENCE_SIZE = 9
_FEWEST_PEERS = 5
_FEWEST_VALUES = 3


class JudgedRun:
    """The facts in `records` must be complete. Attempts may still be added."""

    def __init__(
        self, inventory: Inventory, scope: Scope, records: Records, baseline: Baseline | None
    ) -> None:
        self.inventory = inventory
        self.scope = scope
        self.records = records
        self.baseline = baseline
        self.schedule = Schedule(inventory, scope)
        self.fleet = Fleet(inventory, records.nodes["before"])
        self.readiness = Readiness(self.fleet, records.nodes["before"], scope)
        self.sound_schedule = Schedule(inventory, scope, self._sits_out)
        """Without the nodes that are dead, busy or otherwise unable to take part."""
        self._fleets: dict[int | None, Fleet] = {None: self.fleet}
        self._results: dict[int, Result] = {}
        self._grades: dict[int, Grade] = {}
        self._limits: dict[Request, list[Limit]] = {}
        self._peers: dict[Benchmark, dict[Hashable, tuple[int, list[Request]]]] = {}
        self._fleet_limits: dict[Hashable, Limit] = {}
        self._tallies: dict[Hashable, defaultdict[str, Counter[str]]] = {}

    @cached_property
    def load(self) -> Load:
        return Load(self.inventory, self.records, self.fleet_of, self.scope.soak_s or 1)

    def fleet_of(self, run: int | None) -> Fleet:
        """The facts from before the load of that run, by `Attempt.run`."""
        if run not in self._fleets:
            readings = self.records.earlier.get(run) if run is not None else None
            # Nothing is kept of a run whose attempts were all set aside.
            self._fleets[run] = Fleet(self.inventory, readings["before"]) if readings else self.fleet
        return self._fleets[run]

    def attempts(self, request: Request) -> list[Attempt]:
        return [attempt for attempt in self.records.attempts.get(request, ()) if attempt.purpose != "earlier"]

    def task(self, request: Request, run: int | None = None) -> Task:
        return Task(
            request, self.fleet_of(run), self.scope.soak_s, self.readiness.leaf, due_gbps=self._due_gbps
        )

    def blocker(self, request: Request) -> NotChecked | None:
        benchmark = BENCHMARKS[request.benchmark]
        return rounds_of(benchmark).blocker(self.readiness, benchmark, request)

    def measured(self, shape: type) -> list[Request]:
        """The requests of this shape that have attempts."""
        return [each for each in self.records.attempts if isinstance(BENCHMARKS[each.benchmark].shape, shape)]

    @cached_property
    def paired_gbps(self) -> dict[End, float]:
        """Of each port that has passed a write in both directions. Ask only once all writes have run."""
        sent: defaultdict[End, list[float]] = defaultdict(list)
        received: defaultdict[End, list[float]] = defaultdict(list)
        for request in self.records.attempts:
            if request.benchmark == perftest.WRITE.name and self.latest_grade(request) == "good":
                for end, values in zip(request.ends, (sent, received), strict=True):
                    values[end].append(self.result(self.attempts(request)[-1]).value or 0)
        return {end: median(sent[end] + received[end]) for end in sent if end in received}

    def result(self, attempt: Attempt) -> Result:
        if id(attempt) not in self._results:
            result = read_attempt(
                BENCHMARKS[attempt.request.benchmark], self.task(attempt.request, attempt.run), attempt
            )
            if result.unproven_nodes:
                result = ring_evidence.vouch(result, attempt, self.records, self.result)
            if self.baseline and result.curve:
                request = attempt.request
                subjects, size_bytes = subjects_of(self.inventory, request), result.curve[-1][0]
                shrunk = self.baseline.note_on_size(request.benchmark, subjects, size_bytes)
                result = replace(result, note=". ".join(filter(None, (result.note, shrunk))))
            self._results[id(attempt)] = result
        return self._results[id(attempt)]

    def first_failure(self, request: Request) -> Result:
        """Of the first attempt that failed, or else of the first."""
        attempts = self.attempts(request)
        bad = [attempt for attempt in attempts if self.grade(attempt) == "bad"]
        return self.result((bad or attempts)[0]) if attempts else Result()

    def faults(self, attempt: Attempt) -> list[Problem]:
        """Those that its own output shows, and an answer that differs from those of its like."""
        result = self.result(attempt)
        if not result.answer:
            return [*result.faults]
        odd = result.answer.objection(self._answers(attempt.request.benchmark)[result.answer.among])
        return [*result.faults, *filter(None, [odd])]

    def method(self, request: Request) -> str:
        return next(filter(None, (self.result(attempt).method for attempt in self.attempts(request))), "")

    def has_value(self, request: Request) -> bool:
        return any(self.result(attempt).value is not None for attempt in self.attempts(request))

    def largest_part_measured(self, job: Request, faulty: Set[str] = frozenset()) -> Request | None:
        """The same job on as many of its nodes as gave a value, short of all, that no faulty one slowed."""
        nodes = set(job.nodes)
        parts = (
            other
            for other in self.records.attempts
            if other.benchmark == job.benchmark
            if other.without_rail is None and len(other.nodes) > 1 and nodes > set(other.nodes)
            if self.first_failure(other).value is not None
            if faulty.isdisjoint(other.nodes) or self.latest_grade(other) == "good"
        )
        # An earlier day's job may be as large as today's sound one, and still hold the bad node.
        return max(parts, key=lambda part: (len(part.nodes), self.latest_grade(part) == "good"), default=None)

    def absolute_limit(self, request: Request) -> Limit | None:
        """None when it is off."""
        return BENCHMARKS[request.benchmark].limit(replace(self.task(request), method=self.method(request)))

    def limits(self, request: Request) -> list[Limit]:
        """The absolute limit and the baseline's, where each is on."""
        if request not in self._limits:
            found = (self.absolute_limit(request), self._baseline_limit(request))
            self._limits[request] = [limit for limit in found if limit]
        return self._limits[request]

    def every_limit(self, request: Request) -> list[Limit]:
        """Those that can be had, the fleet's among them."""
        limits = []
        with suppress(NotChecked):
            limits += self.limits(request)
        with suppress(NotChecked, NotApplicable):
            limits.append(self.fleet_limit(request))
        return limits

    def reference(self, request: Request) -> list[Request]:
        """The like measurements that give the fleet's median: the same ones whatever tests are selected."""
        series = _fleet_series(request)
        if series is None or self._fleet_tolerance_pct(request) is None:
            return []
        declared, reference = self._peers_by_kind(series).get(self._kind(request), (0, []))
        return reference if declared >= _fewest_peers(series) else []

    def fleet_limit(self, request: Request) -> Limit:
        method, tolerance = self.method(request), self._fleet_tolerance_pct(request)
        key = (_fleet_series(request), self._kind(request), method, tolerance)
        if key in self._fleet_limits:
            return self._fleet_limits[key]
        reference = self.reference(request)
        if tolerance is None:
            raise NotApplicable("limits.fleet_tolerance_pct is off")
        if not reference:
            others = _fewest_peers(BENCHMARKS[request.benchmark]) - 1
            raise NotApplicable(f"fewer than {others} like measurements to compare with")
        results = [self.result(attempts[0]) for peer in reference if (attempts := self.attempts(peer))]
        values = [each.value for each in results if each.value is not None and each.method == method]
        if len(values) < _FEWEST_VALUES and method:  # The sample was drawn before the methods were known.
            values = self._values_like(request)
        if len(values) < _FEWEST_VALUES:
            raise NotChecked("too few like measurements gave a value to compare with", cause="no-partner")
        source = f"the fleet's median of {median(values):.5g}, from {len(values)} measurements"
        limit = _near(median(values), tolerance, request, source)
        if len(results) == len(reference):
            self._fleet_limits[key] = limit
        return limit

    def grade(self, attempt: Attempt) -> Grade:
        """Against every limit that can be had."""
        if id(attempt) not in self._grades:
            self._grades[id(attempt)] = self._grade(attempt)
        return self._grades[id(attempt)]

    def latest_grade(self, request: Request) -> Grade | None:
        """That of the last attempt that ran properly, but nothing clears a fault or a soak's bad interval."""
        attempts = self.attempts(request)
        grades = list(map(self.grade, attempts))
        if "bad" in grades and (BENCHMARKS[request.benchmark].intervals or any(map(self.faults, attempts))):
            return "bad"
        return next((grade for grade in reversed(grades) if grade != "void"), "void" if grades else None)

    def _grade(self, attempt: Attempt) -> Grade:
        result = self.result(attempt)
        if self.faults(attempt):
            return "bad"
        if result.value is None:
            return "bad" if result.problem and result.problem.fault else "void"
        limits, lower = (
            self.every_limit(attempt.request),
            BENCHMARKS[attempt.request.benchmark].lower_is_better,
        )
        return "good" if all(limit.allows(result.value, lower_is_better=lower) for limit in limits) else "bad"

    def _first_results(self, benchmark: str) -> dict[Request, Result]:
        own = (request for request in self.records.attempts if request.benchmark == benchmark)
        return {request: self.result(attempts[0]) for request in own if (attempts := self.attempts(request))}

    def _values_like(self, request: Request) -> list[float]:
        kind, method = self._kind(request), self.method(request)
        return [
            result.value
            for peer, result in self._first_results(request.benchmark).items()
            if result.value is not None and result.method == method and self._kind(peer) == kind
        ]

    def _answers(self, benchmark: str) -> Mapping[str, Counter[str]]:
        """How many gave each digest, by `Answer.among`. It is counted again once more has been measured."""
        key = benchmark, len(self.records.attempts)
        if key not in self._tallies:
            tally = self._tallies[key] = defaultdict(Counter)
            for answer in filter(None, (result.answer for result in self._first_results(benchmark).values())):
                tally[answer.among][answer.digest] += 1
        return self._tallies[key]

    def _due_gbps(self, load: Request) -> float | None:
        if not all(end in self.paired_gbps for end in load.ends):
            return None
        flows = LeafToLeaf.flows(load)
        uplinks = min(self.readiness.uplinks(self.readiness.leaf(end)) for end in flows[0].ends)
        figures = [min(self.paired_gbps[end] for end in flow.ends) for flow in flows]
        return sum(figures) * min(1, uplinks / len(flows))

    def _sits_out(self, benchmark: Benchmark, name: str) -> bool:
        return rounds_of(benchmark).sits_out(self.readiness, benchmark, name)

    def _baseline_limit(self, request: Request) -> Limit | None:
        benchmark = BENCHMARKS[request.benchmark]
        if not self.baseline or request.without_rail is not None:
            return None
        tolerance = self.baseline.tolerance_pct.get(benchmark.tolerance or "")
        past = self.baseline.value(benchmark.name, subjects_of(self.inventory, request), self.method(request))
        if tolerance is None or past is None:
            return None
        return _near(past, tolerance, request, f"{past:.5g} in the baseline {self.baseline.name}")

    def _fleet_tolerance_pct(self, request: Request) -> float | None:
        tolerances = self.inventory.platform_of(*request.nodes).limits.fleet_tolerance_pct
        percent: float | None = getattr(tolerances, BENCHMARKS[request.benchmark].tolerance or "", None)
        return percent

    def _kind(self, request: Request) -> Hashable:
        benchmark = BENCHMARKS[request.benchmark]
        return rounds_of(benchmark).likeness(self.readiness, benchmark, request)

    def _peers_by_kind(self, series: Benchmark) -> dict[Hashable, tuple[int, list[Request]]]:
        """How many of each kind the schedule has, and a fixed sample of those that can run."""
        if series not in self._peers:
            rounds, kinds = self.schedule.rounds(series), defaultdict(list)
            for start in range(0, len(rounds), 2):  # Early rounds first, so that the sample takes few.
                requests = [request for requests in rounds[start : start + 2] for request in requests]
                for request in random.Random(0).sample(requests, len(requests)):
                    kinds[self._kind(request)].append(request)
            self._peers[series] = {kind: (len(peers), self._sample(peers)) for kind, peers in kinds.items()}
        return self._peers[series]

    def _sample(self, peers: list[Request]) -> list[Request]:
        runnable = (peer for peer in peers if not self.blocker(peer))
        return [peer for _, peer in zip(range(_REFERENCE_SIZE), runnable, strict=False)]


def _fleet_series(request: Request) -> Benchmark | None:
    """Of a job that runs at several sizes, only those on one node and on two have enough like them."""
    benchmark = BENCHMARKS[request.benchmark]
    if benchmark.series and request.without_rail is None:
        benchmark = {1: nccl.ALL_REDUCE_NODE, 2: nccl.ALL_REDUCE_PAIR}.get(len(request.nodes), benchmark)
    return benchmark if benchmark.in_fleet else None


def _fewest_peers(benchmark: Benchmark) -> int:
    """So that one fault cannot move the median. Between nodes it spoils two measurements."""
    return _FEWEST_VALUES if isinstance(benchmark.shape, OnNode) else _FEWEST_PEERS


def _near(value: float, tolerance_pct: float, request: Request, of: str) -> Limit:
    upper = BENCHMARKS[request.benchmark].lower_is_better
    limit = value * (1 + tolerance_pct / 100 if upper else 1 - tolerance_pct / 100)
    return Limit(round(limit, 6), f"{tolerance_pct:g}% {'above' if upper else 'below'} {of}")
