"""One finding per cause, from the checks that failed or were not made."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from railcheck.diagnose import merging
from railcheck.diagnose.leads import Lead, Leads, cause_of
from railcheck.diagnose.results import Check, Finding
from railcheck.diagnose.settings import confirm_last
from railcheck.diagnose.shapes.groups import GroupBlame
from railcheck.diagnose.shapes.node import NodeBlame
from railcheck.diagnose.shapes.pairs import PairBlame
from railcheck.diagnose.static import add_static
from railcheck.diagnose.wording import finding_from
from railcheck.judge.benchmark import Groups, OnNode, PortPairs, subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import Failure
from railcheck.judge.records import Request
from railcheck.measure.asking import load_answers, static_answers
from railcheck.measure.assessor import Assessor
from railcheck.measure.measurement import suspects_of
from railcheck.measure.shapes.groups.bisection import Bisection

_KINDS = ("hardware", "configuration", "setup")
_UNSELECTED = "unselected::"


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

    unselected = _unselected_failures(measured, checks, assessor)
    leads = Leads(assessor.fleet)
    add_static(leads, [*static, *unselected])
    merging.join_crossed_cables(leads, assessor.fleet)
    merging.join_symptoms(leads)
    _add_measured(leads, measured, assessor)
    merging.join_losses(leads, assessor)
    for lead in leads:
        lead.checks = {check: None for check in lead.checks if not check.startswith(_UNSELECTED)}
        confirm_last(lead, assessor.fleet)
    failed = {check.id for check in wrong if check.outcome == "failed"}
    findings = [
        finding_from(lead, assessor.fleet, anything_failed=not failed.isdisjoint(lead.checks))
        for lead in merging.fleet_wide([lead for lead in leads if lead.checks], len(assessor.scope.nodes))
    ]
    return sorted(findings, key=lambda found: (_KINDS.index(found.kind), found.certainty, found.where))


def _unselected_failures(
    requests: Iterable[Request], checks: Sequence[Check], assessor: Assessor
) -> list[Check]:
    """What the checks that were left out would have found on the nodes of these failed measurements.

    They may explain a failure, and otherwise appear nowhere.
    """
    made = {(check.name, *check.subjects) for check in checks if check.outcome != "not_applicable"}
    names = {name for request in requests for name in request.nodes}
    for request in assessor.records.attempts if names else ():
        names.update(request.nodes if assessor.latest_grade(request) == "bad" else ())
    answers = (
        answer
        for node in assessor.fleet.nodes
        if node.name in names
        for answer in (*static_answers(assessor.fleet, node.name), *load_answers(assessor, node.name))
    )
    return [
        Check(
            id=f"{_UNSELECTED}{answer.check}[{answer.subject}]",
            suite="",
            name=answer.check,
            outcome="failed",
            subjects=[answer.subject],
            message=str(error),
            cause=error.cause,
            at=error.at,
            suspected=error.suspected,
        )
        for answer in answers
        if isinstance(error := answer.error, Failure) and (answer.check, answer.subject) not in made
        if cause_of(error.cause).breaks
    ]


def _can_localise(request: Request, assessor: Assessor) -> bool:
    """It failed, or it could not run and one end then failed with the partners that stood in."""
    attempts = assessor.attempts(request)
    if attempts and not attempts[-1].lost:
        return any(assessor.grade(attempt) == "bad" for attempt in attempts)
    return suspects_of(assessor).explains(request)


def _as_unmade(check: Check, request: Request, assessor: Assessor) -> Check:
    """The check as if this measurement, which gave nothing to localise, were its only one."""
    attempts = assessor.attempts(request)
    problem = assessor.result(attempts[-1]).problem if attempts else None
    subjects = list(subjects_of(assessor.inventory, request))
    unmade = check.model_copy(update={"outcome": "not_checked", "subjects": subjects})
    if error := problem.error() if problem else assessor.blocker(request):
        unmade.cause, unmade.at, unmade.message = error.cause, error.at, str(error)
        unmade.suspected = bool(problem and problem.from_error_text)
    return unmade


def _add_measured(leads: Leads, checks: dict[Request, list[Check]], assessor: Assessor) -> None:
    """Shape by shape, as a bad link explains a slow collective and not the other way round."""
    order = list(BENCHMARKS)
    requests = sorted(checks, key=lambda request: order.index(request.benchmark))
    for shape, blame in _blames(leads, assessor) if checks else ():
        for request in requests:
            for lead in blame(request) if isinstance(BENCHMARKS[request.benchmark].shape, shape) else ():
                lead.checks |= {check.id: None for check in checks[request]}


def _blames(leads: Leads, assessor: Assessor) -> Iterator[tuple[type, Callable[[Request], list[Lead]]]]:
    """Each is made only once the one before it has given its leads."""
    yield OnNode, NodeBlame(leads, assessor).leads_for
    suspects = suspects_of(assessor)
    pairs = PairBlame(leads, suspects)
    yield PortPairs, pairs.leads_for
    yield Groups, GroupBlame(leads, assessor, Bisection(assessor, suspects), pairs).leads_for
