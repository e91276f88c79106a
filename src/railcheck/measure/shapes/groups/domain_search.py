"""Which nodes slow an NVLink domain's job, found in pairs, as all pairs of a domain can run at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from railcheck.judge.records import Request
from railcheck.measure import pairings
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.suspects import WITNESSES_TO_CONFIRM

MOST_ROUNDS = 8
_SHARE_OF_USUAL_PAIR = 0.93
"""A pair's limit is lower than the whole domain's, so one that passes it may still be the slow one."""


class DomainSearch:
    def __init__(self, judged: JudgedRun, job: Request) -> None:
        """`job` is a whole domain's, and has failed."""
        self._judged, self._job = judged, job
        members = set(job.nodes)
        own = (each for each in judged.records.attempts if each.benchmark == job.benchmark)
        self.pairs = [
            each
            for each in own
            if len(each.nodes) == 2
            and members >= set(each.nodes)
            and judged.latest_grade(each) in ("good", "bad")
        ]
        values = {
            pair: judged.result(judged.attempts(pair)[-1]).value or 0
            for pair in self.pairs
            if judged.latest_grade(pair) == "good"
        }
        least = median(values.values()) * _SHARE_OF_USUAL_PAIR if values else 0
        self.short = [pair for pair in self.pairs if pair not in values or values[pair] < least]
        self.cleared = {name for pair in self.pairs if pair not in self.short for name in pair.nodes}
        self._failed_with: defaultdict[str, set[str]] = defaultdict(set)
        for one, other in (pair.nodes for pair in self.short):
            self._failed_with[one].add(other)
            self._failed_with[other].add(one)
        self.culprits = {
            name: witnesses
            for name in job.nodes
            if name not in self.cleared
            if len(witnesses := self._failed_with[name] & self.cleared) >= WITNESSES_TO_CONFIRM
        }
        """Each with the cleared partners that it fell short with."""

    @property
    def rest(self) -> Request:
        """The job without its culprits."""
        return self._group([name for name in self._job.nodes if name not in self.culprits])

    def next_round(self) -> list[Request]:
        """Empty when nothing more can be learnt."""
        judged = self._judged
        if [attempt.purpose for attempt in judged.attempts(self._job)] == ["scheduled"]:
            return [self._job]
        planned: list[Request] = []
        taken: set[str] = set()
        for pair in map(self._group, self._wishes()):
            if taken.isdisjoint(pair.nodes) and not judged.attempts(pair) and not judged.blocker(pair):
                planned.append(pair)
                taken.update(pair.nodes)
        is_worth_it = self.culprits and len(self.rest.nodes) > 1 and not judged.attempts(self.rest)
        return planned or ([self.rest] if is_worth_it else [])

    @property
    def doubted(self) -> list[str]:
        return [name for name in self._job.nodes if name not in self.cleared and name not in self.culprits]

    def _wishes(self) -> Iterator[tuple[str, str]]:
        doubted = self.doubted
        if self.cleared:
            yield from (
                (name, other) for name in doubted for other in self._job.nodes if other in self.cleared
            )
        else:
            yield from (pair for pairs in pairings.ring(doubted) for pair in pairs)

    def _group(self, nodes: Sequence[str]) -> Request:
        return self._judged.schedule.seats.group(self._job.benchmark, nodes)
