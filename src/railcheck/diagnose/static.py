"""Leads from the checks that name their own cause and part."""

from collections.abc import Sequence

from railcheck.diagnose.leads import Lead, Leads, cause_of
from railcheck.diagnose.results import Check
from railcheck.judge.subject import Subject

_TOLD_APART_BY_CHECK = ("unexplained", "version-mismatch")
_TOLD_APART_BY_MESSAGE = ("tool-missing", "output-unreadable")
_ABOUT_THE_RUN = ("not-run", "limit-missing", "no-partner")
_BREAK_TOOLS = ("module-missing", "fabric-manager-not-running", "fabric-manager-version-mismatch")
_BREAK_CUDA = (*_BREAK_TOOLS, "fabric-state-bad", "nvlink5-ib-modules-missing")


def add_static(leads: Leads, checks: Sequence[Check]) -> None:
    # Failures first: they say what is wrong, where an unmade check only says what stood in its way.
    for check in sorted(checks, key=lambda check: (check.outcome != "failed", len(_subjects(check)))):
        subjects = _subjects(check)
        lead = _lead_for(leads, check, subjects)
        if check.outcome == "failed" or lead.cause.kind == "setup" or not lead.seen:
            which = f"{subjects[0].hca}: " if check.cause == "miscabled-rail" and subjects else ""
            lead.observe(which + check.message, subjects[0].node if len(subjects) == 1 else "")
        lead.checks[check.id] = None


def _subjects(check: Check) -> list[Subject]:
    return [check.at] if check.at else check.subjects


def _lead_for(leads: Leads, check: Check, subjects: Sequence[Subject]) -> Lead:
    cause = check.cause or "unexplained"
    topic = check.name if cause in _TOLD_APART_BY_CHECK else ""
    topic = check.message if cause in _TOLD_APART_BY_MESSAGE else topic
    sure = not check.suspected and cause != "unexplained"
    if cause in _ABOUT_THE_RUN or not subjects:
        lead = leads.keyed((cause, topic), cause)
        lead.confirmed = sure
        return lead
    if len(subjects) > 1:
        return _shared(leads, cause, topic, subjects)
    subject = subjects[0]
    if check.outcome != "failed":
        if known := _blocker(leads, cause, subject):
            return known
        if cause_of(cause).part in ("node", "gpu"):  # It is the node's, whichever port's check met it.
            subject = Subject(subject.node, gpu=subject.gpu)
    return leads.about(cause, subject, confirmed=sure, topic=topic)


def _shared(leads: Leads, cause: str, topic: str, subjects: Sequence[Subject]) -> Lead:
    """A pair or group of which the check singles out no member. It adds nothing once one of them is named."""
    named = [lead for each in subjects for lead in _near(leads, each)]
    breaking = (lead for lead in named if lead.confirmed and "nccl" in lead.breaks)
    if cause == "benchmark-failed" and not subjects[0].hca and (known := next(breaking, None)):
        return known  # A job may hang on a fault that makes others fail.
    known = next((lead for lead in named if lead.cause_id == cause), None)
    if known and (known.confirmed or not subjects[0].hca):
        return known
    return leads.keyed((cause, topic, "shared"), cause, subjects)


def _blocker(leads: Leads, cause: str, subject: Subject) -> Lead | None:
    """The lead that a failed check has opened for what stood in this one's way."""
    if cause == "cuda-unavailable":  # One GPU outside the fabric stops CUDA on them all.
        return next((lead for lead in leads.on_node(subject.node) if lead.cause_id in _BREAK_CUDA), None)
    if cause in (
        "output-unreadable",
        "container-failed",
    ):  # Tools fail where their driver or service is broken.
        broken = [
            *leads.breaking("rdma", Subject(subject.node)),
            *leads.breaking("nccl", Subject(subject.node)),
        ]
        return next((lead for lead in broken if lead.cause_id in _BREAK_TOOLS), None)
    if cause_of(cause).kind == "setup":
        return None
    near = leads.on_node(subject.node) if cause_of(cause).part in ("node", "gpu") else _near(leads, subject)
    return next((lead for lead in near if lead.cause_id == cause), None)


def _near(leads: Leads, subject: Subject) -> list[Lead]:
    """The leads on a port and on its node as a whole; or, for a node, on any part of it."""
    return leads.on(subject) + leads.on(Subject(subject.node)) if subject.hca else leads.on_node(subject.node)
