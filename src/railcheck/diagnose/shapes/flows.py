"""The leads that a failed load of many flows points to."""

from railcheck.diagnose.leads import Lead, Leads
from railcheck.diagnose.shapes.pairs import PairBlame
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import quantity
from railcheck.judge.records import End, Request
from railcheck.judge.subject import Subject
from railcheck.measure.shapes.pairs.suspects import Suspects


class FlowBlame:
    def __init__(self, leads: Leads, suspects: Suspects, pairs: PairBlame) -> None:
        self._leads = leads
        self._suspects = suspects
        self._pairs = pairs
        self._judged = suspects.judged

    def leads_for(self, load: Request) -> list[Lead]:
        """What is known of its last port, the receiver, comes before what is known of the others."""
        for end in reversed(load.ends):
            if known := self._known(end):
                return known[:1]
        benchmark, result = BENCHMARKS[load.benchmark], self._judged.first_failure(load)
        subjects = [self._judged.readiness.port(end).subject for end in load.ends]
        if problem := result.problem:
            lead = self._leads.keyed((problem.cause, "flows"), problem.cause, problem.at or subjects)
            lead.observe(f"{benchmark.title}: {problem.message}")
            return [lead]
        lead = self._leads.about(benchmark.cause, subjects[-1], confirmed=False)
        lead.observe(f"{benchmark.title}: {quantity(result.value, benchmark.unit)}", load.nodes[-1])
        return [lead]

    def _known(self, end: End) -> list[Lead]:
        if end in self._suspects.ports:
            return [self._pairs.port_lead(end)]
        subject, leaf = self._judged.readiness.port(end).subject, self._judged.readiness.leaf(end)
        own = [*self._leads.breaking("rdma", subject), *self._leads.breaking("rdma", Subject(subject.node))]
        return own + [lead for lead in self._leads if leaf in lead.named_switches]
