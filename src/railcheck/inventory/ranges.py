"""Node range expressions, such as `gpu[01-16]`."""

from collections.abc import Iterable

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet


def expand(expression: str) -> list[str]:
    return list(NodeSet(expression, resolver=RESOLVER_NOGROUP))


def fold(names: Iterable[str]) -> str:
    return str(NodeSet.fromlist(list(names), resolver=RESOLVER_NOGROUP))
