"""The leads that a failed job points to."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from statistics import median

from railcheck.diagnose.leads import Lead, Leads
from railcheck.diagnose.shapes.domains import DomainBlame, slows_nvlink
from railcheck.diagnose.shapes.pairs import PairBlame
from railcheck.inventory.ranges import fold
from railcheck.judge.benchmark import OVER_NVLINK
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.catalogue.nccl import ALL_REDUCE
from railcheck.judge.catalogue.nccl.limits import published_range
from railcheck.judge.checking import NotChecked, quantity
from railcheck.judge.records import End, Request
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.groups.bisection import Bisection, WithoutPort

_ALIKE_SHARE = 0.1
_NOISE_SHARE = 0.02
"""Groups that all lie this near their limit pass or fail by chance."""
_KEEP_NCCL_OFF_A_PORT = (
    "interface-down",
    "no-subnet-manager",
    "link-mode-wrong",
    "gid-index-wrong",
    "gpu-nic-affinity-wrong",
)
"""Settings under which NCCL passes over a port, or over its GPUDirect."""


class GroupBlame:
    def __init__(self, leads: Leads, judged: JudgedRun, bisection: Bisection, transfers: PairBlame) -> None:
        self._leads = leads
        self._judged = judged
        self._bisection = bisection
        self._transfers = transfers
        self._by_job: dict[Request, list[Lead]] = {}
        for end in bisection.bad_ports:
            self._add_proof(transfers.port_lead(end), end)
        self._domains = DomainBlame(leads, judged, self._figure)
        self._by_job |= self._domains.by_job
        self._known = self._by_node()
        self._second_faults = [
            (end[0], jobs.failed.benchmark, lead)
            for end in bisection.ports_to_leave_out
            for jobs in bisection.without_port(end)
            for lead in self._faults_without(end, jobs)
        ]

    def leads_for(self, job: Request) -> list[Lead]:
        if job.benchmark == OVER_NVLINK:
            return self._domains.by_job.get(job) or self._domains.leads_for(job)
        smallest = self._bisection.smallest_failures(job)
        hiding = dict.fromkeys([*smallest, job] if len(job.nodes) == 2 else smallest)
        behind = (pair for part in hiding for pair in self._bisection.failures_behind(part))
        parts = [*smallest, *(part for pair in behind for part in self._bisection.smallest_failures(pair))]
        for part in parts:
            if part not in self._by_job:
                self._by_job[part] = self._named(part) or self._from_elsewhere(part) or self._own(part)
        second = [
            lead
            for name, benchmark, lead in self._second_faults
            if name in job.nodes and len(job.nodes) > 1 and benchmark in (job.benchmark, ALL_REDUCE.name)
        ]
        return [lead for part in parts for lead in self._by_job[part]] + second

    def _faults_without(self, end: End, jobs: WithoutPort) -> list[Lead]:
        """Leaving the bad port out did not help, though the partner is good and so is a pair without it."""
        name, judged, benchmark = end[0], self._judged, BENCHMARKS[jobs.repeat.benchmark]
        if judged.latest_grade(jobs.repeat) != "bad":
            return []
        if named := self._named(jobs.repeat):
            return named
        if jobs.control and judged.latest_grade(jobs.control) == "bad":
            return []
        if not any(self._bisection.is_good(n, benchmark.name) for n in jobs.repeat.nodes if n != name):
            return []
        port, first = judged.readiness.port(end), judged.first_failure(jobs.failed).problem
        is_blamed = self._known[name] or (first and port.subject in first.at)
        if not is_blamed or any(self._rails_of(lead, name) != {end[1]} for lead in self._known[name]):
            return []
        problem = judged.first_failure(jobs.repeat).problem
        lead = self._leads.about(
            problem.cause if problem else benchmark.cause, Subject(name), confirmed=False
        )
        lead.observe(f"{self._figure(jobs.repeat)}, even without its faulty port {port.label}", name)
        return [lead]

    def _rails_of(self, lead: Lead, name: str) -> set[int] | None:
        """Those of the node that the lead is about. None if it is about the node itself, or a GPU."""
        if lead.cause.part in ("node", "gpu") or lead.nvlink_domains:
            return None
        ends = [(name, rail) for rail in range(len(self._judged.inventory.nodes[name].rails))]
        return {
            end[1]
            for end in ends
            if self._judged.readiness.port(end).subject in lead.subjects
            or end[1] in lead.rails
            or self._judged.readiness.leaf(end) in lead.switches
        }

    def _by_node(self) -> dict[str, list[Lead]]:
        """The leads so far that would fail a collective, with a switch or rail counting against its nodes."""
        known: dict[str, list[Lead]] = {name: [] for name in self._judged.inventory.nodes}
        for lead in self._leads:
            if "nccl" not in lead.breaks or not (lead.checks or lead.confirmed or lead.nvlink_domains):
                continue
            names = {subject.node for subject in lead.subjects}
            if lead.switches or lead.rails:
                ends, leaf = self._judged.readiness.rail_ends(known), self._judged.readiness.leaf
                names = {end[0] for end in ends if lead.rails or leaf(end) in lead.switches}
            for domain in lead.nvlink_domains:
                names.update(self._judged.inventory.nvlink_domains[domain])
            for name in names:
                known[name].append(lead)
        return known

    def _named(self, job: Request) -> list[Lead]:
        """The output itself singles out nodes."""
        problem = self._judged.first_failure(job).problem
        if problem is None:
            return []
        found = []
        for subject in problem.at:
            if roots := [lead for lead in self._known[subject.node] if self._can_divert(lead, subject, job)]:
                found += roots
            else:
                found.append(self._leads.about(problem.cause, subject, confirmed=not problem.suspected))
                found[-1].observe(problem.message, subject.node)
        return found

    def _can_divert(self, lead: Lead, subject: Subject, job: Request) -> bool:
        """Most faults of a port, cable or switch only make a job slow, and not fail in a way of its own."""
        rails = self._rails_of(lead, subject.node)
        if rails is None:
            return True
        is_there = subject.hca is None or subject in lead.subjects
        return lead.cause_id in _KEEP_NCCL_OFF_A_PORT and is_there and rails != {job.without_rail}

    def _from_elsewhere(self, job: Request) -> list[Lead]:
        if len(job.nodes) == 1:
            return list(filter(slows_nvlink, self._known[job.nodes[0]]))
        names = self._uncleared(job)
        found = [lead for name in names for lead in self._known[name]]
        found += [self._beside_ports(job, name) for name in names if self._may_hide_a_fault(job, name)]
        return list(dict.fromkeys(found))

    def _may_hide_a_fault(self, job: Request, name: str) -> bool:
        """The node fails its jobs, and nothing shows that its known faults, all on ports, are the reason."""
        rails = [self._rails_of(lead, name) for lead in self._known[name]]
        if not rails or None in rails or not self._bisection.fails_as(job, name):
            return False
        ends = [(name, rail) for each in rails for rail in each or ()]
        repeats = (jobs.repeat for end in ends for jobs in self._bisection.without_port(end))
        if any(each.benchmark == job.benchmark and self._judged.attempts(each) for each in repeats):
            return False
        return all(map(self._transfers.passes_all, ends))

    def _beside_ports(self, job: Request, name: str) -> Lead:
        problem = self._judged.first_failure(job).problem
        cause = problem.cause if problem else BENCHMARKS[job.benchmark].cause
        lead = self._leads.about(cause, Subject(name), confirmed=False)
        lead.observe(self._figure(job))
        lead.observe("Its faulty port passes every transfer, and so may not be the reason", name)
        return lead

    def _own(self, job: Request) -> list[Lead]:
        problem = self._judged.first_failure(job).problem
        guessed = bool(problem and problem.suspected)
        if len(job.nodes) == 1:
            sure = not guessed and len(self._judged.attempts(job)) > 1
            lead = self._leads.about(
                problem.cause if problem else "nvlink-slow", Subject(job.nodes[0]), confirmed=sure
            )
            lead.observe(self._figure(job))
            return [lead]
        published = None if problem else published_range(self._judged.inventory, job)
        if not problem and (values := self._alike(job)):
            lead = self._leads.keyed("nccl-all-slow", "nccl-all-slow")
            groups = f"{len(values)} groups of {len(job.nodes)} nodes"
            title, span = BENCHMARKS[job.benchmark].title, f"{min(values):.4g} to {max(values):.4g} GB/s"
            lead.observe(f"{title} of {groups}: {span}")
            if published:
                lead.observe(published)
            return [lead]
        cause = problem.cause if problem else BENCHMARKS[job.benchmark].cause
        found = []
        for name in (name for name in job.nodes if self._bisection.fails_as(job, name)):
            found.append(self._leads.about(cause, Subject(name), confirmed=not guessed))
            found[-1].observe(self._figure(job))
            found[-1].observe(
                f"It fails with {fold(self._bisection.culprits[name])}, which pass without it", name
            )
        if found:
            return found
        cause = "nccl-group-slow" if cause == ALL_REDUCE.cause else cause
        lead = self._leads.keyed(("group", cause), cause, map(Subject, self._uncleared(job)))
        lead.observe(self._figure(job))
        lead.observe("The evidence cannot single out one of these nodes")
        if published:
            lead.observe(published)
        return [lead]

    def _alike(self, job: Request) -> list[float]:
        """The values of the groups of this size, if the typical one falls short and none does much better."""
        if BENCHMARKS[job.benchmark].cause != ALL_REDUCE.cause:
            return []
        values = self._values_by_size[job.benchmark, len(job.nodes)]
        typical = median(values.values()) if values else 0
        alike = {other: value for other, value in values.items() if value >= typical * (1 - _ALIKE_SHARE)}
        if job not in alike or max(alike.values()) > typical * (1 + _ALIKE_SHARE):
            return []
        if not any(set(job.nodes).isdisjoint(other.nodes) for other in alike):
            return []
        with suppress(NotChecked):
            limit = max((each.value for each in self._judged.limits(job)), default=0)
            if typical < limit or typical * (1 - _NOISE_SHARE) < alike[job] < limit:
                return list(alike.values())
        return []

    @cached_property
    def _values_by_size(self) -> defaultdict[tuple[str, int], dict[Request, float]]:
        values: defaultdict[tuple[str, int], dict[Request, float]] = defaultdict(dict)
        for job in (*self._bisection.passes, *self._bisection.failures):
            if (value := self._judged.first_failure(job).value) is not None:
                values[job.benchmark, len(job.nodes)][job] = value
        return values

    def _uncleared(self, job: Request) -> list[str]:
        """All of them, if each has passed in some other group."""
        return [name for name in job.nodes if not self._bisection.is_good(name, job.benchmark)] or list(
            job.nodes
        )

    def _add_proof(self, lead: Lead, end: End) -> None:
        label = self._judged.readiness.port(end).label
        for failed, repeat, control in self._bisection.without_port(end):
            if failed.benchmark != ALL_REDUCE.name or not self._judged.attempts(repeat):
                continue
            text = f"NCCL all_reduce on {fold(failed.nodes)}: {self._value(failed)} with {label}, "
            partner = "" if repeat.nodes == failed.nodes else f", on {fold(repeat.nodes)}"
            text += f"{self._value(repeat)} without it{partner}"
            if control and self._judged.attempts(control):
                text += f"; a healthy pair without that rail reaches {self._value(control)}"
            lead.observe(text)

    def _figure(self, job: Request) -> str:
        return f"{BENCHMARKS[job.benchmark].title} on {fold(job.nodes)}: {self._value(job)}"

    def _value(self, job: Request) -> str:
        result = self._judged.first_failure(job)
        return (
            result.problem.message
            if result.problem
            else quantity(result.value, BENCHMARKS[job.benchmark].unit)
        )
