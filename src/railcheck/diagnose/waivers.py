"""Which waivers cover a failed check. They follow blame, so one part's excuse never hides another's fault."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timezone
from fnmatch import fnmatchcase

from railcheck.diagnose.results import Check, Finding, Part
from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import node_set
from railcheck.inventory.schema import Waiver
from railcheck.judge.benchmark import subjects_of


def current_waivers(inventory: Inventory) -> list[Waiver]:
    today = datetime.now(timezone.utc).date()
    return [waiver for waiver in inventory.document.waivers if today <= waiver.expires]


def covering_waivers(
    checks: Sequence[Check], findings: Sequence[Finding], inventory: Inventory
) -> dict[str, list[Waiver]]:
    """By check id. A check that several findings explain needs a waiver for each of them."""
    failed, waivers = {c.id: c for c in checks if c.outcome == "failed"}, current_waivers(inventory)
    by_finding: defaultdict[str, list[list[Waiver]]] = defaultdict(list)
    for finding in findings:
        own = [failed[test_id] for test_id in finding.checks if test_id in failed]
        names = {check.name for check in own}
        matching = [waiver for waiver in waivers if any(fnmatchcase(name, waiver.check) for name in names)]
        for check in own:
            by_finding[check.id].append(_covering(_blamed(check, finding, inventory), finding, matching))
    return {
        test_id: list(dict.fromkeys(waiver for each in found for waiver in each))
        for test_id, found in by_finding.items()
        if all(found)
    }


def split_waived(findings: Sequence[Finding], checks: Sequence[Check]) -> tuple[list[Finding], list[Finding]]:
    """Those that are still to be acted on, and those whose every check is waived."""
    waived = {check.id for check in checks if check.outcome == "waived"}
    standing = [finding for finding in findings if not waived.issuperset(finding.checks)]
    return standing, [finding for finding in findings if waived.issuperset(finding.checks)]


def _blamed(check: Check, finding: Finding, inventory: Inventory) -> list[Part]:
    """A wrong setting is one finding for many places, of which a check concerns only its own."""
    subjects = [*check.subjects, *(s for request in check.requests for s in subjects_of(inventory, request))]
    places = {(subject.node, subject.hca) for subject in subjects}
    nodes = {subject.node for subject in subjects}
    concerned = [
        part
        for part in finding.parts
        if part.node is None
        or (part.node in nodes and (not part.hca or {(part.node, part.hca), (part.node, None)} & places))
    ]
    return concerned or finding.parts


def _covering(parts: list[Part], finding: Finding, waivers: list[Waiver]) -> list[Waiver]:
    if not parts:
        return [waiver for waiver in waivers if waiver.nodes is None and waiver.hca is None][:1]
    naming = [next((waiver for waiver in waivers if _names(waiver, part, finding)), None) for part in parts]
    is_enough = any(naming) if finding.certainty == "suspected" else all(naming)
    return list(filter(None, naming)) if is_enough else []


def _names(waiver: Waiver, part: Part, finding: Finding) -> bool:
    if waiver.nodes is not None and part.node not in node_set(waiver.nodes):
        return False
    if part.node is None:  # A switch has no HCA, but its rail has.
        labels = [each.hca for each in finding.parts if each.type == "rail"]
    elif finding.kind == "hardware" and part.type == "hca" and part.serial:  # A card may have two ports.
        labels = [each.hca for each in finding.parts if (each.node, each.serial) == (part.node, part.serial)]
    else:
        labels = [part.hca]
    return waiver.hca is None or any(
        waiver.hca in (label, label.partition(":")[0]) for label in labels if label
    )
