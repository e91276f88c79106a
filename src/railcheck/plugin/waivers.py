"""Which waivers cover a failed check."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timezone
from fnmatch import fnmatchcase

from railcheck.diagnose.results import Check
from railcheck.inventory.model import Inventory
from railcheck.inventory.schema import Waiver
from railcheck.judge.subject import Subject
from railcheck.measure.schedule import subjects_of
from railcheck.plugin.cases import node_set
from railcheck.report.results import WaiverUse


def waivers_for(check: Check, inventory: Inventory) -> list[Waiver]:
    """Empty unless all that failed in the check is covered."""
    today = datetime.now(timezone.utc).date()
    waivers = inventory.document.waivers
    current = [
        waiver for waiver in waivers if today <= waiver.expires and fnmatchcase(check.name, waiver.check)
    ]
    failed = [subjects_of(inventory, request) for request in check.requests] or [tuple(check.subjects)]
    covering = [next((waiver for waiver in current if _covers(waiver, each)), None) for each in failed]
    return list(dict.fromkeys(filter(None, covering))) if all(covering) else []


def _covers(waiver: Waiver, subjects: Sequence[Subject]) -> bool:
    if not subjects:
        return waiver.nodes is None and waiver.hca is None
    return any(
        (waiver.nodes is None or subject.node in node_set(waiver.nodes))
        and waiver.hca in (None, subject.hca, (subject.hca or "").partition(":")[0])
        for subject in subjects
    )


def waiver_uses(checks: Sequence[Check], inventory: Inventory) -> list[WaiverUse]:
    today = datetime.now(timezone.utc).date()
    used = Counter(w for check in checks if check.outcome == "waived" for w in waivers_for(check, inventory))
    return [
        WaiverUse(
            **waiver.model_dump(),
            state="expired" if waiver.expires < today else "used" if used[waiver] else "unused",
            checks=used[waiver],
        )
        for waiver in inventory.document.waivers
    ]
