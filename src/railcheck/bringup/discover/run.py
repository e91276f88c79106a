"""One discovery, from host names to the files."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from railcheck.bringup.discover import files
from railcheck.bringup.discover.compose import WARNING, compose, unanswered
from railcheck.bringup.discover.draft import Entries
from railcheck.bringup.discover.survey import survey
from railcheck.bringup.discover.yaml_text import render
from railcheck.bringup.errors import BringupError
from railcheck.inventory.model import Inventory
from railcheck.remote.protocol import Cluster

WRITTEN, UNANSWERED = 0, 10


@dataclass(frozen=True)
class Request:
    hosts: Inventory
    """The nodes and how to reach them, with an empty fabric."""
    head: Entries
    output: Path
    force: bool


def prepare(nodes: str, ssh: Mapping[str, object], output: Path, *, force: bool) -> Request:
    """Raises BringupError for all that shows without connecting. `ssh` has the inventory's keys."""
    files.check_output(output, force=force)
    given = {key: value for key, value in ssh.items() if value is not None and value is not False}
    for key, value in given.items():
        if isinstance(value, Path):
            # The inventory's paths are relative to its own folder.
            given[key] = os.path.abspath(os.path.expanduser(value))
    if not nodes.strip() or not nodes.isprintable():
        raise BringupError(f"{nodes!r} names no node. Write it like gpu[01-16]")
    head: Entries = [("version", 1), ("cluster", re.sub(r"[^\w.-]+", "-", output.stem))]
    head += [("ssh", given)] if given else []
    empty = {"link_layer": "ethernet", "rate_gbps": 100, "mtu": 1500}
    hosts = files.load_text(render([*head, ("fabric", empty), ("nodes", [{"name": nodes}])]), {})
    return Request(hosts, head, output, force)


def discover(cluster: Cluster, request: Request, say: Callable[[str], None]) -> int:
    fleet = survey(cluster, request.hosts)
    if not fleet.nodes:
        for line in (
            "No node answered, so nothing was written:",
            *(f"  {each}" for each in unanswered(fleet)),
        ):
            say(line)
        return UNANSWERED
    output, plan = request.output, files.cabling_path(request.output)
    draft = compose(fleet, request.head, plan.name)
    texts = {output: draft.inventory} | ({plan: draft.cabling} if draft.cabling else {})
    files.write(texts, force=request.force)
    for line in (draft.summary, *draft.remarks, f"Wrote {' and '.join(map(str, texts))}.", WARNING):
        say(line)
    say(f"Next: `railcheck setup {output}` shows what is not configured, and `railcheck run {output}` tests.")
    return WRITTEN
