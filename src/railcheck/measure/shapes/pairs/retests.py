"""The next round of transfers that tells sender, receiver, path and congestion apart."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator

from railcheck.inventory.model import Lane
from railcheck.judge.benchmark import PortPairs
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.records import End, Request
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.outcomes import SENDER, PairOutcomes, Role
from railcheck.measure.shapes.pairs.suspects import Proof, Suspects, keeps_failing

MOST_ROUNDS = 6
_MOST_TRIES_WITHOUT_GOOD_PARTNER = 3


def next_retests(judged: JudgedRun, wanted: Collection[Request], *, of_soak: bool) -> list[Request]:
    """Empty when nothing more can be learnt. No port appears twice."""
    transfers = list(wanted)
    if all(judged.latest_grade(transfer) == "good" for transfer in transfers):
        return []
    return _Round(judged, transfers, of_soak=of_soak).plan()


class _Round:
    def __init__(self, judged: JudgedRun, wanted: list[Request], *, of_soak: bool) -> None:
        self._of_soak = of_soak
        self._judged = judged
        self._readiness = judged.readiness
        self._suspects = Suspects(judged)
        self._planned: list[Request] = []
        self._taken: set[End] = set()
        self._quiet_leaves: set[str | None] = set()
        self._reserved_leaves: set[str | None] = set()
        self._candidates: dict[Hashable, tuple[list[End], dict[str | None, list[End]]]] = {}
        self._gone = {name for tries in judged.records.attempts.values() for name in tries[-1].lost}
        probes = [
            request
            for request in judged.measured(PortPairs)
            if judged.records.attempts[request][-1].purpose == "retest"
        ]
        self._open = [
            transfer
            for transfer in dict.fromkeys(wanted + probes)
            if self._is_in_turn(transfer.benchmark) and judged.latest_grade(transfer) != "good"
            if not of_soak or (keeps_failing(judged, transfer) and not self._suspects.explains(transfer))
        ]

    def plan(self) -> list[Request]:
        order = list(BENCHMARKS)
        self._open.sort(key=lambda transfer: order.index(transfer.benchmark))
        for leaf, proof in self._suspects.leaves.items():
            if not proof.fails_alone and self._is_in_turn(proof.benchmark):
                failed = self._suspects.by_benchmark[proof.benchmark].failures
                self._try_alone(proof, (t for t in failed if leaf in map(self._readiness.leaf, t.ends)))
        for end, proof in self._suspects.ports.items():
            if not proof.fails_alone and self._is_in_turn(proof.benchmark):
                self._try_alone(proof, self._suspects.all_failures_of(end, proof.benchmark))
        failures = Counter(transfer.ends for transfer in self._open)
        led: set[tuple[tuple[End, ...], str]] = set()
        for transfer in self._open:
            pair = transfer.ends
            # What one benchmark shows about a pair answers for the others. But a GPU whose transfer never
            # ran has not been seen under load, and a bad port's partner must pass each benchmark itself.
            unseen = BENCHMARKS[transfer.benchmark].uses_gpus and not self._judged.has_value(transfer)
            has_bad_end = self._suspects.explains(transfer) or self._judged.blocker(transfer)
            key = (pair, transfer.benchmark if unseen or has_bad_end else "")
            if key not in led:
                led.add(key)
                self._follow_up(transfer, alone=failures[pair] == 1)
        return self._planned

    def _is_in_turn(self, benchmark: str) -> bool:
        """A round of the soak takes minutes, so it has only what the short ones left open."""
        return bool(BENCHMARKS[benchmark].intervals) == self._of_soak

    def _try_alone(self, proof: Proof, failures: Iterable[Request]) -> None:
        """Uplinks that are too few fail pairs under load, as a bad switch or port would, but carry one."""
        for transfer in failures:
            pair = transfer.ends
            leaves = set(map(self._readiness.leaf, pair))
            is_free = leaves.isdisjoint(self._reserved_leaves)
            is_usable = all(self._is_usable(end, transfer.benchmark) for end in pair)
            if is_free and is_usable and proof.witnesses.intersection(pair) and self._add(transfer):
                self._reserved_leaves |= leaves
                return

    def _follow_up(self, transfer: Request, *, alone: bool) -> None:
        outcomes, pair = self._suspects.by_benchmark[transfer.benchmark], transfer.ends
        usable = [self._is_usable(end, transfer.benchmark) for end in pair]
        if all(usable) and self._judged.latest_grade(transfer) != "bad":
            self._repeat(transfer)
            return
        cleared = [outcomes.is_good(end, role) for role, end in enumerate(pair)]
        isolated = alone and all(len(outcomes.failed.get(end, ())) == 1 for end in pair)
        worth_repeating = all(usable) and (isolated or all(cleared)) and not self._suspects.explains(transfer)
        if worth_repeating and self._repeat(transfer):
            return
        for role, end in enumerate(pair):
            if usable[role] and not cleared[role] and not self._suspects.is_culprit(end):
                self._probe(outcomes, transfer, role)

    def _repeat(self, transfer: Request) -> bool:
        """The same pair again, once, and alone on its leaves' uplinks."""
        attempts = self._judged.attempts(transfer)
        if len(attempts) != 1 or attempts[0].purpose != "scheduled":
            return False
        if not all(self._is_usable(end, transfer.benchmark) for end in transfer.ends):
            return False
        leaves = set(map(self._readiness.leaf, transfer.ends))
        shares_uplinks = len(leaves) > 1 and self._judged.grade(attempts[0]) == "bad"
        if not (shares_uplinks and leaves & self._quiet_leaves) and self._add(transfer) and shares_uplinks:
            self._quiet_leaves |= leaves
        return True

    def _probe(self, outcomes: PairOutcomes, failure: Request, role: Role) -> None:
        end, other = failure.ends[role], failure.ends[1 - role]
        if end in self._taken:
            return
        for partner in self._partners(outcomes, failure.benchmark, end, role, other):
            sender, receiver = (end, partner) if role == SENDER else (partner, end)
            probe = Request.between(failure.benchmark, sender, receiver)
            if partner[0] != end[0] and not self._judged.attempts(probe) and self._add(probe):
                return

    def _partners(
        self, outcomes: PairOutcomes, benchmark: str, end: End, role: Role, other: End
    ) -> Iterator[End]:
        """Good ones first, and those on the same leaf before others, as they leave the uplinks out of it."""
        own, theirs = (self._readiness.port(each).spec for each in (end, other))
        least_gbps = min(own.rate_gbps, theirs.rate_gbps)  # A slower partner would hide the loss.
        everyone, by_leaf = self._candidates_on(outcomes, benchmark, theirs.lane, least_gbps, 1 - role)
        near = by_leaf.get(outcomes.leaf(end), [])
        witnesses = outcomes.witnesses(end)
        # A latency within the leaf is lower, and would hide what failed against the fleet across leaves.
        first = (
            [p for p in everyone if outcomes.leaf(p) != outcomes.leaf(end)]
            if not outcomes.fills_links
            else near
        )
        for partners in (first, everyone):
            yield from (p for p in partners if outcomes.is_good(p, 1 - role) and p not in witnesses)
        blind = sum(not outcomes.is_good(partner, 1 - r) for r, partner in outcomes.failed.get(end, ()))
        if blind <= _MOST_TRIES_WITHOUT_GOOD_PARTNER:
            yield from near
            yield from everyone

    def _candidates_on(
        self, outcomes: PairOutcomes, benchmark: str, lane: Lane, least_gbps: float, role: Role
    ) -> tuple[list[End], dict[str | None, list[End]]]:
        key = (benchmark, lane, least_gbps, role)
        if key not in self._candidates:
            nodes = (self._judged.inventory.nodes[name] for name in self._judged.scope.loadable)
            ends = [
                (node.name, at)
                for node in nodes
                if (at := node.number_facing(lane)) is not None and node.ports[at].rate_gbps >= least_gbps
            ]
            ends = [e for e in ends if self._is_usable(e, benchmark) and not self._suspects.is_culprit(e)]
            ends.sort(
                key=lambda end: (end in outcomes.failed, (outcomes.leaf(end), role) not in outcomes.crossed)
            )
            by_leaf = defaultdict(list)
            for end in ends:
                by_leaf[outcomes.leaf(end)].append(end)
            self._candidates[key] = ends, by_leaf
        return self._candidates[key]

    def _is_usable(self, end: End, benchmark: str) -> bool:
        declared = BENCHMARKS[benchmark]
        if end[0] in self._gone or not self._judged.schedule.seats.is_equipped(declared, end[0]):
            return False
        return not self._readiness.port_blocker(end, declared)

    def _add(self, transfer: Request) -> bool:
        pair = transfer.ends
        leaves = set(map(self._readiness.leaf, pair))
        if self._taken.intersection(pair) or (len(leaves) > 1 and leaves & self._reserved_leaves):
            return False
        self._taken.update(pair)
        self._planned.append(transfer)
        return True
