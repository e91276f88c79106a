"""Refuses names that would be unsafe in a file name, a test id or a command line."""

import re

from railcheck.inventory.problems import KeyPath, Problems, quoted
from railcheck.inventory.schema import Document, Fabric, OwnFabric

_NAME = re.compile(r"\w[\w.-]*")
_ARGUMENT = re.compile(r"[^\s-]\S*")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def check_name(name: str | None, key: KeyPath, problems: Problems) -> bool:
    """For nodes, HCAs and interfaces."""
    if name is None or _NAME.fullmatch(name):
        return True
    problems.add(
        key,
        f"{quoted(name)} cannot be a name. Use letters, digits, '_', '-' and '.', "
        "and do not start with '-' or '.'.",
    )
    return False


def check_argument(text: str | None, key: KeyPath, problems: Problems) -> bool:
    """For addresses and users, which ssh must not mistake for an option."""
    if text is None or _ARGUMENT.fullmatch(text):
        return True
    problems.add(key, f"{quoted(text)} has a space or starts with a dash. Remove it.")
    return False


def check_names(document: Document, problems: Problems) -> None:
    """All but the nodes' own names and addresses, which are checked as their ranges expand."""
    if re.search(r"[/\\]", document.cluster) or not document.cluster.isprintable():
        problems.add(
            ("cluster",),
            f"{quoted(document.cluster)} cannot be part of a folder's name. "
            "Remove slashes, tabs and line breaks.",
        )
    check_argument(document.ssh.user, ("ssh", "user"), problems)
    check_argument(document.ssh.jump, ("ssh", "jump"), problems)
    check_argument(document.nccl.login_node, ("nccl", "login_node"), problems)
    _check_hcas(document.fabric, ("fabric",), problems)
    for index, entry in enumerate(document.nodes):
        if entry.fabric:
            _check_hcas(entry.fabric, ("nodes", index, "fabric"), problems)
        check_argument(entry.user, ("nodes", index, "user"), problems)
        for rail, names in entry.rails.items():
            check_name(names.hca, ("nodes", index, "rails", rail, "hca"), problems)
            check_name(names.netdev, ("nodes", index, "rails", rail, "netdev"), problems)
    for variable in document.nccl.env:
        if not _VARIABLE.fullmatch(variable):
            problems.add(("nccl", "env", variable), "not the name of a variable. Write NAME: value.")


def _check_hcas(fabric: Fabric | OwnFabric, key: KeyPath, problems: Problems) -> None:
    for group, hcas in (("rails", fabric.rails), ("other_hcas", fabric.other_hcas)):
        for index, hca in enumerate(hcas):
            check_name(hca.hca, (*key, group, index, "hca"), problems)
            check_name(hca.netdev, (*key, group, index, "netdev"), problems)
