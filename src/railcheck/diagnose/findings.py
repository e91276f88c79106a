"""One finding per cause, from the checks that failed or were not made."""

from collections import defaultdict
from collections.abc import Sequence

from railcheck.diagnose import merging
from railcheck.diagnose.collectives import CollectiveBlame
from railcheck.diagnose.leads import Leads
from railcheck.diagnose.results import Check, Finding
from railcheck.diagnose.static import add_static
from railcheck.diagnose.transfers import TransferBlame
from railcheck.diagnose.wording import finding_from
from railcheck.judge.benchmarks import BENCHMARKS
from railcheck.judge.records import Collective, Request, Transfer
from railcheck.measure.assessor import Assessor
from railcheck.measure.bisection import Bisection
from railcheck.measure.measurement import suspects_of
from railcheck.measure.schedule import subjects_of

_KINDS = ("hardware", "configuration", "setup")


def diagnose(checks: Sequence[Check], assessor: Assessor) -> list[Finding]:
    wrong = [check for check in checks if check.outcome in ("failed", "not_checked")]
    if not wrong:
        return []
    static = [check for check in wrong if not check.requests]
    measured: defaultdict[Request, list[Check]] = defaultdict(list)
    for check in wrong:
        for request in check.requests:
            if _can_localise(request, assessor):
                measured[request].append(check)
            else:
                static.append(_as_unmade(check, request, assessor))

    leads = Leads(assessor.fleet)
    add_static(leads, static)
    merging.join_crossed_cables(leads, assessor.fleet)
    merging.join_symptoms(leads)
    _add_measured(leads, measured, assessor)
    merging.join_losses(leads, assessor)

    failed = {check.id for check in wrong if check.outcome == "failed"}
    findings = [
        finding_from(lead, assessor.fleet, anything_failed=not failed.isdisjoint(lead.checks))
        for lead in merging.fleet_wide([lead for lead in leads if lead.checks], len(assessor.scope.nodes))
    ]
    return sorted(findings, key=lambda found: (_KINDS.index(found.kind), found.certainty, found.where))


def _can_localise(request: Request, assessor: Assessor) -> bool:
    """It failed, or it could not run and one end then failed with the partners that stood in."""
    attempts = assessor.attempts(request)
    if attempts and not attempts[-1].lost:
        return any(assessor.grade(attempt) == "bad" for attempt in attempts)
    return isinstance(request, Transfer) and suspects_of(assessor).explains(request)


def _as_unmade(check: Check, request: Request, assessor: Assessor) -> Check:
    """The check as if this measurement, which gave nothing to localise, were its only one."""
    attempts = assessor.attempts(request)
    problem = assessor.result(attempts[-1]).problem if attempts else None
    subjects = list(subjects_of(assessor.inventory, request))
    unmade = check.model_copy(update={"outcome": "not_checked", "subjects": subjects})
    if error := problem.error() if problem else assessor.readiness.blocker(request):
        unmade.cause, unmade.at, unmade.message = error.cause, error.at, str(error)
        unmade.suspected = bool(problem and problem.from_error_text)
    return unmade


def _add_measured(leads: Leads, checks: dict[Request, list[Check]], assessor: Assessor) -> None:
    """Transfers first, as a bad link explains a slow collective and not the other way round."""
    if not checks:
        return
    suspects, order = suspects_of(assessor), list(BENCHMARKS)
    requests = sorted(checks, key=lambda request: order.index(request.benchmark))
    transfers = TransferBlame(leads, suspects)
    for request in requests:
        for lead in transfers.leads_for(request) if isinstance(request, Transfer) else ():
            lead.checks |= {check.id: None for check in checks[request]}
    jobs = CollectiveBlame(leads, assessor, Bisection(assessor, suspects), transfers)
    for request in requests:
        for lead in jobs.leads_for(request) if isinstance(request, Collective) else ():
            lead.checks |= {check.id: None for check in checks[request]}
