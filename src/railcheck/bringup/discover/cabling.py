"""The cabling plan, from what each port hears of its switch."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from railcheck.bringup.discover.draft import Remarks
from railcheck.bringup.discover.layout import Slot
from railcheck.bringup.discover.majority import by_half
from railcheck.bringup.discover.observed_port import ObservedPort
from railcheck.bringup.discover.subnets import Addressing
from railcheck.judge.switch_fault import SwitchPlace
from railcheck.judge.switches.topology import SwitchCable

# A spreadsheet runs a cell that starts with = + - or @, and some split cells at a semicolon or a tab.
_HARMLESS = re.compile(r"\w[\w ./:()-]*")
_COLUMNS = ("node", "hca", "switch", "port", "address", "gateway")


@dataclass(frozen=True)
class Cabling:
    text: str
    """Empty when no port hears a switch."""
    gaps: frozenset[str]
    """The nodes with a row to fill in."""
    has_every_address: bool
    """Of the routed rails."""
    is_rail_optimised: bool


Kind = tuple[Sequence[Slot], Sequence[Addressing], Mapping[str, Sequence[str]]]
"""Its rails, their addressing, and every node with the name that the draft gives each of its rails."""


def find_cabling(kinds: Sequence[Kind], uplinks: Sequence[SwitchCable], remarks: Remarks) -> Cabling:
    rows = [row for kind in kinds for row in _rows(*kind, remarks)]
    routed = sum(each.is_routed * len(labels) for _, addressing, labels in kinds for each in addressing)
    between = sorted((*_switch_port(near), *_switch_port(far), "", "") for near, far in uplinks)
    rails, _, labels = kinds[0]
    known = [own for name in labels if all(own := [_switch(slot.seen.get(name)) for slot in rails])]
    return Cabling(
        text=_csv([*rows, *between], len(_COLUMNS) if routed else 4) if any(row[2] for row in rows) else "",
        gaps=frozenset(name for name, _, switch, port, *_ in rows if not (switch and port)),
        has_every_address=sum(bool(row[4]) for row in rows) == routed,
        is_rail_optimised=len(rails) > 1 and by_half(len(set(own)) == len(own) for own in known),
    )


def _rows(
    rails: Sequence[Slot],
    addressing: Sequence[Addressing],
    labels: Mapping[str, Sequence[str]],
    remarks: Remarks,
) -> list[tuple[str, ...]]:
    leaves = {name: tuple(_switch(slot.seen.get(name)) for slot in rails) for name in labels}
    patterns = _patterns(leaves.values())
    rows: list[tuple[str, ...]] = []
    for name, own in leaves.items():
        for rail, slot in enumerate(rails):
            port, expected = slot.seen.get(name), patterns.get(own, own)[rail]
            far_end = (own[rail], _harmless(port.neighbour.port)) if port and port.neighbour else ("", "")
            if own[rail] != expected:
                remarks.compare(name, f"the switch of {labels[name][rail]}", own[rail], expected)
                far_end = expected, ""
            addresses = _addresses(port) if port and addressing[rail].is_routed else ("", "")
            rows.append((name, labels[name][rail], *far_end, *addresses))
    return rows


def _harmless(text: str | None) -> str:
    return text if text and _HARMLESS.fullmatch(text) else ""


def _switch(port: ObservedPort | None) -> str:
    heard = port.neighbour if port else None
    return (_harmless(heard.switch) or _harmless(heard.chassis_id)) if heard else ""


def _switch_port(place: SwitchPlace) -> tuple[str, str]:
    return _harmless(place.switch) or _harmless(place.guid), _harmless(place.port)


def _addresses(port: ObservedPort) -> tuple[str, str]:
    return (str(port.address), _harmless(port.gateway)) if port.address else ("", "")


def _patterns(nodes: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """For a node with crossed cables, the order in which most nodes on the same leaves have them."""
    by_leaves: dict[tuple[str, ...], Counter[tuple[str, ...]]] = defaultdict(Counter)
    for own in filter(all, nodes):
        by_leaves[tuple(sorted(own))][own] += 1
    return {
        own: pattern
        for counts in by_leaves.values()
        for pattern, count in counts.most_common(1)
        if 2 * count > counts.total()
        for own in counts
    }


def _csv(rows: Sequence[Sequence[str]], columns: int) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row[:columns] for row in (_COLUMNS, *rows))
    return text.getvalue()
