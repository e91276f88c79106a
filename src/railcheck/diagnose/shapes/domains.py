"""The leads that NVLink between nodes points to: a node, or the switch trays that all of them share."""

from collections.abc import Callable

from railcheck.diagnose.leads import Lead, Leads
from railcheck.inventory.ranges import fold
from railcheck.judge.catalogue.nccl import ALL_REDUCE, DOMAIN_ALL_REDUCE
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.shapes.groups.domain_search import DomainSearch

_FEWEST_ALIKE = 3
_ALIKE_SHARE = 0.9
_OF_THE_NETWORK = (
    "node-slow",
    "rack-slow",
    "memlock-limit",
    "peermem-missing",
    "acs-enabled",
    "data-direct-acs",
)
"""Faults of a whole node that leave its NVLink alone."""


def slows_nvlink(lead: Lead) -> bool:
    is_inside = lead.cause.part in ("node", "gpu") and lead.cause_id not in _OF_THE_NETWORK
    return is_inside and "nccl" in lead.breaks


class DomainBlame:
    def __init__(self, leads: Leads, judged: JudgedRun, figure: Callable[[Request], str]) -> None:
        self._leads, self._judged, self._figure = leads, judged, figure
        self.by_job: dict[Request, list[Lead]] = {}
        """For the failed jobs that it can account for."""
        for domain, names in judged.inventory.nvlink_domains.items():
            self._add_slow_everywhere(domain, names)
        for schedule in (judged.schedule, judged.sound_schedule):
            for job in schedule.requests(DOMAIN_ALL_REDUCE):
                if job not in self.by_job and "bad" in map(judged.grade, judged.attempts(job)):
                    self.by_job[job] = self.leads_for(job)

    def _add_slow_everywhere(self, domain: str, names: list[str]) -> None:
        """Even within one node the GPUs meet in the switch trays."""
        jobs = [job for name in names if self._judged.attempts(job := Request(ALL_REDUCE.name, (name,)))]
        slow = [job for job in jobs if self._is_slow(job)]
        if len(slow) >= max(_FEWEST_ALIKE, len(jobs) * _ALIKE_SHARE):
            values = [self._judged.first_failure(job).value or 0 for job in slow]
            lead = self._shared(domain, "nvlink-switch-slow")
            span = f"{min(values):.4g} to {max(values):.4g} GB/s"
            lead.observe(f"all_reduce within each of {len(slow)} nodes falls short: {span}")
            self.by_job |= {job: [lead] for job in slow}

    def leads_for(self, job: Request) -> list[Lead]:
        search = DomainSearch(self._judged, job)
        found = [lead for name in search.culprits for lead in self._of_culprit(name, search)]
        if found and self._judged.latest_grade(search.rest) != "bad":
            return found
        doubted = search.doubted
        known = {name: leads for name in doubted if (leads := self._known(name))}
        if known and (search.cleared or len(known) >= len(job.nodes) / _FEWEST_ALIKE):
            return found + [lead for leads in known.values() for lead in leads]
        return [*found, self._of_the_rest(search.rest if found else job, search, doubted)]

    def _of_culprit(self, name: str, search: DomainSearch) -> list[Lead]:
        if known := self._known(name):
            return known
        pairs = [pair for pair in search.short if name in pair.nodes]
        problem = self._judged.first_failure(pairs[0]).problem
        cause = problem.cause if problem else DOMAIN_ALL_REDUCE.cause
        lead = self._leads.about(cause, Subject(name), confirmed=not (problem and problem.suspected))
        for pair in pairs:
            lead.observe(self._figure(pair))
        lead.observe(f"It falls short with {fold(search.culprits[name])}, which do not without it", name)
        return [lead]

    def _of_the_rest(self, job: Request, search: DomainSearch, doubted: list[str]) -> Lead:
        domain = self._judged.inventory.nodes[job.nodes[0]].nvlink_domain or ""
        problem = self._judged.first_failure(job).problem
        if doubted and (search.cleared or len(job.nodes) < _FEWEST_ALIKE):
            cause = problem.cause if problem else DOMAIN_ALL_REDUCE.cause
            lead = self._leads.keyed((cause, domain, "some"), cause, map(Subject, doubted))
            told = "The evidence cannot single out one of these nodes"
        else:
            lead = self._shared(domain, problem.cause if problem else "nvlink-switch-slow")
            told = f"{len(search.short)} of {len(search.pairs)} pairs fall short, and no node stands out"
        lead.observe(self._figure(job))
        lead.observe(told)
        return lead

    def _shared(self, domain: str, cause: str) -> Lead:
        lead = self._leads.keyed((cause, domain), cause)
        lead.nvlink_domains[domain] = None
        return lead

    def _known(self, name: str) -> list[Lead]:
        return list(filter(slows_nvlink, self._leads.on_node(name)))

    def _is_slow(self, job: Request) -> bool:
        return self._judged.latest_grade(job) == "bad" and self._judged.first_failure(job).value is not None
