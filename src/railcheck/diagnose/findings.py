"""One finding per cause, from the checks that failed or were not made."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from railcheck.diagnose import merging
from railcheck.diagnose.leads import Lead, Leads, cause_of
from railcheck.diagnose.results import Check, Finding
from railcheck.diagnose.settings import confirm_last
from railcheck.diagnose.shapes.flows import FlowBlame
from railcheck.diagnose.shapes.groups import GroupBlame
from railcheck.diagnose.shapes.node import NodeBlame, join_node_wide
from railcheck.diagnose.shapes.pairs import PairBlame
from railcheck.diagnose.static import add_static
from railcheck.diagnose.switches import add_switch_faults, join_switch_symptoms
from railcheck.diagnose.wording import finding_from
from railcheck.judge.benchmark import Groups, LeafToLeaf, ManyToOne, OnNode, PortPairs, subjects_of
from railcheck.judge.catalogue import BENCHMARKS
from railcheck.judge.checking import Failure
from railcheck.judge.records import Request
from railcheck.measure.asking import load_answers, static_answers
from railcheck.measure.judged_run import JudgedRun
from railcheck.measure.measurement import suspects_of
from railcheck.measure.shapes.groups.bisection import Bisection

_KINDS = ("hardware", "configuration", "setup")
_UNSELECTED = "unselected::"


def diagnose(checks: Sequence[Check], judged: JudgedRun) -> list[Finding]:
    wrong = [check for check in checks if check.outcome in ("failed", "not_checked")]
    if not wrong:
        return []
    static = [check for check in wrong if not (check.requests or check.switch_faults)]
    measured: defaultdict[Request, list[Check]] = defaultdict(list)
    for check in wrong:
        for request in check.requests:
            if _can_localise(request, judged):
                measured[request].append(check)
            else:
                static.append(_as_unmade(check, request, judged))

    unselected = _unselected_failures(measured, checks, judged)
    leads = Leads(judged.fleet)
    add_static(leads, [*static, *unselected])
    add_switch_faults(leads, wrong)
    merging.join_crossed_cables(leads, judged.fleet)
    merging.join_symptoms(leads)
    _add_measured(leads, measured, judged)
    join_switch_symptoms(leads, wrong, judged.readiness)
    merging.join_losses(leads, judged)
    join_node_wide(leads, judged.fleet)
    for lead in leads:
        lead.checks = {check: None for check in lead.checks if not check.startswith(_UNSELECTED)}
        confirm_last(lead, judged.fleet)
    failed = {check.id for check in wrong if check.outcome == "failed"}
    findings = [
        finding_from(lead, judged.fleet, anything_failed=not failed.isdisjoint(lead.checks))
        for lead in merging.fleet_wide([lead for lead in leads if lead.checks], len(judged.scope.nodes))
    ]
    return sorted(findings, key=lambda found: (_KINDS.index(found.kind), found.certainty, found.where))


def _unselected_failures(
    requests: Iterable[Request], checks: Sequence[Check], judged: JudgedRun
) -> list[Check]:
    """What the checks that were left out would have found on the nodes of these failed measurements.

    They may explain a failure, and otherwise appear nowhere.
    """
    made = {(check.name, *check.subjects) for check in checks if check.outcome != "not_applicable"}
    names = {name for request in requests for name in request.nodes}
    for request in judged.records.attempts if names else ():
        names.update(request.nodes if judged.latest_grade(request) == "bad" else ())
    answers = (
        answer
        for node in judged.fleet.nodes
        if node.name in names
        for answer in (*static_answers(judged.fleet, node.name), *load_answers(judged, node.name))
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


def _can_localise(request: Request, judged: JudgedRun) -> bool:
    """It failed, or it could not run and one end then failed with the partners that stood in."""
    attempts = judged.attempts(request)
    if attempts and not attempts[-1].lost:
        return any(judged.grade(attempt) == "bad" for attempt in attempts)
    return suspects_of(judged).explains(request)


def _as_unmade(check: Check, request: Request, judged: JudgedRun) -> Check:
    """The check as if this measurement, which gave nothing to localise, were its only one."""
    attempts = judged.attempts(request)
    problem = judged.result(attempts[-1]).problem if attempts else None
    subjects = list(subjects_of(judged.inventory, request))
    unmade = check.model_copy(update={"outcome": "not_checked", "subjects": subjects})
    if error := problem.error() if problem else judged.blocker(request):
        unmade.cause, unmade.at, unmade.message = error.cause, error.at, str(error)
        unmade.suspected = bool(problem and problem.suspected)
    return unmade


def _add_measured(leads: Leads, checks: dict[Request, list[Check]], judged: JudgedRun) -> None:
    """Shape by shape, as a bad link explains a slow collective and not the other way round."""
    order = list(BENCHMARKS)
    requests = sorted(checks, key=lambda request: order.index(request.benchmark))
    for shape, blame in _blames(leads, judged) if checks else ():
        for request in requests:
            for lead in blame(request) if isinstance(BENCHMARKS[request.benchmark].shape, shape) else ():
                lead.checks |= {check.id: None for check in checks[request]}


def _blames(leads: Leads, judged: JudgedRun) -> Iterator[tuple[type, Callable[[Request], list[Lead]]]]:
    """Each is made only once the one before it has given its leads."""
    yield OnNode, NodeBlame(leads, judged).leads_for
    suspects = suspects_of(judged)
    pairs = PairBlame(leads, suspects)
    yield PortPairs, pairs.leads_for
    flows = FlowBlame(leads, suspects, pairs)
    yield LeafToLeaf, flows.leads_for
    yield ManyToOne, flows.leads_for
    yield Groups, GroupBlame(leads, judged, Bisection(judged, suspects), pairs).leads_for
