"""Gives each port its cable from the cabling plan."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from railcheck.inventory.cable_cells import read_cable
from railcheck.inventory.cabling_table import Row, read_rows
from railcheck.inventory.model import Cable, NodeSpec, PortSpec
from railcheck.inventory.problems import Problems, quoted
from railcheck.inventory.ranges import fold
from railcheck.inventory.switch_names import port_key, switch_key


def with_cables(nodes: Mapping[str, NodeSpec], text: str, problems: Problems) -> dict[str, NodeSpec]:
    plan = _Plan(nodes, problems)
    for row in read_rows(text, problems):
        plan.add(row)
    # A mistyped row would otherwise also be reported as a missing one.
    problems.raise_if_any()
    cabled = {
        name: replace(node, rails=plan.cabled(node.rails), other_ports=plan.cabled(node.other_ports))
        for name, node in nodes.items()
    }
    _check_complete([port for node in cabled.values() for port in node.rails], problems)
    return cabled


class _Plan:
    def __init__(self, nodes: Mapping[str, NodeSpec], problems: Problems) -> None:
        self._problems = problems
        self._by_host: dict[str, list[NodeSpec]] = defaultdict(list)
        for node in nodes.values():
            self._by_host[switch_key(node.name)].append(node)
        self._cables: dict[tuple[str, str], Cable] = {}
        self._claimed_on: dict[Hashable, int] = {}
        self._longest_switch_name: dict[str, tuple[str, int]] = {}
        self._unknown_nodes: set[str] = set()

    def cabled(self, ports: Iterable[PortSpec]) -> tuple[PortSpec, ...]:
        return tuple(replace(port, cable=self._cables.get((port.node, port.label))) for port in ports)

    def add(self, row: Row) -> None:
        node = self._node(row)
        port = self._port(row, node) if node else None
        if port is None or (port.rail is None and not row.switch and not row.port):
            return
        cable = read_cable(row, port, self._problems)
        if not self._claim("hca", (port.node, port.label), f"{port.node} {port.label}", row):
            return
        self._cables[port.node, port.label] = cable
        if cable.switch and cable.port and self._is_unambiguous(row):
            self._claim(
                "port", (switch_key(cable.switch), port_key(cable.port)), f"{cable.switch} {cable.port}", row
            )
        if cable.address:
            self._claim("address", cable.address.ip, str(cable.address.ip), row)

    def _claim(self, column: str, key: Hashable, what: str, row: Row) -> bool:
        first = self._claimed_on.setdefault((column, key), row.line)
        if first != row.line:
            self._problems.add(
                (column,), f"{what} is already on line {first}. Correct or remove one row.", row.line
            )
        return first == row.line

    def _node(self, row: Row) -> NodeSpec | None:
        name = row.node.lower()
        alike = [
            node for node in self._by_host.get(switch_key(name), ()) if _extends(node.name.lower(), name)
        ]
        matches = [node for node in alike if node.name.lower() == name] or alike
        if len(matches) == 1:
            return matches[0]
        if not name:
            complaint = "the cell is empty. Fill it in on every row, without merged cells."
        elif matches:
            complaint = (
                f"{quoted(row.node)} could be {matches[0].name} or {matches[1].name}. Write the full name."
            )
        else:
            complaint = f"{quoted(row.node)} is not in the inventory. Correct it, or start its rows with #."
        if name not in self._unknown_nodes:
            self._unknown_nodes.add(name)
            self._problems.add(("node",), complaint, row.line)
        return None

    def _port(self, row: Row, node: NodeSpec) -> PortSpec | None:
        hca, *number = re.split("[:/]", row.hca.lower(), maxsplit=1)
        ports = [port for port in node.ports if port.hca.lower() == hca]
        if number or len(ports) > 1:
            ports = [port for port in ports if [str(port.number)] == (number or ["1"])]
        if len(ports) == 1:
            return ports[0]
        declared = ", ".join(port.label for port in node.ports) or "none"
        self._problems.add(
            ("hca",),
            f"{node.name} has no declared port {quoted(row.hca)}, only: {declared}. "
            "Correct it, or add it to fabric.other_hcas.",
            row.line,
        )
        return None

    def _is_unambiguous(self, row: Row) -> bool:
        """Switches are compared without their domain, so two may not differ in that alone."""
        key, name = switch_key(row.switch), row.switch.lower().rstrip(".")
        known, line = self._longest_switch_name.setdefault(key, (name, row.line))
        if "." in name and "." in known and not _extends(name, known):
            self._problems.add(
                ("switch",),
                f"{quoted(row.switch)} and {quoted(known)} on line {line} differ only after the first dot, "
                "so they count as one switch. Spell them alike, or give them different host names.",
                row.line,
            )
            return False
        if len(name) > len(known):
            self._longest_switch_name[key] = name, row.line
        return True


def _extends(a: str, b: str) -> bool:
    """Whether one name is the other with more of its domain."""
    return f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.")


def _check_complete(rails: list[PortSpec], problems: Problems) -> None:
    no_row: dict[str, list[str]] = defaultdict(list)
    no_address: dict[str, list[str]] = defaultdict(list)
    for port in rails:
        if port.cable is None:
            no_row[port.label].append(port.node)
        elif port.link_layer == "ethernet" and not port.subnet and not port.cable.address:
            no_address[port.label].append(port.node)
    for hcas, names in _grouped(no_row):
        problems.add((), f"no row for {hcas} of {names}. Add one for every rail port.")
    for hcas, names in _grouped(no_address):
        problems.add(
            ("address",),
            f"none for {hcas} of {names}. Fill in the column, or give the rail a subnet in the inventory.",
        )


def _grouped(nodes_by_hca: Mapping[str, list[str]]) -> list[tuple[str, str]]:
    hcas_by_nodes: dict[str, list[str]] = defaultdict(list)
    for hca, names in nodes_by_hca.items():
        hcas_by_nodes[fold(names)].append(hca)
    return [(fold(hcas), names) for names, hcas in hcas_by_nodes.items()]
