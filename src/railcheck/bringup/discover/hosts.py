"""The processors, memory, disks and BIOS that most nodes have."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from glob import escape
from typing import Any

from railcheck.bringup.discover.draft import Entries, Remarks
from railcheck.bringup.discover.majority import usual, usual_number
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known

_LEAST_USABLE_SHARE = 0.975


def _memory_gib(node: Node) -> int:
    """What is fitted, where the DIMMs tell and the kernel can use it all."""
    usable = node.hardware.memory_gib
    fitted = sum(dimm.gib for dimm in if_known(lambda: node.hardware.dimms) or ())
    return math.floor(fitted if fitted * _LEAST_USABLE_SHARE <= usable <= fitted else usable)


_NAMES: dict[str, tuple[str, Callable[[Node], str]]] = {
    "cpu_model": ("the CPU model", lambda node: node.hardware.cpus.model),
    "bios": ("the BIOS version", lambda node: node.hardware.bios),
}
_AMOUNTS: dict[str, tuple[str, Callable[[Node], int]]] = {
    "cpus": ("the number of CPUs", lambda node: node.hardware.cpus.count),
    "memory_gib": ("the memory in GiB", _memory_gib),
    "dimms": ("the number of DIMMs", lambda node: len(node.hardware.dimms)),
    "nvmes": ("the number of NVMe disks", lambda node: len(node.hardware.nvmes)),
}


def hosts(nodes: Sequence[Node], remarks: Remarks) -> Entries:
    """Only what every node shows, since a node that cannot show what is drafted makes a run incomplete."""
    entries: Entries = []
    for key, (what, read) in (_NAMES | _AMOUNTS).items():
        found: dict[str, Any] = {node.name: if_known(partial(read, node)) for node in nodes}
        most = usual(found.values()) if key in _NAMES else usual_number(found.values())
        if most and None not in found.values():
            entries.append((key, escape(most) if isinstance(most, str) else most))
            for name, own in found.items():
                remarks.compare(name, what, own, most)
    return entries
