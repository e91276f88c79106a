"""What changed on the nodes between the readings before and after one run's load."""

from collections.abc import Mapping
from functools import partial

from railcheck.judge import counters, gpu_load
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    expect_each,
    note,
)
from railcheck.judge.facts import Fleet, Node, Port, host_errors, pcie_rise, signal
from railcheck.judge.records import NodeRecord
from railcheck.judge.subject import Subject
from railcheck.tools.kernel_log import Xid


class LoadWindow:
    def __init__(self, before: Fleet, after: Mapping[str, NodeRecord], soak_s: int) -> None:
        self._soak_s = soak_s
        self._before = before
        self._after = Fleet(before.inventory, after)
        self._read_again = after.keys()

    def counter_changes(self, port: Port) -> counters.Changes:
        before, after = (node.port(port.label) for node in self._readings(port.node))
        return counters.changes(port, before, after)

    def counters_risen(self, port: Port) -> dict[str, int]:
        """The error counters that rose, and by how much. Never empty unless every one could count."""
        found = self.counter_changes(port)
        if not found.risen:
            found.require_all_counted()
        for reason in found.blind:
            note(reason)
        return found.risen

    def expect_no_errors(self, port: Port) -> None:
        __tracebackhide__ = True
        before, after = (node.evidence for node in self._readings(port.node))
        limit = port.node.limits.pcie_correctable_errors
        expect_each(
            [
                lambda: counters.expect_no_link_errors(self.counter_changes(port)),
                lambda: pcie_rise.expect_no_rise(port, before, after, limit),
                lambda: counters.expect_few_losses(port, self.counter_changes(port)),
                lambda: self.counter_changes(port).require_all_counted(),
            ]
        )

    def expect_no_gpu_pcie_errors(self, node: Node) -> None:
        __tracebackhide__ = True
        before, after = (reading.evidence for reading in self._readings(node))
        limit = node.limits.pcie_correctable_errors
        pcie_rise.expect_no_gpu_rise(node, before, after, limit)

    def expect_clean_signal(self, port: Port) -> None:
        """Each link kept its bit error rate through the soak, and is still sound."""
        __tracebackhide__ = True
        limits = port.node.limits
        if limits.effective_ber is None and (limits.symbol_ber is None or port.spec.link_layer == "ethernet"):
            raise NotApplicable("limits.effective_ber is off")
        before, after = self._readings(port.node)
        for node in (before, after):
            node.port(port.label).require_readable_signal()
        expect_each(
            check
            for each in port.connectors
            for check in (
                partial(
                    counters.expect_low_soak_ber, port, each, before.evidence, after.evidence, self._soak_s
                ),
                partial(signal.expect_sound_link, port, each, after.evidence),
            )
        )

    def new_xids(self, node: Node) -> list[Xid]:
        return gpu_load.new_xids(*self._readings(node))

    def expect_no_new_xids(self, node: Node) -> None:
        __tracebackhide__ = True
        gpu_load.expect_no_new_xids(*self._readings(node))

    def expect_no_new_host_errors(self, node: Node) -> None:
        __tracebackhide__ = True
        host_errors.expect_no_new_errors(*self._readings(node))

    def _readings(self, node: Node) -> tuple[Node, Node]:
        if node.name not in self._read_again:
            raise NotChecked("the run ended before the node was read again", cause="not-run")
        before, after = self._before.node(node.name), self._after.node(node.name)
        if before.boot_id != after.boot_id:
            raise Failure("the node rebooted during the run", cause="node-rebooted", at=Subject(node.name))
        return before, after
