"""Whether traffic leaves its leaf, and how much a leaf's uplinks are designed to carry."""

from collections.abc import Iterable

from railcheck.inventory.model import Inventory, PortSpec
from railcheck.inventory.schema import Fabric
from railcheck.inventory.switch_names import switch_key
from railcheck.judge.benchmark import Task
from railcheck.judge.records import End

_MOST_NODES_ON_A_LEAF = 32


def may_have_spines(inventory: Inventory) -> bool:
    """For ports whose leaves were neither seen nor planned."""
    fabric = inventory.document.fabric
    return bool(fabric.uplinks) or fabric.oversubscription > 1 or len(inventory.nodes) > _MOST_NODES_ON_A_LEAF


def spans_leaves(task: Task, ends: Iterable[End]) -> bool:
    """By the leaves that were seen, or else planned; or else, whether it may."""
    cables = {end: task.inventory.nodes[end[0]].ports[end[1]].cable for end in ends}
    leaves = {
        task.leaf(end) or (switch_key(cable.switch) if cable else None) for end, cable in cables.items()
    }
    return may_have_spines(task.inventory) if None in leaves else len(leaves) > 1


def is_hashed(fabric: Fabric, port: PortSpec) -> bool:
    """`fabric.load_balancing` speaks only of the rails."""
    return port.link_layer == "ethernet" if port.rail is None else fabric.is_hashed
