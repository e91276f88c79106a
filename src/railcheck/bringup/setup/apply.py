"""Makes the planned changes, and reads the nodes again to see which took."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from railcheck.bringup.errors import BringupError
from railcheck.bringup.setup.plan import Plan, make_plan
from railcheck.bringup.setup.setting import Obstacle, Setting
from railcheck.bringup.setup.survey import survey
from railcheck.inventory.model import Inventory
from railcheck.judge.facts import keys
from railcheck.judge.records import NodeRecord
from railcheck.measure.gathering import ask
from railcheck.remote.protocol import Batch, Cluster, Command, Output

_COMMAND_S = 180
_LINK_TRAINING_S = 40
_POLL_S = 2


@dataclass(frozen=True)
class Outcome:
    change: Setting
    outputs: tuple[Output, ...] = ()
    after: str | None = None
    """None when it was not read again."""
    is_done: bool = False

    @property
    def complaint(self) -> str:
        """Why the change did not take."""
        for output in self.outputs:
            if output.problem == "no-sudo":
                return f"{output.argv[0]} needs root. Log in as root, or allow passwordless sudo"
            if not output.ok:
                said = output.problem or output.text.strip().rpartition("\n")[2][:200]
                return f"`{shlex.join(output.argv)}` failed: {said}"
        return "it could not be read again" if self.after is None else f"it is still {self.after}"


def apply(
    cluster: Cluster, inventory: Inventory, plan: Plan, names: Sequence[str]
) -> tuple[list[Outcome], Plan]:
    """The outcome of each change, and the plan for what is still left. The nodes must be claimed."""
    changes = plan.changes
    ran = ask(cluster, _batches(changes))
    _await_links(cluster, inventory, {change.node for change in changes if change.name.endswith(" link")})
    try:
        left = make_plan(survey(cluster, inventory, names, claim=""), names)
    except BringupError as error:  # Ports that have only now appeared can bring a conflict with them.
        left = Plan(obstacles=[Obstacle(name, str(error)) for name in names])
    now = {(setting.node, setting.name): setting for setting in left.settings}
    outcomes = []
    for number, change in enumerate(changes):
        outputs = (ran[change.node].outputs.get(f"{number}.{step}") for step in range(len(change.commands)))
        outcome = Outcome(change, tuple(filter(None, outputs)))
        if again := now.get((change.node, change.name)):
            outcome = replace(outcome, after=again.found, is_done=not again.commands)
        outcomes.append(outcome)
    return outcomes, left


def _batches(changes: list[Setting]) -> dict[str, Batch]:
    commands: dict[str, dict[str, Command]] = defaultdict(dict)
    for number, change in enumerate(changes):
        for step, argv in enumerate(change.commands):
            commands[change.node][f"{number}.{step}"] = Command(argv, _COMMAND_S, sudo=True, queue="setup")
    return {name: Batch(run=run) for name, run in commands.items()}


def _await_links(cluster: Cluster, inventory: Inventory, waiting: set[str]) -> None:
    """A port that was just enabled needs some seconds to train."""
    look = Batch(reads=(f"{keys.RDMA_DEVICES}/*/ports/*/state",))
    pause = Batch(run={"pause": Command(("sleep", str(_POLL_S)))})
    for _ in range(_LINK_TRAINING_S // _POLL_S):
        records = ask(cluster, dict.fromkeys(waiting, look))
        waiting = {name for name, record in records.items() if _has_down_port(inventory, name, record)}
        if not waiting:
            return
        cluster.exchange(dict.fromkeys(waiting, pause))


def _has_down_port(inventory: Inventory, name: str, record: NodeRecord) -> bool:
    paths = (f"{keys.RDMA_DEVICES}/{p.hca}/ports/{p.number}/state" for p in inventory.nodes[name].ports)
    return any(not record.files[path].endswith(": ACTIVE") for path in paths if path in record.files)
