"""The lead that a failed benchmark on one node or GPU points to."""

from railcheck.diagnose.leads import Lead, Leads
from railcheck.judge.benchmark import subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import quantity
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.judged_run import JudgedRun


class NodeBlame:
    def __init__(self, leads: Leads, judged: JudgedRun) -> None:
        self._leads = leads
        self._judged = judged

    def leads_for(self, request: Request) -> list[Lead]:
        judged, benchmark = self._judged, BENCHMARKS[request.benchmark]
        [subject], result = subjects_of(judged.inventory, request), judged.first_failure(request)
        if problem := result.problem:
            at = problem.at[0] if problem.at else subject
            lead = self._leads.about(problem.cause, at, confirmed=not problem.from_error_text)
            lead.observe(problem.message, subject.node)
            return [lead]
        places = (subject, Subject(subject.node)) if benchmark.uses_gpus else ()
        if known := [lead for place in places for lead in self._leads.breaking("gpudirect", place)]:
            return known[:1]
        attempts = judged.attempts(request)
        failed_again = len(attempts) > 1 and judged.latest_grade(request) == "bad"
        lead = self._leads.about(benchmark.cause, subject, confirmed=failed_again)
        values = (judged.result(attempt).value for attempt in attempts)
        shown = ", then ".join(quantity(value, benchmark.unit) for value in values if value is not None)
        lead.observe(f"{benchmark.title} on {subject}: {shown}")
        return [lead]
