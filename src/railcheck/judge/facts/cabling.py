"""Where the ports' cables go: against the plan, or else against the rail pattern."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from railcheck.inventory.model import Cable
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    Reading,
    fault_found_by,
    record,
    unless_explained_by,
)
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE
from railcheck.judge.facts.node import Node, Port
from railcheck.judge.facts.placement import Placement
from railcheck.judge.facts.uniformity import Tally, expect_usual


def leaf_of(port: Port) -> str | None:
    """The switch that the port is seen to be on."""
    neighbour = if_known(lambda: port.neighbour)
    return neighbour.switch_or_id if neighbour else None


class Cabling:
    def __init__(self, nodes: Sequence[Node], placement: Placement) -> None:
        self._nodes = nodes
        self._placement = placement
        self._rail_tallies = cache(self._count_leaves)

    def fault(self, port: Port) -> Failure | None:
        """Not checked where it is the card's name that has moved, and not the cable."""
        return fault_found_by(self._expect_cabling, port)

    def _expect_cabling(self, port: Port) -> None:
        with unless_explained_by(self._placement.misnaming, port):
            if port.spec.cable:
                _expect_planned_neighbour(port, port.spec.cable)
            elif port.node.inventory.document.fabric.rail_optimised:
                self._expect_rail_pattern(port)
            else:
                raise NotApplicable("the port is in no cabling plan")

    def _expect_rail_pattern(self, port: Port) -> None:
        """Nodes that share their leaves put each rail on the same one."""
        leaf = port.neighbour.switch_or_id
        own = self._leaves[port.node.name]
        if len(self._all_leaves) > 1 and len(own) > 1 and own.count(leaf) == len(own):
            raise Failure(f"every rail goes to {leaf}, which is not rail-optimised", cause="miscabled-rail")
        tally = self._rail_tallies(frozenset(filter(None, own)), len(own))[port.spec.rail]
        expect_usual("the rail's leaf", leaf, tally, cause="miscabled-rail", among="nodes on these leaves")

    @cached_property
    def _leaves(self) -> dict[str, list[str | None]]:
        return {node.name: [leaf_of(port) for port in node.rails] for node in self._nodes}

    @cached_property
    def _all_leaves(self) -> set[str]:
        return {leaf for leaves in self._leaves.values() for leaf in leaves if leaf}

    def _count_leaves(self, group: frozenset[str], rails: int) -> dict[int | None, Tally]:
        by_rail: dict[int | None, Tally] = defaultdict(Tally)
        for name, leaves in self._leaves.items():
            if len(leaves) == rails and 2 * len(group.intersection(leaves)) >= len(group):
                for rail, leaf in enumerate(leaves):
                    if leaf:
                        by_rail[rail].counts[leaf] += 1
                        by_rail[rail].nodes.add(name)
        return by_rail


def _expect_planned_neighbour(port: Port, cable: Cable) -> None:
    neighbour = port.neighbour
    seen = f"{neighbour.switch_or_id} port {neighbour.port}"
    planned = f"{cable.switch} port {cable.port}"
    record(Reading("switch port", seen, planned, source="cabling plan"))
    if port.is_planned(neighbour):
        return
    if neighbour.switch is None and not _is_an_id(cable.switch):
        advice = f"name it, give {neighbour.chassis_id} in the plan, {OR_OUT_OF_SCOPE}"
        raise NotChecked(f"the switch does not advertise a name; {advice}", cause="output-unreadable")
    raise Failure(f"the cable goes to {seen}, but the plan says {planned}", cause="miscabled-rail")


def _is_an_id(name: str) -> bool:
    return name.lower().startswith("0x") or name.count(":") == 5
