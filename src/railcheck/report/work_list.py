"""Findings by rack, each with as much of its evidence as a page can carry."""

from dataclasses import dataclass
from html import escape

from railcheck.diagnose.results import Attachment, Check, Finding
from railcheck.report import text
from railcheck.report.attachments import shortened
from railcheck.report.check_groups import CheckGroup, fold_checks
from railcheck.report.results import Results

_FULL_FINDINGS = 100
_MOST_FINDINGS = 1500
_ATTACHMENTS_PER_FINDING = 6
_ATTACHMENT_CHARACTERS = 5000
_ATTACHMENT_BUDGET = 1_000_000


@dataclass(frozen=True, slots=True)
class WorkItem:
    number: int
    finding: Finding
    racks: str
    brief: bool
    """Set on the findings of a long list that get one line each."""
    groups: list[CheckGroup]
    attachments: list[tuple[str, Attachment]]
    """Each with the id of its check."""


def work_list(results: Results) -> dict[str, list[WorkItem]]:
    """By heading: each rack in the inventory's order, then what spans racks, then what has none."""
    rack_of = {node.name: node.rack for node in results.nodes}
    checks = {check.id: check for check in results.checks}
    several, unknown = "Several racks", "No rack given" if any(rack_of.values()) else ""
    headings = [*(f"Rack {rack}" for rack in rack_of.values() if rack), several, unknown]
    jobs: dict[str, list[WorkItem]] = {heading: [] for heading in headings}
    budget = _ATTACHMENT_BUDGET
    for number, finding in enumerate(results.findings[:_MOST_FINDINGS], 1):
        racks = {rack for part in finding.parts if (rack := part.rack or rack_of.get(part.node or ""))}
        brief = number > _FULL_FINDINGS
        groups = [] if brief else fold_checks(checks[id_] for id_ in finding.checks if id_ in checks)
        attachments = _excerpts([group.checks[0] for group in groups], finding.cause) if budget > 0 else []
        budget -= sum(len(escape(attachment.text).encode()) for _, attachment in attachments)
        heading = several if len(racks) > 1 else f"Rack {min(racks)}" if racks else unknown
        spanned = text.clip(text.ranges(racks), 200) if len(racks) > 1 else ""
        jobs.setdefault(heading, []).append(WorkItem(number, finding, spanned, brief, groups, attachments))
    return {heading: listed for heading, listed in jobs.items() if listed}


def _excerpts(checks: list[Check], cause: str) -> list[tuple[str, Attachment]]:
    distinct: dict[str, tuple[str, Attachment]] = {}
    for check in checks:
        for attachment in check.attachments:
            distinct.setdefault(attachment.text, (check.id, attachment))
    chosen = list(distinct.values())[:_ATTACHMENTS_PER_FINDING]
    return [(id_, Attachment(title=whole.title, text=_excerpt(whole.text, cause))) for id_, whole in chosen]


def _excerpt(output: str, cause: str) -> str:
    return text.printable(shortened(output, _ATTACHMENT_CHARACTERS, cause=cause))
