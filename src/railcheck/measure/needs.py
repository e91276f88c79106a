"""What the selected tests need measured."""

import shlex
from dataclasses import dataclass, field

from railcheck.inventory.model import Inventory
from railcheck.judge.records import Request
from railcheck.judge.subject import Subject
from railcheck.measure.scope import Scope
from railcheck.remote.protocol import Command


@dataclass(slots=True)
class Needs:
    facts: set[str] = field(default_factory=set)
    whole_fleet: bool = False
    """Facts from every node, to compare with."""
    all_loadable: bool = False
    """Facts from every node that a retest could take as a partner."""
    probes: dict[str, set[Subject]] = field(default_factory=dict)
    commands: dict[str, dict[str, Command]] = field(default_factory=dict)
    """By node: what a site's own checks run there."""
    requests: dict[Request, None] = field(default_factory=dict)
    """An ordered set."""
    compared: dict[Request, None] = field(default_factory=dict)
    """The requests that are also held against the fleet, and so need their reference."""

    def claims(self, inventory: Inventory, scope: Scope, holder: str) -> dict[str, str]:
        """The nodes to read. Those that are only compared with are not held, so other runs may use them."""
        held = self.facts | set(scope.loadable if self.all_loadable else ())
        return {
            name: holder if name in held else ""
            for name in inventory.nodes
            if self.whole_fleet or name in held
        }


def command_key(command: Command) -> str:
    return f"site:{'sudo ' if command.sudo else ''}{shlex.join(command.argv)}"
