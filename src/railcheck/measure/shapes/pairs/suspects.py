"""Which ports and leaves the transfers so far prove to be faulty."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from railcheck.judge.benchmark import Benchmark, PortPairs
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.perftest import GPUDIRECT, OTHER_HCAS, SOAK, WRITE
from railcheck.judge.records import End, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.outcomes import RECEIVER, SENDER, PairOutcomes

WITNESSES_TO_CONFIRM = 2
_NODES_TO_BLAME_A_LEAF = 4
_FEWEST_UNSTEADY_NODES = 3
_UNSTEADY_SHARE = 0.25
_RECURRING_SHARE = 0.125


@dataclass(frozen=True, slots=True)
class Proof:
    benchmark: str
    witnesses: frozenset[End]
    """The good partners that the part failed with."""
    ports: tuple[End, ...] = ()
    """Of a leaf: its ports that failed."""
    fails_alone: bool = False
    """A transfer failed that shared its uplinks with no other, or did not use them."""


class Suspects:
    def __init__(self, judged: JudgedRun) -> None:
        self.judged = judged
        self.by_benchmark = _by_benchmark(judged)
        self.ports: dict[End, Proof] = {}
        self.leaves: dict[str, Proof] = {}
        for benchmark, outcomes in self.by_benchmark.items():
            if not BENCHMARKS[benchmark].intervals:
                self._find_leaves(benchmark, outcomes)
                self._find_ports(benchmark, outcomes)
        self._find_in_soak()
        self.unsteady_leaves = self._unsteady_leaves()
        """So many of their ports fail that the leaf may be behind it, and none of them counts as proved."""
        self.doubtful_ports = {
            end for end in self.ports if judged.readiness.leaf(end) in self.unsteady_leaves
        }
        self.ports = {end: proof for end, proof in self.ports.items() if end not in self.doubtful_ports}

    def is_culprit(self, end: End) -> bool:
        return end in self.ports or self.judged.readiness.leaf(end) in self.leaves

    def explains(self, transfer: Request) -> bool:
        return any(map(self.is_culprit, transfer.ends))

    def failures_of(self, end: End, benchmark: str) -> list[Request]:
        """With the first two partners, which is as many as a proof takes and an RMA bundle names."""
        failures = self.all_failures_of(end, benchmark)
        others = dict.fromkeys(other for failure in failures for other in failure.ends if other != end)
        named = {end, *list(others)[:WITNESSES_TO_CONFIRM]}
        return [failure for failure in failures if named.issuperset(failure.ends)]

    def all_failures_of(self, end: End, benchmark: str) -> list[Request]:
        """Those with good partners first."""
        outcomes = self.by_benchmark[benchmark]
        failures = sorted(outcomes.failed.get(end, ()), key=lambda f: not outcomes.is_good(f[1], 1 - f[0]))
        pairs = ((end, other) if role == SENDER else (other, end) for role, other in failures)
        return [Request.between(benchmark, sender, receiver) for sender, receiver in pairs]

    def _find_in_soak(self) -> None:
        """Its many intervals show what comes and goes, where a short transfer passes or fails by luck."""
        judged, due = self.judged, self.judged.schedule.retest_attempts(SOAK)
        transfers = [each for each in judged.measured(PortPairs) if each.benchmark == SOAK.name]
        if not (failures := [each for each in transfers if keeps_failing(judged, each)]):
            return
        whole = (each for each in transfers if len(judged.attempts(each)) >= due)
        passes = [each for each in whole if judged.latest_grade(each) == "good"]
        outcomes = _outcomes(judged, SOAK, passes, failures)
        # A leaf that comes and goes makes some of its ports look proved in the short transfers.
        proved, self.ports = self.ports, {}
        self._find_leaves(SOAK.name, outcomes)
        wavering = {leaf for leaf, proof in self.leaves.items() if proof.benchmark == SOAK.name}
        self.ports = {end: proof for end, proof in proved.items() if outcomes.leaf(end) not in wavering}
        self._find_ports(SOAK.name, outcomes)

    def _find_ports(self, benchmark: str, outcomes: PairOutcomes) -> None:
        good_on_leaf = Counter(outcomes.leaf(end) for end in {end for end, _ in outcomes.good})
        for end in outcomes.failed:
            witnesses, leaf = outcomes.witnesses(end), outcomes.leaf(end)
            if self.is_culprit(end) or len(witnesses) < WITNESSES_TO_CONFIRM:
                continue
            # Congested uplinks fail a healthy port with any partner beyond them, so ask within the leaf.
            can_congest = outcomes.fills_links and leaf and good_on_leaf[leaf] > 2
            if can_congest and leaf not in map(outcomes.leaf, witnesses):
                continue
            failures = (each for each in self.all_failures_of(end, benchmark) if witnesses & {*each.ends})
            alone = not outcomes.fills_links or any(
                not outcomes.crosses_leaves(each) or self._failed_alone(each, map(outcomes.leaf, each.ends))
                for each in failures
            )
            self.ports[end] = Proof(benchmark, frozenset(witnesses), fails_alone=alone)

    def _find_leaves(self, benchmark: str, outcomes: PairOutcomes) -> None:
        failing: defaultdict[str, list[End]] = defaultdict(list)
        for end in outcomes.failed:
            leaf = outcomes.leaf(end)
            if leaf and (leaf, SENDER) not in outcomes.crossed and (leaf, RECEIVER) not in outcomes.crossed:
                failing[leaf].append(end)
        sizes = self._leaf_sizes(benchmark) if failing else Counter()
        for leaf, ends in failing.items():
            partners = (partner for end in ends for _, partner in outcomes.failed[end])
            fails_within = leaf not in outcomes.working_leaves and leaf in map(outcomes.leaf, partners)
            witnessed = {end: seen for end in ends if (seen := outcomes.leaf_witnesses(end, fails_within))}
            witnesses = frozenset().union(*witnessed.values())
            enough = max(2, min(sizes[leaf], _NODES_TO_BLAME_A_LEAF))
            proven_ports = sum(end in self.ports for end in witnessed)
            nodes = {name for name, _ in witnessed}
            if len(nodes) >= enough and len(witnesses) >= WITNESSES_TO_CONFIRM and not proven_ports:
                alone = fails_within or self._fails_alone(leaf, outcomes)
                self.leaves.setdefault(leaf, Proof(benchmark, witnesses, tuple(ends), alone))

    def _fails_alone(self, leaf: str, outcomes: PairOutcomes) -> bool:
        return any(self._failed_alone(transfer, [leaf]) for transfer in self._crossing[leaf])

    def _failed_alone(self, transfer: Request, leaves: Iterable[str | None]) -> bool:
        """In a round in which no other transfer used the uplinks of these leaves."""
        loads = [self._uplink_loads[leaf] for leaf in leaves]
        failed = (each for each in self.judged.attempts(transfer) if self.judged.grade(each) == "bad")
        return any(all(load[each.round] == 1 for load in loads) for each in failed)

    @cached_property
    def _crossing(self) -> defaultdict[str | None, list[Request]]:
        """By leaf: the transfers that used its uplinks."""
        outcomes, crossing = self.by_benchmark[WRITE.name], defaultdict(list)
        for transfer in filter(outcomes.crosses_leaves, self.judged.measured(PortPairs)):
            for end in transfer.ends:
                crossing[outcomes.leaf(end)].append(transfer)
        return crossing

    @cached_property
    def _uplink_loads(self) -> dict[str | None, Counter[int]]:
        """By leaf and round. An attempt that no longer stands took its share all the same."""
        attempts = self.judged.records.attempts
        return {
            leaf: Counter(attempt.round for transfer in transfers for attempt in attempts[transfer])
            for leaf, transfers in self._crossing.items()
        }

    def _unsteady_leaves(self) -> set[str]:
        judged = self.judged
        # A switch cannot tell GPU memory from the host's, so it has no part in what fails only from GPUs.
        ignored = GPUDIRECT.name if self.by_benchmark[WRITE.name].good else None
        troubled = {end for end, proof in self.ports.items() if proof.benchmark != ignored}
        for request in judged.measured(PortPairs):
            if request.benchmark != ignored and not self.explains(request):
                grades = map(judged.grade, judged.attempts(request))
                troubled.update(request.ends if "bad" in grades else ())
        # A node that is slow on every rail says nothing about its leaves.
        counts = Counter(leaf for leaf, _ in {(judged.readiness.leaf(end), end[0]) for end in troubled})
        sizes = self._leaf_sizes(WRITE.name) | self._leaf_sizes(OTHER_HCAS.name) if counts else Counter()
        return {
            leaf
            for leaf, count in counts.items()
            if leaf and count >= max(_FEWEST_UNSTEADY_NODES, sizes[leaf] * _UNSTEADY_SHARE)
        }

    def _leaf_sizes(self, benchmark: str) -> Counter[str | None]:
        """In nodes."""
        readiness, shape = self.judged.readiness, cast(PortPairs, BENCHMARKS[benchmark].shape)
        nodes = self.judged.inventory.nodes
        ends = ((name, at) for name in self.judged.scope.loadable for at in shape.numbers_on(nodes[name]))
        usable = {
            (readiness.leaf(end), end[0])
            for end in ends
            if not readiness.port_blocker(end, BENCHMARKS[benchmark])
        }
        return Counter(leaf for leaf, _ in usable)


def _by_benchmark(judged: JudgedRun) -> dict[str, PairOutcomes]:
    passes: defaultdict[str, list[Request]] = defaultdict(list)
    failures: defaultdict[str, list[Request]] = defaultdict(list)
    for request in judged.measured(PortPairs):
        if (grade := judged.latest_grade(request)) in ("good", "bad"):
            (passes if grade == "good" else failures)[request.benchmark].append(request)

    by_benchmark = {
        name: _outcomes(judged, each, passes[name], failures[name])
        for name, each in BENCHMARKS.items()
        if isinstance(each.shape, PortPairs)
    }
    for uplinks, run in by_benchmark[WRITE.name].crossed.items():  # To a switch, they are the same traffic.
        by_benchmark[GPUDIRECT.name].add_crossing(uplinks, run)
    return by_benchmark


def _outcomes(
    judged: JudgedRun, benchmark: Benchmark, passes: list[Request], failures: list[Request]
) -> PairOutcomes:
    def run_of(transfer: Request) -> float:
        run = judged.attempts(transfer)[-1].run
        return math.inf if run is None else run

    fills_links = cast(PortPairs, benchmark.shape).fills_link
    return PairOutcomes(passes, failures, judged.readiness.leaf, run_of, fills_links=fills_links)


def keeps_failing(judged: JudgedRun, soak: Request) -> bool:
    """A rare bad interval proves nothing about a port, and no retest could expect to see it again."""
    grades = list(map(judged.grade, judged.attempts(soak)))
    return grades.count("bad") >= max(2, len(grades) * _RECURRING_SHARE)
