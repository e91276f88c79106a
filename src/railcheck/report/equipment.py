"""The tables of hardware, firmware and software."""

from dataclasses import dataclass

from railcheck.diagnose.results import Part
from railcheck.report import text
from railcheck.report.results import NodeSummary


@dataclass(frozen=True, slots=True)
class Alike:
    """Parts or nodes that share a description."""

    description: tuple[str, ...]
    count: int
    nodes: str


def hardware(nodes: list[NodeSummary]) -> list[Alike]:
    """Described by type, model, part number and firmware."""
    owners: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        for part in node.parts:
            facts = (part.model or "", part.part_number or "", part.firmware or "")
            if any(facts):
                kind = "HCA port" if part.type == "hca" else text.PART_TYPES[part.type]
                owners.setdefault((kind, *facts), []).append(node.name)
    return _folded(owners)


def software(nodes: list[NodeSummary]) -> list[Alike]:
    """Described by name and version."""
    owners: dict[tuple[str, ...], list[str]] = {}
    for node in nodes:
        for name_and_version in node.software.items():
            owners.setdefault(name_and_version, []).append(node.name)
    return _folded(owners)


def serials(node: NodeSummary) -> dict[str, list[tuple[str, str]]]:
    """By type of part: the place in the node, and the serial."""
    found: dict[str, list[tuple[str, str]]] = {"node": [], "hca": [], "gpu": [], "cable": []}
    for part in node.parts:
        serial = part.serial or (part.chassis_serial if part.type == "node" else None)
        if serial and part.type in found:
            found[part.type].append((_place(part), serial))
        if part.cable_serial:
            found["cable"].append((_place(part), part.cable_serial))
    return found


def _place(part: Part) -> str:
    return part.hca or ("" if part.gpu is None else str(part.gpu))


def _folded(owners: dict[tuple[str, ...], list[str]]) -> list[Alike]:
    return [Alike(key, len(names), text.ranges(names)) for key, names in sorted(owners.items())]
