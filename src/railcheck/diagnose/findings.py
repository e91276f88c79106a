"""One finding per cause, from the checks that failed or were not made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from railcheck.diagnose.collectives import CollectiveBlame
from railcheck.diagnose.leads import Lead, Leads
from railcheck.diagnose.results import Check, Finding
from railcheck.diagnose.static import add_static, join_symptoms
from railcheck.diagnose.transfers import TransferBlame
from railcheck.diagnose.wording import finding_from
from railcheck.judge.benchmarks import BENCHMARKS
from railcheck.judge.records import Request, Transfer
from railcheck.judge.subject import Subject
from railcheck.measure.assessor import Assessor
from railcheck.measure.bisection import Bisection
from railcheck.measure.measurement import suspects_of
from railcheck.measure.readiness import ends_of
from railcheck.measure.schedule import subjects_of

_KINDS = ("hardware", "configuration", "setup")
_FEWEST_FOR_FLEET_WIDE = 4


def diagnose(checks: Sequence[Check], assessor: Assessor) -> list[Finding]:
    wrong = [check for check in checks if check.outcome in ("failed", "not_checked")]
    if not wrong:
        return []
    leads = _Diagnosis(assessor).follow(wrong)
    failed = {check.id for check in wrong if check.outcome == "failed"}
    findings = [
        finding_from(lead, assessor.fleet, anything_failed=not failed.isdisjoint(lead.checks))
        for lead in leads
    ]
    return sorted(findings, key=lambda found: (_KINDS.index(found.kind), found.certainty, found.where))


class _Diagnosis:
    def __init__(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._leads = Leads(assessor.fleet)

    def follow(self, checks: Sequence[Check]) -> list[Lead]:
        static = [check for check in checks if not check.requests]
        failed: defaultdict[Request, list[Check]] = defaultdict(list)
        for check in checks:
            for request in check.requests:
                if unmade := self._unmade(check, request):
                    static.append(unmade)
                else:
                    failed[request].append(check)
        add_static(self._leads, static, self._assessor.fleet)
        join_symptoms(self._leads)
        order = list(BENCHMARKS)
        for request in sorted(failed, key=lambda request: order.index(request.benchmark)):
            blame = (
                self._transfers.leads_for(request)
                if isinstance(request, Transfer)
                else self._jobs.leads_for(request)
            )
            for lead in blame:
                lead.checks |= {check.id: None for check in failed[request]}
        self._join_losses()
        return self._fleet_wide([lead for lead in self._leads if lead.checks])

    @cached_property
    def _transfers(self) -> TransferBlame:
        return TransferBlame(self._leads, suspects_of(self._assessor))

    @cached_property
    def _jobs(self) -> CollectiveBlame:
        bisection = Bisection(self._assessor, suspects_of(self._assessor))
        return CollectiveBlame(self._leads, self._assessor, bisection, self._transfers)

    def _unmade(self, check: Check, request: Request) -> Check | None:
        """The check as one that names its own cause, if this measurement of it gave nothing to localise."""
        assessor = self._assessor
        attempts = assessor.attempts(request)
        ran = any(assessor.grade(attempt) == "bad" for attempt in attempts) and not attempts[-1].lost
        stood_in = (
            check.outcome == "failed" and isinstance(request, Transfer) and not attempts[-1:] and check.at
        )
        if (ran and check.outcome == "failed") or (stood_in and suspects_of(assessor).explains(request)):  # type: ignore[arg-type]
            return None
        problem = assessor.result(attempts[-1]).problem if attempts else None
        error = problem.error() if problem else assessor.readiness.blocker(request)
        subjects = subjects_of(assessor.inventory, request)
        update = {"outcome": "not_checked", "subjects": list(subjects), "requests": []}
        if error:
            guessed = bool(problem and problem.from_error_text)
            update |= {"cause": error.cause, "at": error.at, "message": str(error), "suspected": guessed}  # type: ignore[dict-item]
        return check.model_copy(update=update)

    def _join_losses(self) -> None:
        """A port loses packets when its partner is faulty, and is then no finding of its own."""
        for lead in self._leads:
            if lead.cause_id == "roce-flow-control-off" and not lead.confirmed:
                roots = [self._faulty_partner(subject, lead) for subject in lead.subjects]
                if roots and all(roots) and roots[0]:
                    lead.subjects.clear()
                    lead.seen.clear()
                    self._leads.merge(roots[0], lead)

    def _faulty_partner(self, subject: Subject, lead: Lead) -> Lead | None:
        port = self._assessor.fleet.node(subject.node).port(subject.hca or "")
        end = (subject.node, port.spec.rail)
        transfers = (request for request in self._assessor.records.attempts if isinstance(request, Transfer))
        partners = {each for transfer in transfers if end in ends_of(transfer) for each in ends_of(transfer)}
        near = (self._assessor.readiness.port(partner).subject for partner in sorted(partners))
        roots = (root for each in near for root in self._leads.breaking("rdma", each))
        return next((root for root in roots if root is not lead and root.confirmed), None)

    def _fleet_wide(self, leads: list[Lead]) -> list[Lead]:
        """The same hardware fault on most nodes is more likely one wrong setting or expectation."""
        by_cause: defaultdict[str, list[Lead]] = defaultdict(list)
        for lead in leads:
            by_cause[lead.cause_id if lead.cause.kind == "hardware" and lead.subjects else ""].append(lead)
        kept = by_cause.pop("", [])
        for same in by_cause.values():
            nodes = {subject.node for lead in same for subject in lead.subjects}
            if len(same) < _FEWEST_FOR_FLEET_WIDE or len(nodes) < max(
                4, len(self._assessor.scope.nodes) * 0.9
            ):
                kept += same
                continue
            whole = replace(same[0], confirmed=False)
            for lead in same[1:]:
                whole.absorb(lead)
            whole.advice = f"Nearly every node shows this, so check the inventory and the BIOS first. {whole.cause.advice}"
            kept.append(whole)
        return kept
