"""One discovery, from host names to the files."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from railcheck.bringup.discover import files
from railcheck.bringup.discover.compose import WARNING, compose, unanswered
from railcheck.bringup.discover.draft import Entries
from railcheck.bringup.discover.launching import ask_slurm
from railcheck.bringup.discover.reaching import (
    nodes_given,
    refuse_pod_options,
    through_pods,
    transport_entries,
)
from railcheck.bringup.discover.survey import survey
from railcheck.bringup.discover.yaml_text import render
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


def prepare(
    nodes: str | None,
    ssh: Mapping[str, object],
    output: Path,
    *,
    force: bool,
    transport: str = "ssh",
    pods: Mapping[str, object] | None = None,
    selector: str | None = None,
) -> Request:
    """Raises BringupError for all that shows before a node is reached. The mappings hold inventory keys."""
    files.check_output(output, force=force)
    head: Entries = [("version", 1), ("cluster", re.sub(r"[^\w.-]+", "-", output.stem))]
    if transport.lower() == "kubernetes":
        entries, nodes = through_pods(pods or {}, ssh, nodes, selector)
        head += entries
    else:
        refuse_pod_options({**(pods or {}), "selector": selector})
        nodes = nodes_given(nodes, transport)
        head += transport_entries(transport, ssh, nodes)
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
    draft = compose(fleet, ask_slurm(cluster, fleet), request.head, plan.name)
    texts = {output: draft.inventory} | ({plan: draft.cabling} if draft.cabling else {})
    files.write(texts, force=request.force)
    for line in (draft.summary, *draft.remarks, f"Wrote {' and '.join(map(str, texts))}.", WARNING):
        say(line)
    say(f"Next: `railcheck setup {output}` shows what is not configured, and `railcheck run {output}` tests.")
    return WRITTEN
