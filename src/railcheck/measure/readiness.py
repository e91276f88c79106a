"""Which ports and nodes can take part in a benchmark, and where each port is cabled."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import cached_property

from railcheck.inventory.switch_names import switch_key
from railcheck.judge import blockers
from railcheck.judge.benchmark import Benchmark
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import Fleet, Node, Port, keys
from railcheck.judge.records import End, NodeRecord
from railcheck.judge.subject import Subject
from railcheck.measure.scope import Scope


class Readiness:
    def __init__(self, fleet: Fleet, records: dict[str, NodeRecord], scope: Scope) -> None:
        self.fleet = fleet
        self._records = records
        self._scope = scope
        self._blockers: dict[Hashable, NotChecked | None] = {}
        self._leaves: dict[End, str | None] = {}

    def port(self, end: End) -> Port:
        return self.fleet.node(end[0]).ports[end[1]]

    def rail_ends(self, names: Iterable[str]) -> list[End]:
        return [(name, rail) for name in names for rail in range(len(self.fleet.inventory.nodes[name].rails))]

    def port_blocker(self, end: End, benchmark: Benchmark) -> NotChecked | None:
        name, require = end[0], benchmark.require
        blocker = self.node_blocker(name) or self._link_blocker(end)
        return blocker or self._ask(Subject(name), (require, end), lambda: require(self.port(end)))

    def host_blocker(self, name: str, benchmark: Benchmark, rails: Iterable[int]) -> NotChecked | None:
        """For a benchmark that takes the node as a whole, with these of its rails."""
        require = benchmark.require
        blocker = self.node_blocker(name) or blockers.first_of(
            self._link_blocker((name, rail)) for rail in rails
        )
        if not blocker and benchmark.uses_gpus:
            blocker = self._ask(Subject(name), "gpus", lambda: blockers.require_gpus(self._node(name)))
        return blocker or self._ask(Subject(name), require, lambda: require(self._node(name)))

    def nvlink_blocker(self, name: str) -> NotChecked | None:
        """For a job that uses NVLink between nodes."""
        if (name, "nvlink") not in self._blockers:
            self._blockers[name, "nvlink"] = self.fleet.nvlink_domains.blocker(self._node(name))
        return self._blockers[name, "nvlink"]

    def leaf(self, end: End) -> str | None:
        """The switch that the port was seen on, by its own name, or else the planned one, or else its id."""
        if end not in self._leaves:
            cable = self.fleet.inventory.nodes[end[0]].ports[end[1]].cable
            switch = cable.switch if cable else None
            if end[0] in self._records:
                with suppress(NotChecked):
                    neighbour = self.port(end).neighbour
                    switch = neighbour.switch or switch or neighbour.chassis_id
            self._leaves[end] = switch_key(switch) if switch else None
        return self._leaves[end]

    def uplinks(self, leaf: str | None) -> float:
        """By design, counted at a port's rate."""
        return max(1, self._leaf_ports[leaf] / self.fleet.inventory.document.fabric.oversubscription)

    @cached_property
    def _leaf_ports(self) -> Counter[str | None]:
        """An excluded node's ports count where the plan has them, as its leaf was built for them."""
        inventory = self.fleet.inventory
        ports = Counter(
            self.leaf((node.name, at)) for node in inventory.nodes.values() for at in range(len(node.ports))
        )
        cables = (port.cable for name in inventory.excluded for port in inventory.declared[name].ports)
        return ports + Counter(switch_key(cable.switch) for cable in cables if cable)

    def pcie_link(self, end: End) -> str:
        """Equal for the ports of a node whose traffic to host memory shares a PCIe hop."""
        spec = self.fleet.inventory.nodes[end[0]].ports[end[1]]
        if end[0] in self._records:
            with suppress(NotChecked):
                if path := self.port(end).pcie_path:
                    # A guest sees no bridges, and there only the functions of one card are known to share.
                    return path[0] if len(path) > 1 else path[0].partition(".")[0]
        return spec.card or spec.hca

    def _node(self, name: str) -> Node:
        return self.fleet.node(name)

    def node_blocker(self, name: str) -> NotChecked | None:
        def require_node() -> None:
            if name not in self._records:
                raise NotChecked("the run ended before this node was read", cause="not-run")
            if lost := self._node(name).lost:
                raise NotChecked(lost.message, cause=lost.cause)
            if not self._scope.load_busy_nodes:
                blockers.require_free(self._node(name), self._scope.own_job_id)

        return self.taken(name) or self._ask(Subject(name), "node", require_node)

    def taken(self, name: str) -> NotChecked | None:
        """Under --idle, a job may land on a node at any time, so this is never remembered."""
        said = self._scope.idle and name in self._records and self._records[name].outputs.get(keys.TAKEN)
        message = f"it was left alone during the run: {said.stdout}" if said else ""
        return NotChecked(message, cause="node-busy", at=Subject(name)) if message else None

    def _link_blocker(self, end: End) -> NotChecked | None:
        subject = Subject(end[0], self.fleet.inventory.nodes[end[0]].ports[end[1]].label)
        return self._ask(subject, "link", lambda: blockers.require_link(self.port(end)))

    def _ask(self, subject: Subject, topic: Hashable, require: Callable[[], None]) -> NotChecked | None:
        key = (subject, topic)
        if key not in self._blockers:
            try:
                require()
                self._blockers[key] = None
            except NotChecked as blocker:
                self._blockers[key] = NotChecked(str(blocker), cause=blocker.cause, at=blocker.at or subject)
        return self._blockers[key]
