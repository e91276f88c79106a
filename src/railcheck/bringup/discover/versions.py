"""The versions of software and firmware that most nodes have."""

from collections import defaultdict
from collections.abc import Sequence
from glob import escape

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.layout import Layout
from railcheck.bringup.discover.majority import by_half, usual
from railcheck.judge.facts import Node
from railcheck.judge.facts.software import COMPONENTS


def versions(nodes: Sequence[Node], remarks: Remarks) -> Entries:
    entries: Entries = []
    for component in COMPONENTS:
        found = {node.name: node.software.get(component) for node in nodes}
        if by_half(found.values()) and (version := usual(found.values())):
            entries.append((component, escape(version)))  # The inventory takes patterns.
            for name, own in found.items():
                remarks.compare(name, f"the {component} version", own, version)
    return entries


def firmware(nodes: Sequence[Node], layout: Layout, remarks: Remarks) -> Entries:
    by_board = defaultdict(list)
    for node in nodes:
        for port in (node.port(s.seen[node.name].label) for s in layout.declared if node.name in s.seen):
            if port.board_id and port.firmware:
                by_board[port.board_id].append((node.name, port.label, port.firmware))
    versions = {board: usual(version for *_, version in ports) or "" for board, ports in by_board.items()}
    for board, ports in by_board.items():
        for name, label, version in ports:
            remarks.compare(name, f"the firmware of {label}", version, versions[board])
    return (
        [("hca_firmware", {board: escape(version) for board, version in versions.items()})]
        if versions
        else []
    )
