"""Expands the entries under `nodes` into one NodeSpec a node."""

import re
from dataclasses import replace

from railcheck.inventory.bounds import MAX_NODES
from railcheck.inventory.entry_terms import EntryTerms
from railcheck.inventory.model import NodeSpec, PortSpec
from railcheck.inventory.names import check_argument, check_name
from railcheck.inventory.ports import renamed
from railcheck.inventory.problems import KeyPath, Problems, quoted
from railcheck.inventory.ranges import expand, fold
from railcheck.inventory.schema import Document, NodeEntry

_SSH_PORT = 22
_ONLY_DOMAIN = "1"


def build_nodes(document: Document, problems: Problems) -> dict[str, NodeSpec]:
    """From the document as it was written, before its profile."""
    shared = EntryTerms.of_cluster(document, problems)
    nodes: dict[str, NodeSpec] = {}
    register = _Register(document, problems)
    for index, entry in enumerate(document.nodes):
        key = ("nodes", index)
        names = _names(entry, key, problems)
        if len(nodes) + len(names) > MAX_NODES:
            problems.stop(
                key, f"more than {MAX_NODES:,} nodes, the most that railcheck takes. Split the cluster."
            )
        addresses = _addresses(entry, names, key, problems)
        if register.claim_names(index, names):
            register.claim_addresses(index, addresses)
        terms = shared.for_entry(index)
        ports = renamed(terms.ports, entry, key, problems)
        for name in names:
            nodes[name] = _node(name, addresses.get(name, name), entry, ports, terms)
    return nodes


def _node(name: str, address: str, entry: NodeEntry, ports: list[PortSpec], terms: EntryTerms) -> NodeSpec:
    expect = terms.document.expect
    own = [replace(port, node=name, gpus=tuple(g for g in port.gpus if g < expect.gpus)) for port in ports]
    count = len(terms.document.fabric.rails)
    rails, others = tuple(own[:count]), tuple(own[count:])
    by_rack = (entry.rack or _ONLY_DOMAIN) if expect.nvlink_domain_nodes else None
    domain = (entry.nvlink_domain or by_rack) if expect.gpus else None
    return NodeSpec(
        name, address, expect, rails, others, entry.user, entry.port, entry.rack, domain, terms.own_platform
    )


def _names(entry: NodeEntry, key: KeyPath, problems: Problems) -> list[str]:
    try:
        names = expand(entry.name)
    except ValueError as error:
        problems.add((*key, "name"), str(error))
        return []
    return names if all(check_name(name, (*key, "name"), problems) for name in names) else []


def _addresses(entry: NodeEntry, names: list[str], key: KeyPath, problems: Problems) -> dict[str, str]:
    """By node name. Empty when the entry's address is bad."""
    if entry.address is None or not names:
        return {name: name for name in names}
    key = (*key, "address")
    try:
        patterns = expand(entry.address)
    except ValueError as error:
        problems.add(key, str(error))
        return {}
    if len(patterns) == 1 and "{name}" in entry.address:
        patterns *= len(names)
    if len(patterns) != len(names):
        problems.add(
            key,
            f"the number of addresses ({len(patterns)}) is not the number of nodes ({len(names)}). "
            'Give a range of the same length, or a pattern like "{name}-mgmt".',
        )
        return {}
    addresses = {name: pattern.replace("{name}", name) for name, pattern in zip(names, patterns, strict=True)}
    return addresses if all(_check_address(text, key, problems) for text in addresses.values()) else {}


def _check_address(address: str, key: KeyPath, problems: Problems) -> bool:
    if re.search(r"[{}]", address):
        problems.add(key, f"{quoted(address)} has an unknown placeholder. Only {{name}} is replaced.")
    elif re.fullmatch(r"[^@]+@.*|[^:]+:\d+", address):
        problems.add(key, f"{quoted(address)} holds a user or a port. Give those as the keys user and port.")
    else:
        return check_argument(address, key, problems)
    return False


class _Register:
    """Finds the names and addresses that are given twice."""

    def __init__(self, document: Document, problems: Problems) -> None:
        self._document = document
        self._problems = problems
        self._entry_of: dict[str, int] = {}
        self._node_at: dict[tuple[str, int], str] = {}

    def claim_names(self, index: int, names: list[str]) -> bool:
        repeated = []
        for name in names:
            if name.lower() in self._entry_of:
                repeated.append(name)
            self._entry_of.setdefault(name.lower(), index)
        if repeated:
            first = self._entry_of[repeated[0].lower()]
            earlier, shared = self._document.nodes[first].name, fold(repeated)
            fix = "Keep one entry for each node."
            if "[" in earlier and len(repeated) < len(expand(earlier)):
                excluded = "!".join(re.findall(r"(?:[^,\[]|\[[^\]]*\])+", shared))
                fix = f'To treat it differently, exclude it there: "{earlier}!{excluded}".'
            line = self._problems.line_of(("nodes", first))
            self._problems.add(("nodes", index, "name"), f"{shared} is already named on line {line}. {fix}")
        return not repeated

    def claim_addresses(self, index: int, addresses: dict[str, str]) -> None:
        port = self._document.nodes[index].port or self._document.ssh.port or _SSH_PORT
        for name, address in addresses.items():
            holder = self._node_at.setdefault((address.lower(), port), name)
            if holder != name:
                self._problems.add(
                    ("nodes", index, "address"),
                    f"{name} and {holder} are both at {address}. Give each node its own address or port.",
                )
