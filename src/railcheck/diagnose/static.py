"""Leads from the checks that name their own cause and part."""

from collections.abc import Sequence

from railcheck.diagnose.leads import Lead, Leads
from railcheck.diagnose.results import Check
from railcheck.inventory.switch_names import port_key, switch_key
from railcheck.judge.facts import Fleet, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.subject import Subject

SYMPTOMS = ("rail-unreachable", "mtu-path-too-small", "lldp-no-neighbour", "roce-flow-control-off")
"""Causes that another fault on the same port would also bring about."""

_TOLD_APART_BY_MESSAGE = ("tool-missing", "sudo-missing", "output-unreadable")


def add_static(leads: Leads, checks: Sequence[Check], fleet: Fleet) -> None:
    # Failures first: they say what is wrong, where an unmade check only says what stood in its way.
    for check in sorted(checks, key=lambda check: check.outcome != "failed"):
        cause, failed = check.cause or "unexplained", check.outcome == "failed"
        subject = check.at or next(iter(check.subjects), None)
        topic = check.name if cause in ("unexplained", "version-mismatch") else ""
        topic = check.message if cause in _TOLD_APART_BY_MESSAGE else topic
        if subject is None:
            lead = leads.keyed((cause, topic), cause)
            lead.confirmed = not check.suspected
        else:
            lead = _same_cause(leads, cause, subject) if not failed and not topic else None  # type: ignore[assignment]
            sure = not check.suspected and cause != "unexplained"
            lead = lead or leads.about(cause, _narrowed(cause, subject, check), confirmed=sure, topic=topic)
        if failed or lead.cause.kind == "setup" or not lead.seen:
            lead.observe(check.message, subject.node if subject else "")
        lead.checks[check.id] = None
    _join_crossed_cables(leads, fleet)


def join_symptoms(leads: Leads) -> None:
    for lead in leads:
        if lead.cause_id in SYMPTOMS:
            roots = [_root_cause(leads, subject) for subject in lead.subjects]
            if roots and all(roots) and roots[0]:
                leads.merge(roots[0], lead)


def _root_cause(leads: Leads, subject: Subject) -> Lead | None:
    on_port = leads.breaking("rdma", subject) + leads.breaking("rdma", Subject(subject.node))
    return next((lead for lead in on_port if lead.cause_id not in SYMPTOMS), None)


def _same_cause(leads: Leads, cause: str, subject: Subject) -> Lead | None:
    """The lead that a failed check has opened for what blocked this one."""
    near = leads.on(subject) + leads.on(Subject(subject.node))
    if subject.hca is None or Lead(cause).cause.part in ("node", "gpu"):
        near += [lead for lead in leads if lead.cause_id == cause and subject.node in _nodes(lead)]
    return next((lead for lead in near if lead.cause_id == cause), None)


def _nodes(lead: Lead) -> set[str]:
    return {subject.node for subject in lead.subjects}


def _narrowed(cause: str, subject: Subject, check: Check) -> Subject:
    """What stands in the way of a whole node is about the node, whichever port's check met it."""
    whole_node = check.outcome != "failed" and Lead(cause).cause.part in ("node", "gpu")
    return Subject(subject.node, gpu=subject.gpu) if whole_node else subject


def _join_crossed_cables(leads: Leads, fleet: Fleet) -> None:
    miscabled = {
        fleet.node(subject.node).port(subject.hca): lead
        for lead in leads
        if lead.cause_id == "miscabled-rail"
        for subject in lead.subjects
        if subject.hca
    }
    planned = {_place(p.spec.cable.switch, p.spec.cable.port): p for p in miscabled if p.spec.cable}
    for port, lead in miscabled.items():
        if port.spec.cable:
            other = planned.get(_seen_at(port))
            crossed = other is not None and planned.get(_seen_at(other)) is port
        else:  # Without a plan, a node's only two strays are taken to be each other's.
            strays = [each for each in miscabled if each.node is port.node and each is not port]
            other, crossed = next(iter(strays), None), len(strays) == 1
        if other and crossed and not miscabled[other].advice:
            leads.merge(lead, miscabled[other])
            lead.advice = f"Swap the cables of {port.subject} and {other.subject}."


def _place(switch: str, port: str) -> tuple[str, str]:
    return switch_key(switch), port_key(port)


def _seen_at(port: Port) -> tuple[str, str]:
    neighbour = if_known(lambda: port.neighbour)
    return _place(neighbour.switch or "", neighbour.port) if neighbour else ("", "")
