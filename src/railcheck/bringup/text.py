"""Text that came from a node, made safe to print or to put in a comment."""

from collections import defaultdict
from collections.abc import Iterable

from railcheck.inventory.ranges import fold


def one_line(text: str) -> str:
    """Line breaks and control characters become spaces."""
    return "".join(character if character.isprintable() else " " for character in text)


def folded(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """From (node, remark) pairs, one line for each distinct remark, led by its nodes."""
    nodes = defaultdict(list)
    for node, remark in remarks:
        nodes[remark].append(node)
    return [one_line(f"{fold(names)}: {remark}") for remark, names in nodes.items()]
