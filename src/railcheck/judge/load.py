"""What changed on the nodes while they were loaded, and how their GPUs fared under it."""

from collections import defaultdict
from functools import cached_property

from railcheck.inventory.model import Inventory
from railcheck.judge.checking import (
    Failure,
    NotApplicable,
    NotChecked,
    cite_output,
    expect_at_least,
    expect_at_most,
)
from railcheck.judge.facts import Fleet, Node, Port
from railcheck.judge.facts.evidence import unreadable
from railcheck.judge.records import Records
from railcheck.judge.subject import Subject
from railcheck.remote.protocol import Output
from railcheck.tools import Unreadable, nvidia_smi, sysfs
from railcheck.tools.kernel_log import Xid

SAMPLES = "gpu-samples"
"""The role, in an attempt, of nvidia-smi's samples."""

_LINK_DOWN = ("link_downed", "link_error_recovery")
_DROPS = ("port_xmit_discards", "VL15_dropped")


class Load:
    def __init__(self, inventory: Inventory, records: Records, fleet: Fleet, soak_s: int) -> None:
        self._soak_s = soak_s
        self._inventory = inventory
        self._records = records
        carried = records.nodes["carried"]
        self._before = Fleet(inventory, records.nodes["before"] | carried) if carried else fleet
        self._after = Fleet(inventory, records.nodes["after"])

    def counters_risen(self, port: Port) -> dict[str, int]:
        """The error counters that rose, and by how much."""
        before, after = (node.port(port.label).error_counters for node in self._readings(port.node))
        for name, count in before.items():
            if after.get(name, -1) < count:
                raise unreadable(f"the counter {name} was reset during the run")
            if count == after[name] and sysfs.is_saturated(name, count):
                raise unreadable(f"the counter {name} is stuck at its maximum, and needs `perfquery -R`")
        return {name: after[name] - count for name, count in before.items() if after[name] > count}

    def expect_no_errors(self, port: Port) -> None:
        __tracebackhide__ = True
        risen = self.counters_risen(port)
        lost = {name: rise for name, rise in risen.items() if name in (*sysfs.LOSS_COUNTERS, *_DROPS)}
        for name in sorted(risen.keys() - lost.keys(), key=lambda name: (name not in _LINK_DOWN, name)):
            cause = "link-flap" if name in _LINK_DOWN else "link-errors"
            expect_at_most(f"the rise of {name} under load", risen[name], 0, cause=cause)
        limit = self._inventory.document.limits.retransmissions
        if limit is not None:
            name = max(lost, key=lost.__getitem__, default="the loss counters")
            source = self._inventory.limit_sources["retransmissions"]
            try:
                expect_at_most(f"the rise of {name} under load", lost.get(name, 0), limit, source=source)
            except Failure as failure:  # The packets may have been lost anywhere on the way.
                raise Failure(str(failure), cause="roce-flow-control-off", suspected=True) from None

    def expect_clean_signal(self, port: Port) -> None:
        """The firmware's own BER spans the port's whole uptime, so the soak's is worked out as well."""
        __tracebackhide__ = True
        limit = self._inventory.document.limits.effective_ber
        if limit is None:
            raise NotApplicable("limits.effective_ber is off")
        before, after = (node.port(port.label).link_quality for node in self._readings(port.node))
        if after.effective_ber is None or before.effective_errors is None or after.effective_errors is None:
            raise unreadable("mlxlink gives no effective errors")
        bits = port.spec.rate_gbps * 1e9 * self._soak_s
        ber = max(after.effective_ber, (after.effective_errors - before.effective_errors) / bits)
        source = self._inventory.limit_sources["effective_ber"]
        expect_at_most("effective BER after the soak", ber, limit, cause="link-errors", source=source)

    def new_xids(self, node: Node) -> list[Xid]:
        before, after = self._readings(node)
        if not after.kernel_log.reaches_back_to(before.uptime_s):
            raise unreadable("the kernel log wrapped during the run")
        old = set(before.kernel_log.hardware_xids())
        return [xid for xid in after.kernel_log.hardware_xids() if xid not in old]

    def expect_no_new_xids(self, node: Node) -> None:
        __tracebackhide__ = True
        for xid in self.new_xids(node):
            gpu = next((gpu.index for gpu in node.gpus if gpu.pci == xid.pci), None)
            cause = "gpu-off-bus" if "fallen off the bus" in xid.line else "gpu-xid"
            raise Failure(
                f"Xid {xid.code} under load: {xid.line}", cause=cause, at=Subject(node.name, gpu=gpu)
            )

    def expect_gpus_at_full_speed(self, node: Node, benchmark: str) -> None:
        """Idle GPUs slow their links down, so the best sample counts; for throttling, the worst."""
        __tracebackhide__ = True
        samples = self._samples(node, benchmark)
        loaded = {port.spec.gpus[0] for port in node.rails if port.spec.gpus}
        for index in sorted(loaded) if benchmark == "gpudirect" else range(node.expect.gpus):
            at, own = Subject(node.name, gpu=index), [sample for sample in samples if sample.index == index]
            if not own or any(sample.slowdowns is None for sample in own):
                raise unreadable(f"nvidia-smi gave no clock reasons for GPU {index} under load")
            if reasons := next((sample.slowdowns for sample in own if sample.slowdowns), None):
                message = f"GPU {index} throttles under load: {', '.join(reasons)}"
                raise Failure(message, cause="gpu-thermal-throttle", at=at)
            for what, seen, most in (
                ("generation", [sample.generation for sample in own], own[0].max_generation),
                ("width", [sample.width for sample in own], own[0].max_width),
            ):
                best = max(filter(None, seen), default=None) if most else None
                what = f"GPU {index}'s PCIe {what} under load"
                expect_at_least(what, best, most or 0, cause="gpu-pcie-downtrain", at=at)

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
