"""The kinds of node in a fleet. A node with a fault is still of its kind."""

from collections import defaultdict
from collections.abc import Sequence

from railcheck.bringup.discover.draft import Remarks
from railcheck.bringup.discover.majority import usual
from railcheck.inventory.ranges import fold
from railcheck.judge.facts import Node
from railcheck.judge.facts.caching import if_known


def find_kinds(nodes: Sequence[Node], remarks: Remarks) -> list[list[Node]]:
    """The largest with GPUs comes first."""
    by_model: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in nodes:
        by_model[_gpu_model(node)].append(node)
    unknown = by_model.pop(None, [])
    if not by_model:
        return [list(nodes)]
    kinds = dict(sorted(by_model.items(), key=lambda kind: -len(kind[1])))
    like = {_build(node): model for model, own in reversed(kinds.items()) for node in own}
    without_gpus = defaultdict(list)
    for node in unknown:
        # Its driver may be broken, or its GPUs' whole board dead.
        if model := like.get(_build(node)) or (next(iter(kinds)) if node.expect.gpus else None):
            kinds[model].append(node)
        else:
            without_gpus[_build(node)].append(node)
    named = [*kinds.items(), *(("no GPU", own) for own in without_gpus.values())]
    if len(named) > 1:
        told = "; ".join(f"{fold(node.name for node in own)} with {model}" for model, own in named)
        remarks.checks.append(f"Each kind of node has its own entry: {told}. Were they ordered so?")
    place = {node.name: place for place, node in enumerate(nodes)}
    return [sorted(own, key=lambda node: place[node.name]) for _, own in named]


def _gpu_model(node: Node) -> str | None:
    return (
        usual(gpu.name or None for gpu in if_known(lambda: node.nvidia.answering) or ())
        if node.expect.gpus
        else None
    )


def _build(node: Node) -> tuple[str | None, frozenset[str]]:
    return node.product, frozenset(port.label for port in node.ports)
