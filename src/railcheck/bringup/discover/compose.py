"""From the surveyed nodes to the text of an inventory that loads, and of its cabling plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from railcheck.bringup.discover.cabling import Cabling, find_cabling
from railcheck.bringup.discover.draft import Comment, Entries, Remarks
from railcheck.bringup.discover.files import load_text
from railcheck.bringup.discover.gpus import gpu_count
from railcheck.bringup.discover.kind_draft import KindDraft
from railcheck.bringup.discover.kinds import find_kinds
from railcheck.bringup.discover.launching import nccl_entries
from railcheck.bringup.discover.soft_roce import light_load
from railcheck.bringup.discover.uplinks import find_uplinks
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
    main, *others = find_kinds(nodes, remarks)
    elsewhere = {node.name for own in others for node in own}
    kinds = [
        KindDraft(fleet, main, [name for name in fleet.inventory.nodes if name not in elsewhere], remarks)
    ]
    kinds += [KindDraft(fleet, own, [node.name for node in own], remarks, is_main=False) for own in others]
    layout, profile = kinds[0].layout, kinds[0].profile
    most_ranks = gpu_count(main) * (len(fleet.inventory.nodes) if layout.rails else 1)
    nccl = nccl_entries(fleet, slurm, remarks) if most_ranks > 1 else []
    rdma = light_load(layout, remarks)
    uplinks = find_uplinks(fleet, [slot for kind in kinds for slot in kind.layout.rails], remarks)
    of_kinds = [(kind.layout.rails, kind.addressing, kind.members.rail_labels) for kind in kinds]
    cabling = find_cabling(of_kinds, uplinks.cables, remarks)
    if guests := [node.name for node in nodes if node.is_virtual]:
        remarks.checks.append(
            f"What the virtual machines {fold(guests)} cannot see, such as PCIe links, is out of scope. "
            "Check that on the hypervisor."
        )
    profiles = ", ".join(dict.fromkeys(kind.profile or "none" for kind in kinds))
    summary = (
        f"{len(nodes)} of {len(fleet.inventory.nodes)} nodes answered. Profile: {profiles}. "
        f"Rails: {len(layout.rails)}. Other HCAs: {len(layout.others)}."
    )

    def draft(without_plan: str | None) -> Draft:
        has_addresses = not without_plan and cabling.has_every_address
        shared: Entries = [
            *uplinks.entries,
            *([("rail_optimised", True)] if cabling.is_rail_optimised else []),
        ]
        of_fabric = kinds[0].fabric.entries(
            PROFILES.get(profile or ""), shared, addresses_in_plan=has_addresses
        )
        if others:  # Nothing of one kind's hardware may then pass to another.
            members = [entry for kind in kinds for entry in kind.own_entries(addresses_in_plan=has_addresses)]
        else:
            members = kinds[0].members.entries()
        entries: Entries = [_GAP, *head, *([("profile", profile)] if profile and not others else [])]
        entries += [_GAP, ("fabric", of_fabric), _GAP, ("nodes", members)]
        entries += [] if without_plan else [("cabling", cabling_name)]
        entries += [_GAP, ("expect", [] if others else kinds[0].expect), ("rdma", rdma), ("nccl", nccl)]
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
