"""What changed on the nodes while they were loaded, and how their GPUs fared under it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from railcheck.inventory.model import Inventory
from railcheck.judge import counters, gpu_load
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    cite_output,
    note,
)
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.records import Records
from railcheck.judge.static import pcie_errors, signal
from railcheck.judge.static.blame import failure_of
from railcheck.judge.static.each import expect_each
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import Unreadable, nvidia_smi
from railcheck.tools.kernel_log import Xid

SAMPLES = "gpu-samples"
"""The role, in an attempt, of nvidia-smi's samples."""


class Load:
    def __init__(self, inventory: Inventory, records: Records, fleet: Fleet, soak_s: int) -> None:
        self._soak_s = soak_s
        self._inventory = inventory
        self._records = records
        carried = records.nodes["carried"]
        self._before = Fleet(inventory, records.nodes["before"] | carried) if carried else fleet
        self._after = Fleet(inventory, records.nodes["after"])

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
        limit = self._inventory.document.limits.pcie_correctable_errors
        expect_each(
            [
                lambda: counters.expect_no_link_errors(self.counter_changes(port)),
                lambda: pcie_errors.expect_no_rise(port, before, after, limit),
                lambda: counters.expect_few_losses(port, self.counter_changes(port)),
                lambda: self.counter_changes(port).require_all_counted(),
            ]
        )

    def expect_no_gpu_pcie_errors(self, node: Node) -> None:
        __tracebackhide__ = True
        before, after = (reading.evidence for reading in self._readings(node))
        limit = self._inventory.document.limits.pcie_correctable_errors
        with self._unless_a_gpu_failed(node):
            pcie_errors.expect_no_gpu_rise(node, before, after, limit)

    def expect_clean_signal(self, port: Port) -> None:
        """Each link kept its bit error rate through the soak, and is still sound."""
        __tracebackhide__ = True
        limits = self._inventory.document.limits
        if limits.effective_ber is None and (limits.symbol_ber is None or port.spec.link_layer == "ethernet"):
            raise NotApplicable("limits.effective_ber is off")
        before, after = self._readings(port.node)
        for node in (before, after):
            node.port(port.label).require_mellanox()
            node.port(port.label).require_active()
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

    def expect_gpus_at_full_speed(self, node: Node, benchmark: str) -> None:
        __tracebackhide__ = True
        loaded = {port.spec.gpus[0] for port in node.rails if port.spec.gpus}
        indices = sorted(loaded) if benchmark == "gpudirect" else range(node.expect.gpus)
        with self._unless_a_gpu_failed(node):
            gpu_load.expect_full_speed(node, indices, self._samples(node, benchmark))

    @contextmanager
    def _unless_a_gpu_failed(self, node: Node) -> Iterator[None]:
        """A GPU that fails under load stops answering, and its Xid says more."""
        __tracebackhide__ = True
        try:
            yield
        except NotChecked:
            if root := failure_of(self.expect_no_new_xids, node):
                raise NotChecked(str(root), cause=root.cause, at=root.at) from None
            raise

    def _readings(self, node: Node) -> tuple[Node, Node]:
        if node.name not in self._records.nodes["after"]:
            raise NotChecked("the run ended before the node was read again", cause="not-run")
        before, after = self._before.node(node.name), self._after.node(node.name)
        if before.boot_id != after.boot_id:
            raise Failure("the node rebooted during the run", cause="node-rebooted", at=Subject(node.name))
        return before, after

    def _samples(self, node: Node, benchmark: str) -> list[nvidia_smi.Sample]:
        samples: list[nvidia_smi.Sample] = []
        for output in self._sampler_outputs[node.name, benchmark]:
            cite_output(node.name, output)
            whole_lines = output.stdout.rpartition("\n")[0]  # The sampler is stopped wherever it is.
            try:
                samples += nvidia_smi.parse_samples(whole_lines + "\n")
            except Unreadable as error:
                raise unreadable(str(error)) from None
        return samples

    @cached_property
    def _sampler_outputs(self) -> defaultdict[tuple[str, str], list[Output]]:
        outputs = defaultdict(list)
        for request, attempts in self._records.attempts.items():
            for attempt in attempts:
                if attempt.purpose != "earlier" and SAMPLES in attempt.outputs:
                    name, output = attempt.outputs[SAMPLES]
                    outputs[name, request.benchmark].append(output)
        return outputs
