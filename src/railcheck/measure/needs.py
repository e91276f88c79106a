"""What the selected tests need measured."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from railcheck.inventory.model import Inventory
from railcheck.judge.facts import Node, Port
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.read import Read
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
    """By node: those of the `command` markers."""
    reads: dict[Read[str], set[Subject | None]] = field(default_factory=dict)
    """Those of the `reads` markers, with the nodes or ports that each is asked of. None is all."""
    requests: dict[Request, None] = field(default_factory=dict)
    """An ordered set."""
    compared: dict[Request, None] = field(default_factory=dict)
    """The requests that are also held against the fleet, and so need their reference."""
    leaf_load: bool = False
    """Its requests follow from the writes' results."""

    def claims(self, inventory: Inventory, scope: Scope, holder: str) -> dict[str, str]:
        """The nodes to read. Those that are only compared with are not held, so other runs may use them."""
        held = self.facts | set(scope.loadable if self.all_loadable else ())
        return {
            name: holder if name in held else ""
            for name in inventory.nodes
            if self.whole_fleet or name in held
        }

    def commands_on(self, node: Node) -> dict[str, Command]:
        """What a site's own checks run there. A test says itself why its Read was not run on a port."""
        commands = dict(self.commands.get(node.name, {}))
        for read, subjects in self.reads.items():
            parts: list[Node | Port] = [node] if read.per == "node" else [*node.ports]
            for part in parts:
                wanted = {None, Subject(node.name), Subject(node.name, getattr(part, "label", None))}
                if not wanted.isdisjoint(subjects) and (command := if_known(partial(part.command_for, read))):
                    commands[read.key_of(command)] = command
        return commands

    def add_read(self, read: Read[Any], subjects: Collection[Subject]) -> None:
        """No subjects stand for every node that is read."""
        wanted = {Subject(each.node) if read.per == "node" else each for each in subjects}
        # Under -n this goes to the main process, which has no use for a site's parser and cannot load it.
        self.reads.setdefault(replace(read, parse=str), set()).update(wanted or [None])
