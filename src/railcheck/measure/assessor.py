"""The evidence of a run, held against its limits. The planner, the tests and the diagnosis all ask here."""

import random
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import median
from typing import Literal

from railcheck.inventory.model import Inventory
from railcheck.judge.baseline import Baseline
from railcheck.judge.benchmarks import BENCHMARKS, TRANSFERS, perftest_options
from railcheck.judge.checking import NotApplicable, NotChecked
from railcheck.judge.collectives import read_collective
from railcheck.judge.facts import Fleet
from railcheck.judge.limits import Bound, absolute_bound, ends
from railcheck.judge.load import Load
from railcheck.judge.records import Attempt, Collective, Records, Request, Transfer
from railcheck.judge.result import Result
from railcheck.judge.transfers import read_transfer
from railcheck.measure import ring_evidence
from railcheck.measure.readiness import Readiness, ends_of
from railcheck.measure.schedule import Schedule, subjects_of
from railcheck.measure.scope import Scope

Grade = Literal["good", "bad", "void"]
"""A void attempt did not run properly, and says nothing about the hardware."""

_REFERENCE_SIZE = 9
_FEWEST_PEERS = 4
_FEWEST_VALUES = 3


class Assessor:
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
        self.sound_schedule = Schedule(inventory, scope, self.readiness.sits_out)
        """Without the nodes that are dead, busy or otherwise unable to take part."""
        self.options = {name: perftest_options(name, inventory.document, scope.soak_s) for name in TRANSFERS}
        self._fleets: dict[int | None, Fleet] = {None: self.fleet}
        self._results: dict[int, Result] = {}
        self._grades: dict[int, Grade] = {}
        self._bounds: dict[Request, list[Bound]] = {}
        self._peers: dict[str, dict[Hashable, tuple[int, list[Request]]]] = {}
        self._fleet_bounds: dict[Hashable, Bound] = {}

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

    def result(self, attempt: Attempt) -> Result:
        if id(attempt) not in self._results:
            request, fleet = attempt.request, self.fleet_of(attempt.run)
            if isinstance(request, Transfer):
                result = read_transfer(attempt, request, self.options[request.benchmark], fleet)
            else:
                result = read_collective(attempt, request, fleet)
            if result.unproven_nodes:
                result = ring_evidence.vouch(result, attempt, self.records, self.result)
            if self.baseline and result.curve:
                subjects, size_bytes = subjects_of(self.inventory, request), result.curve[-1][0]
                shrunk = self.baseline.note_on_size(request.benchmark, subjects, size_bytes)
                result = replace(result, note=". ".join(filter(None, (result.note, shrunk))))
            self._results[id(attempt)] = result
        return self._results[id(attempt)]

    def telling_result(self, request: Request) -> Result:
        """Of the first attempt that failed, or else of the first."""
        attempts = self.attempts(request)
        bad = [attempt for attempt in attempts if self.grade(attempt) == "bad"]
        return self.result((bad or attempts)[0]) if attempts else Result()

    def has_value(self, request: Request) -> bool:
        return any(self.result(attempt).value is not None for attempt in self.attempts(request))

    def largest_part_measured(self, job: Collective) -> Collective | None:
        """The same job on as many of its nodes as gave a value, short of all."""
        nodes = set(job.nodes)
        parts = (
            other
            for other in self.records.attempts
            if isinstance(other, Collective) and other.benchmark == job.benchmark
            if other.without_rail is None and len(other.nodes) > 1 and nodes > set(other.nodes)
            if self.telling_result(other).value is not None
        )
        # An earlier day's job may be as large as today's sound one, and still hold the bad node.
        return max(parts, key=lambda part: (len(part.nodes), self.latest_grade(part) == "good"), default=None)

    def absolute_bound(self, request: Request) -> Bound | None:
        is_latency = request.benchmark == "latency"
        on_spine = isinstance(request, Transfer) and is_latency and self.readiness.on_spine(request)
        return absolute_bound(self.inventory, request, on_spine=on_spine)

    def bounds(self, request: Request) -> list[Bound]:
        """The absolute limit and the baseline's, where each is on."""
        if request not in self._bounds:
            found = (self.absolute_bound(request), self._baseline_bound(request))
            self._bounds[request] = [bound for bound in found if bound]
        return self._bounds[request]

    def reference(self, request: Request) -> list[Request]:
        """The like measurements that give the fleet's median: the same ones whatever tests are selected."""
        series = _series(request)
        if series is None or self._fleet_tolerance_pct(request) is None:
            return []
        declared, reference = self._peers_by_kind(series).get(self._kind(request), (0, []))
        return reference if declared > _FEWEST_PEERS else []

    def fleet_bound(self, request: Request) -> Bound:
        key = (_series(request), self._kind(request))
        if key in self._fleet_bounds:
            return self._fleet_bounds[key]
        tolerance, reference = self._fleet_tolerance_pct(request), self.reference(request)
        if tolerance is None:
            raise NotApplicable("limits.fleet_tolerance_pct is off")
        if not reference:
            raise NotApplicable(f"fewer than {_FEWEST_PEERS} like measurements to compare with")
        results = [self.result(attempts[0]) for peer in reference if (attempts := self.attempts(peer))]
        values = [result.value for result in results if result.value is not None]
        if len(values) < _FEWEST_VALUES:
            raise NotChecked("too few like measurements gave a value to compare with", cause="no-partner")
        source = f"the fleet's median of {median(values):.5g}, from {len(values)} measurements"
        bound = _near(median(values), tolerance, request, source)
        if len(results) == len(reference):
            self._fleet_bounds[key] = bound
        return bound

    def grade(self, attempt: Attempt) -> Grade:
        """Against every limit that can be had."""
        if id(attempt) not in self._grades:
            self._grades[id(attempt)] = self._grade(attempt)
        return self._grades[id(attempt)]

    def latest_grade(self, request: Request) -> Grade | None:
        """A soak is as good as its worst interval; anything else as its last attempt that ran properly."""
        grades = [self.grade(attempt) for attempt in self.attempts(request)]
        if request.benchmark == "soak" and "bad" in grades:
            return "bad"
        return next((grade for grade in reversed(grades) if grade != "void"), "void" if grades else None)

    def _grade(self, attempt: Attempt) -> Grade:
        result = self.result(attempt)
        if result.value is None:
            return "bad" if result.problem and result.problem.fault else "void"
        bounds = []
        with suppress(NotChecked):
            bounds += self.bounds(attempt.request)
        with suppress(NotChecked, NotApplicable):
            bounds.append(self.fleet_bound(attempt.request))
        return "good" if all(bound.allows(result.value) for bound in bounds) else "bad"

    def _baseline_bound(self, request: Request) -> Bound | None:
        if not self.baseline or (not isinstance(request, Transfer) and request.without_rail is not None):
            return None
        tolerance = self.baseline.tolerance_pct[BENCHMARKS[request.benchmark].family]
        past = self.baseline.value(request.benchmark, subjects_of(self.inventory, request))
        if tolerance is None or past is None:
            return None
        return _near(past, tolerance, request, f"{past:.5g} in the baseline {self.baseline.name}")

    def _fleet_tolerance_pct(self, request: Request) -> float | None:
        tolerances = self.inventory.document.limits.fleet_tolerance_pct
        percent: float | None = getattr(tolerances, BENCHMARKS[request.benchmark].family, None)
        return percent

    def _kind(self, request: Request) -> Hashable:
        """Equal for measurements that should give equal values."""
        if not isinstance(request, Transfer):
            expects = [self.inventory.nodes[name].expect for name in request.nodes]
            return frozenset((expect.gpus, expect.gpu_model, expect.nvls) for expect in expects)
        ports = ends(self.inventory, request)
        hardware = (ports[0].rate_gbps, ports[1].rate_gbps, ports[0].pcie, ports[1].pcie)
        if request.benchmark != "latency":
            return hardware
        sender, receiver = map(self.readiness.leaf, ends_of(request))
        return hardware, sender == receiver

    def _peers_by_kind(self, series: str) -> dict[Hashable, tuple[int, list[Request]]]:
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
        runnable = (peer for peer in peers if not self.readiness.blocker(peer))
        return [peer for _, peer in zip(range(_REFERENCE_SIZE), runnable, strict=False)]


def _series(request: Request) -> str | None:
    if isinstance(request, Transfer):
        return request.benchmark if request.benchmark in ("write", "read", "gpudirect", "latency") else None
    if request.benchmark != "all_reduce" or request.without_rail is not None:
        return None
    return {1: "node", 2: "pair"}.get(len(request.nodes))


def _near(value: float, tolerance_pct: float, request: Request, of: str) -> Bound:
    upper = BENCHMARKS[request.benchmark].lower_is_better
    limit = value * (1 + tolerance_pct / 100 if upper else 1 - tolerance_pct / 100)
    return Bound(round(limit, 6), f"{tolerance_pct:g}% {'above' if upper else 'below'} {of}", upper)
