"""From the surveyed nodes to the text of an inventory that loads, and of its cabling plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from railcheck.bringup.discover.cabling import Cabling, find_cabling
from railcheck.bringup.discover.draft import Comment, Entries, Remarks
from railcheck.bringup.discover.fabric import FabricDraft
from railcheck.bringup.discover.files import load_text
from railcheck.bringup.discover.gpus import gpu_count, gpu_platform, gpudirect
from railcheck.bringup.discover.hosts import hosts
from railcheck.bringup.discover.launching import nccl_entries
from railcheck.bringup.discover.layout import find_layout
from railcheck.bringup.discover.node_entries import NodeEntries
from railcheck.bringup.discover.observed_port import observed_ports
from railcheck.bringup.discover.soft_roce import light_load
from railcheck.bringup.discover.subnets import rail_addressing
from railcheck.bringup.discover.uplinks import find_uplinks
from railcheck.bringup.discover.versions import firmware, versions
from railcheck.bringup.discover.yaml_text import render
from railcheck.bringup.errors import BringupError
from railcheck.bringup.text import folded, one_line
from railcheck.inventory.profiles import PROFILES
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Fleet
from railcheck.judge.facts.evidence import Evidence

WARNING = (
    "This draft shows what most nodes have, not what was ordered: a fault that they share would pass. "
    "Check it against the purchase contract, and the cabling against the installer's plan."
)

_GAP = Comment("")


@dataclass(frozen=True)
class Draft:
    inventory: str
    cabling: str
    """Empty when no port hears a switch."""
    summary: str
    remarks: list[str]
    """Headings and their lines, as in the inventory's first comments."""


def unanswered(fleet: Fleet) -> list[str]:
    nodes = map(fleet.node, fleet.inventory.nodes)
    return folded((node.name, node.lost.message) for node in nodes if node.lost)


def compose(fleet: Fleet, slurm: Sequence[Evidence], head: Entries, cabling_name: str) -> Draft:
    """`head` holds the keys that the user gave. At least one node must have answered."""
    nodes, remarks = fleet.nodes, Remarks()
    layout = find_layout({node.name: observed_ports(node) for node in nodes})
    profile, of_gpus = gpu_platform(nodes, layout, remarks)
    of_gpus += gpudirect(nodes, layout, remarks)
    expect = of_gpus + hosts(nodes, remarks) + versions(nodes, remarks) + firmware(nodes, layout, remarks)
    most_ranks = gpu_count(nodes) * (len(fleet.inventory.nodes) if layout.rails else 1)
    nccl = nccl_entries(fleet, slurm, remarks) if most_ranks > 1 else []
    rdma = light_load(layout, remarks)
    addressing = rail_addressing(layout.rails, fleet, remarks)
    fabric = FabricDraft(layout, addressing, remarks)
    members = NodeEntries(fleet.inventory.nodes, layout, fabric.netdev, remarks)
    uplinks = find_uplinks(fleet, layout.rails, remarks)
    cabling = find_cabling(layout.rails, addressing, members.rail_labels, uplinks.cables, remarks)
    if guests := [node.name for node in nodes if node.is_virtual]:
        remarks.checks.append(
            f"What the virtual machines {fold(guests)} cannot see, such as PCIe links, is out of scope. "
            "Check that on the hypervisor."
        )
    summary = (
        f"{len(nodes)} of {len(fleet.inventory.nodes)} nodes answered. Profile: {profile or 'none'}. "
        f"Rails: {len(layout.rails)}. Other HCAs: {len(layout.others)}."
    )

    def draft(without_plan: str | None) -> Draft:
        of_fabric = fabric.entries(
            PROFILES[profile].pcie if profile else None,
            uplinks.entries,
            rail_optimised=cabling.is_rail_optimised,
            addresses_in_plan=not without_plan and cabling.has_every_address,
        )
        entries: Entries = [_GAP, *head, *([("profile", profile)] if profile else [])]
        entries += [_GAP, ("fabric", of_fabric), _GAP, ("nodes", members.entries())]
        entries += [] if without_plan else [("cabling", cabling_name)]
        entries += [_GAP, ("expect", expect), ("rdma", rdma), ("nccl", nccl)]
        entries += [("virtual_machines", True)] if guests else []
        load_text(render(entries), {cabling_name: cabling.text})
        checks = [*remarks.checks, *filter(None, [without_plan] if layout.rails else [])]
        lines = _remark_lines(checks, folded(remarks.differences), unanswered(fleet))
        return Draft(render([Comment(WARNING), *map(Comment, lines), *entries]), cabling.text, summary, lines)

    if reason := _why_no_plan(cabling, cabling_name):
        return draft(reason)
    try:
        return draft(None)
    except BringupError as refusal:  # Such as two ports that hear the same switch port.
        first = str(refusal).partition("\n")[0]
        return draft(f"{cabling_name} is not in use ({first}) {_how_to_use(cabling_name)}")


def _why_no_plan(cabling: Cabling, name: str) -> str | None:
    if not cabling.text:
        return (
            "No rail hears its switch, so there is no cabling plan. After `railcheck setup`, discover again."
        )
    if cabling.gaps:
        return f"{name} is not in use, as it has empty cells for {fold(cabling.gaps)}. {_how_to_use(name)}"
    return None


def _how_to_use(name: str) -> str:
    return f"Once it is right, add `cabling: {name}` to the inventory."


def _remark_lines(checks: list[str], differences: list[str], silent: list[str]) -> list[str]:
    sections = {"To settle:": checks, "Nodes that differ from most:": differences, "Did not answer:": silent}
    return [
        one_line(line)
        for title, lines in sections.items()
        if lines
        for line in (title, *(f"  {each}" for each in lines))
    ]
