"""What one transfer achieves when it has the fabric to itself."""

from collections.abc import Iterator
from dataclasses import dataclass

from railcheck.simulator import chance
from railcheck.simulator.model.datacentre import Model
from railcheck.simulator.model.gpu import Gpu
from railcheck.simulator.model.impairment import Impairment
from railcheck.simulator.model.network import Leaf
from railcheck.simulator.model.node import Port
from railcheck.simulator.model.pcie import PAYLOAD_SHARE, PcieLink

_LINE_SHARE, _TOP_LINE_SHARE = 0.97, 0.99
_LINK_SIGMA, _ATTEMPT_SIGMA = 0.005, 0.01
_PACKET_OVERHEAD_BYTES = 66
_THROUGH_THE_CPU = 0.4
"""What is left of GPUDirect when ACS, the IOMMU or a far HCA sends it through the root complex."""
_LEAF_US, _SPINE_US = 2.0, 1.0
_ERRORS_PER_STRIKE = 1700


@dataclass(eq=False, slots=True)
class End:
    port: Port
    gpu: Gpu | None = None
    """Holds the buffer. None: host memory."""
    data_direct: bool = True
    """It is used where there is one."""

    @property
    def leaf(self) -> Leaf:
        assert self.port.cable is not None
        return self.port.cable.leaf

    @property
    def links(self) -> list[PcieLink]:
        """The PCIe links between the buffer and the HCA."""
        hca = self.port.hca.pci
        if self.gpu and self.gpu.dma_function and self.data_direct:
            return [self.gpu.dma_function.link, self.gpu.pci.link]
        if self.gpu is None or self.port.hca.node.is_grace:
            return [hca.link, hca.switch.link]
        gpu = self.gpu.pci
        if gpu.switch is hca.switch:
            return [hca.link, gpu.link]
        return [hca.link, hca.switch.link, gpu.switch.link, gpu.link]

    @property
    def pcie_gbps(self) -> float:
        gbps = PAYLOAD_SHARE * min([link.gbps for link in self.links])
        if self.gpu is None:
            return gbps
        hca, gpu, dma = self.port.hca, self.gpu.pci, self.gpu.dma_function
        if hca.node.is_grace:
            return gbps * (_THROUGH_THE_CPU if dma and dma.chain[-2].acs_bit_off != "ReqRedir" else 1)
        redirected = any(bridge and bridge.acs for bridge in (hca.pci.parent, gpu.parent))
        direct = gpu.switch is hca.pci.switch and hca.node.iommu_passthrough and not redirected
        return gbps if direct else min(gbps, self.port.rate_gbps) * _THROUGH_THE_CPU


class Flow:
    """One attempt to move data. Making it throws the impairments' dice and raises their counters."""

    def __init__(self, model: Model, sender: End, receiver: End, attempt: str) -> None:
        self.sender, self.receiver = sender, receiver
        self.hangs = self.crosses_leaves and not (sender.leaf.uplinks and receiver.leaf.uplinks)
        self._seed, self.attempt = model.seed, attempt
        self._bandwidth_factor = self._latency_factor = 1.0
        for impairment, end in self._impairments(model):
            if (impairment.effect != "gpudirect" or (end and end.gpu)) and impairment.strikes(attempt):
                self._suffer(impairment, end)

    @property
    def crosses_leaves(self) -> bool:
        return self.sender.leaf is not self.receiver.leaf

    @property
    def nominal_gbps(self) -> float:
        """Without protocol overhead or noise."""
        return min(self._line_gbps, self.sender.pcie_gbps, self.receiver.pcie_gbps) * self._bandwidth_factor

    def gbps(self, queue_pairs: int) -> float:
        """With large messages."""
        one, other = self.sender.port, self.receiver.port
        mtu = min(one.rdma_mtu, other.rdma_mtu)
        framing = mtu / (mtu + _PACKET_OVERHEAD_BYTES) * (4096 + _PACKET_OVERHEAD_BYTES) / 4096
        # A queue pair uses one member of a bond.
        line = self._line_gbps * framing * min(1, queue_pairs / max(one.bond_size, other.bond_size))
        noise = self._noise()
        wire = line * min(_LINE_SHARE * noise, _TOP_LINE_SHARE)
        pcie = min(self.sender.pcie_gbps, self.receiver.pcie_gbps) * noise
        return min(wire, pcie) * self._bandwidth_factor

    @property
    def latency_us(self) -> float:
        """One way, of a small message."""
        return (_LEAF_US + _SPINE_US * self.crosses_leaves) * self._noise() / self._latency_factor

    @property
    def _line_gbps(self) -> float:
        return min(self.sender.port.rate_gbps, self.receiver.port.rate_gbps)

    def _noise(self) -> float:
        link = f"{self._seed} {self.sender.port.identity} {self.receiver.port.identity}"
        return 1 + _LINK_SIGMA * chance.normal(link) + _ATTEMPT_SIGMA * chance.normal(self.attempt)

    def _impairments(self, model: Model) -> Iterator[tuple[Impairment, End | None]]:
        """Those on the path, each with the end whose port has it."""
        for end, opposite in ((self.sender, "receive"), (self.receiver, "send")):
            for impairment in end.port.impairments:
                if impairment.direction != opposite:
                    yield impairment, end
        first, last = self.sender.leaf, self.receiver.leaf
        if first is last:
            on_path = list(first.impairments)
        else:
            on_path = [i for i in first.impairments + first.uplink_impairments if i.direction != "receive"]
            on_path += [i for i in last.impairments + last.uplink_impairments if i.direction != "send"]
        route = (self.sender.port.hca.node.name, self.receiver.port.hca.node.name)
        for impairment in on_path + model.route_impairments.get(route, []):
            if impairment.rail in (None, self.sender.port.rail):
                yield impairment, None

    def _suffer(self, impairment: Impairment, end: End | None) -> None:
        if impairment.effect == "hang":
            self.hangs = True
        elif impairment.effect == "latency":
            self._latency_factor *= impairment.factor
        else:
            self._bandwidth_factor *= impairment.factor
        if end:
            for counter in impairment.counters:
                end.port.counters[counter] += 1 if counter == "link_downed" else _ERRORS_PER_STRIKE
