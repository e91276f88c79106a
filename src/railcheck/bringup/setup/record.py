"""The file that says what setup changed: every value before and after."""

import itertools
import json
import re
import shlex
from datetime import datetime, timezone
from pathlib import Path

from railcheck.bringup.errors import BringupError
from railcheck.bringup.setup.apply import Outcome
from railcheck.bringup.setup.plan import Plan
from railcheck.inventory.model import Inventory


class Record:
    """Written before the first change too, so that an interrupted run leaves the old values behind."""

    def __init__(self, folder: Path, inventory: Inventory, plan: Plan, *, by: str, simulated: bool) -> None:
        started = datetime.now(timezone.utc)
        cluster = inventory.document.cluster
        self._header = {
            "format": 1,
            "cluster": cluster,
            "inventory": str(inventory.path),
            "by": by,
            "started": started.isoformat(timespec="seconds"),
            "simulated": simulated,
        }
        stem = f"{started:%Y%m%dT%H%M%SZ}-{re.sub(r'[^A-Za-z0-9._-]+', '-', cluster)[:80]}-setup"
        try:
            self.path = _new_file(folder, stem)
        except OSError as error:
            raise BringupError(f"cannot write the record under {folder}: {error.strerror}") from None
        self.write([Outcome(change) for change in plan.changes], plan, finished=False)

    def write(self, outcomes: list[Outcome], left: Plan, *, finished: bool = True) -> None:
        document = self._header | {
            "finished": finished,
            "changes": list(map(_entry, outcomes)),
            "obstacles": [{"node": each.node, "message": each.message} for each in left.obstacles],
            "unanswered": left.unanswered,
        }
        try:
            self.path.write_text(json.dumps(document, indent=1) + "\n")
        except OSError as error:
            raise BringupError(f"cannot write the record {self.path}: {error.strerror}") from None


def _new_file(folder: Path, stem: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{stem}{f'-{number}' * (number > 1)}.json" for number in itertools.count(1))
    path = next(path for path in paths if not path.exists())
    path.touch(exist_ok=False)
    return path


def _entry(outcome: Outcome) -> dict[str, object]:
    change = outcome.change
    return {
        "node": change.node,
        "setting": change.name,
        "before": change.found,
        "wanted": change.wanted,
        "after": outcome.after,
        "done": outcome.is_done,
        "lifetime": change.lifetime,
        "commands": list(map(shlex.join, change.commands)),
        "undo": list(map(shlex.join, change.undo)),
        "results": [
            {"exit_code": output.exit_code, "problem": output.problem, "output": output.text}
            for output in outcome.outputs
        ],
    }
