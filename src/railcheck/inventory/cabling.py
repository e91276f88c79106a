"""Gives each port its cable from the cabling plan, and finds the plan's cables between switches."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace

from railcheck.inventory.cable_cells import read_cable, switch_port
from railcheck.inventory.cabling_table import Row
from railcheck.inventory.model import Cable, NodeSpec, PortSpec, SwitchPort, Uplink
from railcheck.inventory.problems import Problems, quoted
from railcheck.inventory.ranges import fold
from railcheck.inventory.switch_names import port_key, switch_key

_NOTHING = re.compile(r"-*|n/?a|none|empty|free|spare|unused|reserved|not (?:used|connected)", re.IGNORECASE)
_AN_HCA = re.compile(r"(?:mlx|rxe|roce|ibp|ibs|en[ops]|nic|hca)\S*", re.IGNORECASE)


def with_cables(
    nodes: Mapping[str, NodeSpec], rows: Iterable[Row], problems: Problems
) -> tuple[dict[str, NodeSpec], tuple[Uplink, ...]]:
    plan = _Plan(nodes)
    for row in rows:
        plan.add(row)
    uplinks = plan.uplinks()
    # A mistyped row would otherwise also be reported as a missing one.
    problems.raise_if_any()
    cabled = {
        name: replace(node, rails=plan.cabled(node.rails), other_ports=plan.cabled(node.other_ports))
        for name, node in nodes.items()
    }
    _check_complete([port for node in cabled.values() for port in node.rails], problems)
    return cabled, uplinks


class _Plan:
    def __init__(self, nodes: Mapping[str, NodeSpec]) -> None:
        self._by_host: dict[str, list[NodeSpec]] = defaultdict(list)
        for node in nodes.values():
            self._by_host[switch_key(node.name)].append(node)
        ports = [port for node in nodes.values() for port in node.ports]
        self._hca_names = {name.lower() for port in ports for name in (port.hca, port.label)}
        self._has_infiniband_rails = any(p.link_layer == "infiniband" and p.rail is not None for p in ports)
        self._cables: dict[tuple[str, str], Cable] = {}
        self._claimed_by: dict[Hashable, Row] = {}
        self._longest_switch_name: dict[str, tuple[str, Row]] = {}
        self._unknown_nodes: set[str] = set()
        self._ethernet_leaves: set[str] = set()
        self._between_switches: list[Row] = []

    def cabled(self, ports: Iterable[PortSpec]) -> tuple[PortSpec, ...]:
        return tuple(replace(port, cable=self._cables.get((port.node, port.label))) for port in ports)

    def add(self, row: Row) -> None:
        """Either end may come first."""
        if self._nodes_like(row.node):
            self._add_cable(row)
        elif self._nodes_like(row.switch):
            self._add_cable(row.turned())
        elif hosts := [each for each in (row, row.turned()) if self._is_an_hca(each.hca)]:
            self._add_cable(hosts[0])
        elif not any(_is_vacant(*end) for end in ((row.node, row.hca), (row.switch, row.port))):
            self._between_switches.append(row)

    def uplinks(self) -> tuple[Uplink, ...]:
        """Ask last, as the nodes' rows tell the link layer. A plan may list each from both of its ends."""
        found: dict[frozenset[Hashable], Uplink] = {}
        listed: set[frozenset[Hashable]] = set()
        for row in self._between_switches:
            sides = row.turned(), row
            on_infiniband = self._has_infiniband_rails and self._ethernet_leaves.isdisjoint(
                switch_key(side.switch) for side in sides
            )
            near, far = (switch_port(side, on_infiniband=on_infiniband) for side in sides)
            if (key := frozenset(map(_place, (near, far)))) not in listed:
                listed.add(key)
                for side, end in zip(sides, (near, far), strict=True):
                    self._claim_switch_port(end, side)
                found |= {key: (near, far)} if on_infiniband else {}
        return tuple(found.values())

    def _add_cable(self, row: Row) -> None:
        node = self._node(row)
        is_heading = not (row.hca or row.switch or row.port)
        port = self._port(row, node) if node and not is_heading else None
        if port is None or (port.rail is None and _is_vacant(row.switch, row.port)):
            return
        cable, key = read_cable(row, port), (port.node, port.label)
        first = self._claimed_by.get(("hca", key))
        if first and first.sheet != row.sheet and _agrees(self._cables[key], cable):
            if not cable.address:
                return
        elif not self._claim("hca", key, f"{port.node} {port.label}", row):
            return
        else:
            self._claim_switch_port(SwitchPort(cable.switch, cable.port), row)
        if cable.address and cable != self._cables.get(key):
            self._claim("address", cable.address.ip, str(cable.address.ip), row)
        self._cables[key] = cable
        if port.link_layer == "ethernet":
            self._ethernet_leaves.add(switch_key(cable.switch))

    def _claim_switch_port(self, end: SwitchPort, row: Row) -> None:
        if end.switch and end.port and self._is_unambiguous(row):
            self._claim("port", _place(end), f"{end.switch} {end.port}", row)

    def _claim(self, column: str, key: Hashable, what: str, row: Row) -> bool:
        first = self._claimed_by.setdefault((column, key), row)
        if first is not row:
            row.complain(column, f"{what} is already on {first.place_from(row)}. Correct or remove one row.")
        return first is row

    def _is_an_hca(self, name: str) -> bool:
        """Then the row is a node's, however its name is spelt."""
        return name.lower() in self._hca_names or bool(_AN_HCA.fullmatch(name))

    def _nodes_like(self, written: str) -> list[NodeSpec]:
        name = written.lower()
        alike = [
            node for node in self._by_host.get(switch_key(name), ()) if _extends(node.name.lower(), name)
        ]
        return [node for node in alike if node.name.lower() == name] or alike

    def _node(self, row: Row) -> NodeSpec | None:
        matches = self._nodes_like(row.node)
        if len(matches) == 1:
            return matches[0]
        if not row.node:
            complaint = "the cell is empty. Fill it in on every row, without merged cells."
        elif matches:
            complaint = (
                f"{quoted(row.node)} could be {matches[0].name} or {matches[1].name}. Write the full name."
            )
        else:
            complaint = f"{quoted(row.node)} is not in the inventory. Correct it, or start its rows with #."
        if row.node.lower() not in self._unknown_nodes:
            self._unknown_nodes.add(row.node.lower())
            row.complain("node", complaint)
        return None

    def _port(self, row: Row, node: NodeSpec) -> PortSpec | None:
        hca, *number = re.split("[:/]", row.hca.lower(), maxsplit=1)
        ports = [port for port in node.ports if port.hca.lower() == hca]
        if number or len(ports) > 1:
            ports = [port for port in ports if [str(port.number)] == (number or ["1"])]
        ports = ports or [port for port in node.ports if port.netdev == row.hca]
        if len(ports) == 1:
            return ports[0]
        declared = ", ".join(port.label for port in node.ports) or "none"
        row.complain(
            "hca",
            f"{node.name} has no declared port {quoted(row.hca)}, only: {declared}. "
            "Correct it, or add it to fabric.other_hcas.",
        )
        return None

    def _is_unambiguous(self, row: Row) -> bool:
        """Switches are compared without their domain, so two may not differ in that alone."""
        key, name = switch_key(row.switch), row.switch.lower().rstrip(".")
        known, first = self._longest_switch_name.setdefault(key, (name, row))
        if "." in name and "." in known and not _extends(name, known):
            row.complain(
                "switch",
                f"{quoted(row.switch)} and {quoted(known)} on {first.place_from(row)} differ only after the "
                "first dot, so they count as one switch. "
                "Spell them alike, or give them different host names.",
            )
            return False
        if len(name) > len(known):
            self._longest_switch_name[key] = name, row
        return True


def _is_vacant(device: str, port: str) -> bool:
    """As at the far end of a switch port that is not in use, or beside a heading between the rows."""
    return bool(_NOTHING.fullmatch(device) and _NOTHING.fullmatch(port))


def _place(end: SwitchPort | Cable) -> Hashable:
    return switch_key(end.switch), port_key(end.port)


def _agrees(first: Cable, second: Cable) -> bool:
    """One sheet may list the cables by node, and another by switch."""
    return _place(first) == _place(second) and len({first.address, second.address} - {None}) < 2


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
