"""One setup, from reading the nodes to the exit code."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from railcheck.bringup.errors import BringupError
from railcheck.bringup.setup import show
from railcheck.bringup.setup.apply import apply
from railcheck.bringup.setup.plan import Plan, make_plan
from railcheck.bringup.setup.record import Record
from railcheck.bringup.setup.survey import survey
from railcheck.inventory.model import Inventory
from railcheck.inventory.ranges import fold
from railcheck.measure.connect import holder
from railcheck.remote.protocol import Cluster

DONE, NOT_DONE, UNANSWERED = 0, 1, 10

Say = Callable[[str], None]


def dry_run(cluster: Cluster, inventory: Inventory, names: Sequence[str], say: Say) -> int:
    plan = _shown_plan(cluster, inventory, names, "", say)
    if plan.changes:
        say("Nothing was changed. Add --apply to make these changes.")
    return _exit_code(plan, is_done=True)


def set_up(
    cluster: Cluster,
    inventory: Inventory,
    names: Sequence[str],
    say: Say,
    *,
    confirm: Callable[[str], bool],
    reports: Path,
    simulated: bool,
) -> int:
    claim = f"setup by {holder()}"
    plan = _shown_plan(cluster, inventory, names, claim, say)
    if not plan.changes:
        return _exit_code(plan, is_done=True)
    if not confirm(f"Change {fold(change.node for change in plan.changes)} as shown?"):
        say("Nothing was changed.")
        return NOT_DONE
    record = Record(reports, inventory, plan, by=claim, simulated=simulated)
    say(f"Recording the values before and after in {record.path}")
    outcomes, left = apply(cluster, inventory, plan, names)
    for line in show.outcome_lines(outcomes, left):
        say(line)
    try:
        record.write(outcomes, left)
    except BringupError as error:  # The nodes are changed by now, so it is no refusal.
        say(str(error))
        return NOT_DONE
    if any(outcome.change.name.endswith((" link", "lldpd", " LLDP")) for outcome in outcomes):
        say("Switches send LLDP every 30 s or so: wait that long before `railcheck run`.")
    reached = [outcome for outcome in outcomes if outcome.change.node not in left.unanswered]
    return _exit_code(left, is_done=not left.changes and all(outcome.is_done for outcome in reached))


def _shown_plan(cluster: Cluster, inventory: Inventory, names: Sequence[str], claim: str, say: Say) -> Plan:
    plan = make_plan(survey(cluster, inventory, names, claim), names)
    changes = plan.changes
    for line in chain(show.change_lines(changes), show.reboot_lines(changes), show.trouble_lines(plan)):
        say(line)
    if untouched := set(names) - plan.unanswered.keys() - {change.node for change in changes}:
        say(f"Nothing to change on {fold(untouched)}.")
    return plan


def _exit_code(plan: Plan, *, is_done: bool) -> int:
    if plan.obstacles or not is_done:
        return NOT_DONE
    return UNANSWERED if plan.unanswered else DONE
