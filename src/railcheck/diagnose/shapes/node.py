"""The leads that a failed benchmark on one node or GPU points to."""

from collections import defaultdict

from railcheck.diagnose.leads import Lead, Leads
from railcheck.judge.benchmark import subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import quantity
from railcheck.judge.facts import Fleet
from railcheck.judge.records import Request
from railcheck.judge.result import Problem
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun

_MAY_BE_THE_NODES = (
    "gpu-slow",
    "gpu-corruption",
    "hbm-slow",
    "host-copy-slow",
    "gpu-thermal-throttle",
    "gpu-too-hot",
    "gpu-load-failed",
)


class NodeBlame:
    def __init__(self, leads: Leads, judged: JudgedRun) -> None:
        self._leads = leads
        self._judged = judged

    def leads_for(self, request: Request) -> list[Lead]:
        judged, benchmark = self._judged, BENCHMARKS[request.benchmark]
        [subject], result = subjects_of(judged.inventory, request), judged.first_failure(request)
        attempts = judged.attempts(request)
        faults = {fault.cause: fault for attempt in reversed(attempts) for fault in judged.faults(attempt)}
        if "gpu-power-capped" in faults:  # It is why the GPU fades.
            faults.pop(benchmark.cause, None)
        if problems := [*faults.values()] or [*filter(None, [result.problem or result.hindrance])]:
            return [self._lead_for(problem, subject) for problem in problems]
        places = (subject, Subject(subject.node)) if benchmark.uses_gpus else ()
        for effect in benchmark.hindered_by:
            if known := [lead for place in places for lead in self._leads.breaking(effect, place)]:
                return known[:1]
        failed_again = sum(judged.grade(attempt) == "bad" for attempt in attempts) > 1
        lead = self._leads.about(benchmark.cause, subject, confirmed=failed_again)
        values = (judged.result(attempt).value for attempt in attempts)
        shown = ", then ".join(quantity(value, benchmark.unit) for value in values if value is not None)
        lead.observe(f"{benchmark.title} on {subject}: {shown}")
        return [lead]

    def _lead_for(self, problem: Problem, subject: Subject) -> Lead:
        at = problem.at[0] if problem.at else subject
        lead = self._leads.about(problem.cause, at, confirmed=not problem.suspected)
        gpu = "" if at.gpu is None or problem.at else f"GPU {at.gpu}: "
        lead.observe(gpu + problem.message, subject.node)
        return lead


def join_node_wide(leads: Leads, fleet: Fleet) -> None:
    """GPUs do not fail in rows. What half of a node's have is more likely its fans, power or memory."""
    shared: defaultdict[tuple[str, str], list[Lead]] = defaultdict(list)
    for lead in leads:
        if lead.cause_id in _MAY_BE_THE_NODES and lead.checks:
            shared[next(iter(lead.subjects)).node, lead.cause_id].append(lead)
    for (name, cause), (first, *others) in shared.items():
        if not others or 2 * (len(others) + 1) < fleet.node(name).expect.gpus:
            continue
        for other in others:
            leads.merge(first, other)
        first.confirmed = False
        first.advice = (
            "Several GPUs of the node have this, so check its cooling, power, DIMMs and software first."
        )
        if cause == "host-copy-slow":
            for root in (lead for lead in leads.on(Subject(name)) if lead.cause_id == "dimm-missing"):
                root.checks |= first.checks
                leads.drop(first)
