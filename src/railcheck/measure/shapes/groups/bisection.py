"""Which nodes the collectives so far prove to be faulty, and the next round that narrows the rest down."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from railcheck.judge.benchmark import OVER_NVLINK, Groups
from railcheck.judge.catalogue import BENCHMARKS, mpi
from railcheck.judge.catalogue.nccl import ALL_REDUCE
from railcheck.judge.checking import Failure, NotChecked
from railcheck.judge.records import End, Request
from railcheck.judge.subject import Subject
from railcheck.measure import pairings
from railcheck.measure.asking import static_answers
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.pairs.suspects import WITNESSES_TO_CONFIRM, Suspects

_ROUNDS_BEYOND_HALVING = 4
MOST_PASSES = 4
"""Each finds what the faults known so far had hidden."""
_CAN_LEAVE_A_RAIL_OUT = (ALL_REDUCE.name, *(each.name for each in mpi.BENCHMARKS))


class WithoutPort(NamedTuple):
    failed: Request
    repeat: Request
    """The port's node with a sound partner, leaving the port's rail out."""
    control: Request | None
    """A healthy pair that leaves the same rail out."""


def most_rounds(node_count: int) -> int:
    return math.ceil(math.log2(max(node_count, 2))) + _ROUNDS_BEYOND_HALVING


class Bisection:
    def __init__(self, judged: JudgedRun, suspects: Suspects) -> None:
        self._judged = judged
        self._suspects = suspects
        jobs = [
            job
            for job in judged.measured(Groups)
            if job.without_rail is None and job.benchmark != OVER_NVLINK
        ]
        self.passes = [job for job in jobs if judged.latest_grade(job) == "good"]
        self.failures = [job for job in jobs if judged.latest_grade(job) == "bad"]
        self._good = {
            (job.benchmark, name) for job in self.passes if len(job.nodes) > 1 for name in job.nodes
        }
        self._failures_of: defaultdict[str, list[Request]] = defaultdict(list)
        for job in self.failures:
            for name in job.nodes:
                self._failures_of[name].append(job)
        self.bad_ports = self._bad_ports()
        links = (
            t
            for outcomes in suspects.by_benchmark.values()
            for t in outcomes.failures
            if not suspects.explains(t)
        )
        self._with_bad_links = {end[0] for end in self.bad_ports} | {e[0] for t in links for e in t.ends}
        self._with_bad_links |= {name for proof in suspects.leaves.values() for name, _ in proof.ports}
        self.culprits = {name: seen for name in self._failures_of if (seen := self._proof(name))}
        """Each with the good partners that it failed with."""
        problems = (judged.first_failure(job).problem for job in self.failures)
        named = {subject for problem in problems if problem for subject in problem.at}
        self._known_bad = {
            *self._with_bad_links,
            *self.culprits,
            *(subject.node for subject in named),
            *(job.nodes[0] for job in self.failures if len(job.nodes) == 1),
        }
        self.ports_to_leave_out = [*self.bad_ports, *self._doubted_ports(named)]
        """Only a job without such a port shows whether its node has a fault besides."""

    def is_good(self, name: str, benchmark: str) -> bool:
        """The node has passed together with another."""
        return (benchmark, name) in self._good

    def fails_as(self, job: Request, name: str) -> bool:
        """The node is a culprit, and what went wrong in this job also does beside its good partners."""
        if name not in self.culprits:
            return False
        pairs = (each for each in self._failures_of[name] if len(each.nodes) == 2)
        causes = {self._cause(pair) for pair in pairs if self.culprits[name].intersection(pair.nodes)}
        return self._cause(job) in (None, *causes)

    def smallest_failures(self, job: Request) -> list[Request]:
        """The failed jobs within this one that hold no smaller failure themselves."""
        inner = self._failures_within(job)
        return [part for part in inner if not self._failures_within(part)] or [job]

    def failures_behind(self, job: Request) -> list[Request]:
        """Those of its other members with further partners, which a bad member of this job would hide."""
        others = [name for name in job.nodes if not self.is_good(name, job.benchmark)]
        return [
            pair
            for name in others
            for pair in _pairs(self._failures_of[name], job.benchmark)
            if not set(pair.nodes) <= set(job.nodes)
            if name in self.culprits or self._known_bad.isdisjoint(pair.nodes)
        ]

    def repeats(self, wanted: Collection[Request]) -> list[list[Request]]:
        """In rounds: the wanted jobs that failed, without their bad members, so that those hide nothing."""
        judged = self._judged
        repeats: dict[Request, None] = {}
        for job in self.failures:
            inner = self.smallest_failures(job)
            undecided = (part for part in inner if self._known_bad.isdisjoint(part.nodes))
            bad = self._known_bad.union(*(part.nodes for part in undecided))
            rest = judged.schedule.seats.group(job.benchmark, [name for name in job.nodes if name not in bad])
            if job in wanted and len(rest.nodes) > 1 and not judged.attempts(rest):
                repeats[rest] = None
        return pairings.in_rounds(repeats, lambda job: job.nodes)

    def next_round(self, wanted: Collection[Request]) -> list[Request]:
        """Empty when nothing more can be learnt. No node appears twice."""
        planned: list[Request] = []
        taken: set[str] = set()
        for choices in self._candidate_jobs(wanted):
            for job in choices:
                if taken.isdisjoint(job.nodes) and not self._judged.blocker(job):
                    planned.append(job)
                    taken.update(job.nodes)
                    break
        return planned

    def without_port(self, end: End) -> list[WithoutPort]:
        """One for each benchmark that failed on a pair with this port."""
        name, rail = end
        inventory = self._judged.inventory
        if len(inventory.nodes[name].rails) < 2 or inventory.document.nccl.pods_name_their_hcas:
            return []
        found = []
        for benchmark in _CAN_LEAVE_A_RAIL_OUT:
            if not (pairs := _pairs(self._failures_of.get(name, ()), benchmark)):
                continue
            failed = min(pairs, key=lambda pair: len(self._known_bad.intersection(pair.nodes)))
            partners = [
                each for each in (*failed.nodes, *self._partners(failed)) if each not in self._known_bad
            ]
            nodes = (name, partners[0]) if partners else failed.nodes
            control = next((replace(job, without_rail=rail) for job in _pairs(self.passes, benchmark)), None)
            found.append(
                WithoutPort(failed, self._judged.schedule.seats.group(benchmark, nodes, rail), control)
            )
        return found

    def _candidate_jobs(self, wanted: Collection[Request]) -> Iterator[Iterator[Request]]:
        """Each wish is a series of jobs, of which any one would do."""
        broken = [job for job in wanted if self._broke_off(job)]
        # A node in several such jobs would only cost the time limit again.
        counts = Counter(name for job in broken for name in job.nodes)
        yield from (iter([job]) for job in broken if all(counts[name] == 1 for name in job.nodes))
        failures = dict.fromkeys(self.failures)
        for job in failures:
            attempts = self._judged.attempts(job)
            if (job in wanted or attempts[0].purpose == "retest") and not self._is_explained(job):
                yield from self._narrow(job)
            elif job in wanted and len(job.nodes) == 2:
                yield from self._clear_partner(job)
        for job in wanted:
            if len(job.nodes) == 2 and job.benchmark != OVER_NVLINK and job not in failures:
                yield from self._clear_partner_of_unfit(job)
        for end in self.ports_to_leave_out:
            for jobs in self.without_port(end):
                yield from (self._unmeasured([job]) for job in (jobs.repeat, jobs.control) if job)

    def _cause(self, job: Request) -> str | None:
        """None for a job that was merely slow."""
        problem = self._judged.first_failure(job).problem
        return problem.cause if problem else None

    def _broke_off(self, job: Request) -> bool:
        """Its one attempt hung or ended, with no error that says why."""
        problems = [self._judged.result(attempt).problem for attempt in self._judged.attempts(job)]
        return [problem and problem.cause for problem in problems] == ["benchmark-failed"]

    def _narrow(self, job: Request) -> Iterator[Iterator[Request]]:
        attempts, group = self._judged.attempts(job), self._judged.schedule.seats.group
        if len(attempts) == 1 and attempts[0].purpose == "scheduled":
            yield iter([job])
        elif len(job.nodes) > 2:
            half = len(job.nodes) // 2
            for nodes in (job.nodes[: max(half, 2)], job.nodes[half:]):
                yield self._unmeasured([group(job.benchmark, nodes)])
        elif len(job.nodes) == 2:
            for name in job.nodes:
                if (job.benchmark, name) not in self._good:
                    yield self._unmeasured(
                        group(job.benchmark, (name, other)) for other in self._partners(job)
                    )

    def _clear_partner(self, pair: Request) -> Iterator[Iterator[Request]]:
        """A bad node's partner has shown nothing of itself yet."""
        group, benchmark = self._judged.schedule.seats.group, pair.benchmark
        for name in sorted(set(pair.nodes) - self._known_bad):
            jobs = _pairs(self._failures_of[name], benchmark)
            if not self.is_good(name, benchmark) and all(self._known_bad.intersection(j.nodes) for j in jobs):
                others = dict.fromkeys([*self._partners(pair), *self._equipped(benchmark)])
                sound = (other for other in others if other != name and other not in self._known_bad)
                yield self._unmeasured(group(benchmark, (name, other)) for other in sound)

    def _clear_partner_of_unfit(self, pair: Request) -> Iterator[Iterator[Request]]:
        """The job gave no result because of one node, so the other has shown nothing of itself yet."""
        attempts, benchmark = self._judged.attempts(pair), pair.benchmark
        problem = self._judged.result(attempts[-1]).problem if attempts else None
        unfit = {subject.node for subject in problem.at} if problem else set()
        for name in sorted(set(pair.nodes) - unfit) if unfit else ():
            good = [other for other in self._partners(pair) if self.is_good(other, benchmark)]
            if not self.is_good(name, benchmark):
                group = self._judged.schedule.seats.group
                yield self._unmeasured(group(benchmark, (name, other)) for other in good[:1])

    def _equipped(self, benchmark: str) -> list[str]:
        seats = self._judged.schedule.seats
        return [name for name in seats.scope.loadable if seats.is_equipped(BENCHMARKS[benchmark], name)]

    def _unmeasured(self, jobs: Iterable[Request]) -> Iterator[Request]:
        return (job for job in jobs if not self._judged.attempts(job))

    def _partners(self, job: Request) -> list[str]:
        """Good nodes or, where none has been measured, nodes that have not failed."""
        seats, equipped = self._judged.schedule.seats, self._equipped(job.benchmark)
        nodes = seats.likest(job.nodes[0], (name for name in equipped if name not in job.nodes))
        nodes = sorted({*nodes, *job.nodes}.intersection(equipped), key=seats.position.__getitem__)
        good = [name for name in nodes if (job.benchmark, name) in self._good]
        return good + [name for name in nodes if name not in self._failures_of and name not in good]

    def _is_explained(self, job: Request) -> bool:
        problem = self._judged.result(self._judged.attempts(job)[-1]).problem
        if (problem and problem.at) or self._failures_within(job):
            return True
        if len(job.nodes) == 1:
            return False
        return any(name in self._with_bad_links or name in self.culprits for name in job.nodes)

    def _failures_within(self, job: Request) -> list[Request]:
        """all_reduce is the plainest collective, so its failure also answers for the others'."""
        nodes = set(job.nodes)
        inner = (
            other for name in job.nodes for other in self._failures_of.get(name, ()) if other.nodes[0] == name
        )
        return [
            other
            for other in inner
            if other != job
            and other.benchmark in {job.benchmark, ALL_REDUCE.name}
            and nodes.issuperset(other.nodes)
        ]

    def _proof(self, name: str) -> set[str] | None:
        for benchmark in dict.fromkeys(job.benchmark for job in self._failures_of[name]):
            pairs = _pairs(self._failures_of[name], benchmark)
            good = {other for job in pairs for other in job.nodes if (benchmark, other) in self._good}
            if name not in good and len(good) >= WITNESSES_TO_CONFIRM:
                return good
        return None

    def _bad_ports(self) -> list[End]:
        """Of the nodes in failed jobs: the ports that transfers have proved slow, or whose PCIe link is."""
        ports = dict.fromkeys(self._suspects.ports)
        for name in self._failures_of.keys() & self._judged.records.nodes["before"].keys():
            for rail, port in enumerate(self._judged.fleet.node(name).rails):
                with suppress(NotChecked):
                    if port.narrow_hops:
                        ports[name, rail] = None
        return sorted(ports)

    def _doubted_ports(self, named: set[Subject]) -> Iterator[End]:
        """Of a bad node without a bad port: the one port that a job's log names, or that fails a check."""
        fleet, read = self._judged.fleet, self._judged.records.nodes["before"]
        names = {*self.culprits, *(subject.node for subject in named if subject.hca)}
        for name in sorted(names - {name for name, _ in self.bad_ports}):
            answers = static_answers(fleet, name) if name in read else []
            failing = {answer.subject for answer in answers if isinstance(answer.error, Failure)}
            ports = [Subject(name, port.label) for port in self._judged.inventory.nodes[name].rails]
            doubted = [port for port in ports if port in named] or [port for port in ports if port in failing]
            if len(doubted) == 1:
                yield name, ports.index(doubted[0])


def _pairs(jobs: Iterable[Request], benchmark: str) -> list[Request]:
    return [job for job in jobs if len(job.nodes) == 2 and job.benchmark == benchmark]
