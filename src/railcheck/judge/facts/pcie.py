"""The PCIe links between a device and its root port."""

from contextlib import suppress
from dataclasses import dataclass

from railcheck.inventory.schema import Pcie
from railcheck.judge.checking import NotChecked
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import fact, if_known
from railcheck.judge.facts.evidence import Evidence, hidden_by_vm, unreadable
from railcheck.judge.facts.host import Host
from railcheck.tools import lspci, sysfs

AER_KINDS = ("correctable", "nonfatal", "fatal")
_SPEEDS_GTS = {generation: speed for speed, generation in sysfs.PCIE_GENERATIONS.items()}


@dataclass(frozen=True, slots=True)
class Training:
    speed_gts: float
    width: int

    def carries_less_than(self, declared: Pcie) -> bool:
        return self.speed_gts * self.width < _SPEEDS_GTS[declared.gen] * declared.width

    def __str__(self) -> str:
        return f"{self.speed_gts:g} GT/s x{self.width}"


@dataclass(frozen=True, slots=True)
class Hop:
    """One link, from a bridge down to a device or to a switch."""

    upper: str
    lower: str
    trained: Training
    possible: Training
    """What both ends can do."""

    @property
    def is_narrow(self) -> bool:
        return self.trained.width < self.possible.width

    @property
    def is_slow(self) -> bool:
        return self.trained.speed_gts < self.possible.speed_gts

    @property
    def is_degraded(self) -> bool:
        return self.is_narrow or self.is_slow

    @property
    def name(self) -> str:
        return f"the PCIe link from {self.upper} to {self.lower}"

    def __str__(self) -> str:
        return f"{self.name} runs at {self.trained}, though both ends can do {self.possible}"


@dataclass(frozen=True, slots=True)
class AerErrors:
    correctable: int
    uncorrectable: int


def aer_total(evidence: Evidence, pci: str, kind: str) -> int:
    return evidence.parse_file(f"{keys.PCI_DEVICES}/{pci}/aer_dev_{kind}", sysfs.parse_aer_total)


class PciDevice:
    def __init__(self, node: Host, path: list[str]) -> None:
        self.path = path
        """Addresses from the root port down to the device."""
        self.address = path[-1]
        self.card = self.address.rpartition(".")[0]
        """The address without its function."""
        self._node = node

    @property
    def links(self) -> list[tuple[str, str]]:
        """The upper and the lower end of each."""
        self.require_physical("the physical PCIe links")
        # A switch shows as two bridges with no link between them, so links join alternate pairs.
        return list(zip(self.path[::2], self.path[1::2], strict=True))

    @fact
    def hops(self) -> list[Hop]:
        return [self.hop(*ends) for ends in self.links]

    @property
    def readable_hops(self) -> list[Hop]:
        hops = []
        for ends in self.links:
            with suppress(NotChecked):
                hops.append(self.hop(*ends))
        return hops

    def require_all_hops(self) -> None:
        _ = self.hops

    @property
    def slowest_hop(self) -> Hop:
        """Of equals, the nearest to the device."""
        return min(reversed(self.hops), key=lambda hop: hop.trained.speed_gts * hop.trained.width)

    @property
    def with_aer(self) -> list[str]:
        """Of the device and the bridges above it, those for which the kernel keeps error counters."""
        files = self._node.evidence.record.files
        return [pci for pci in self.path if f"{keys.PCI_DEVICES}/{pci}/aer_dev_fatal" in files]

    @fact
    def errors(self) -> dict[str, AerErrors]:
        """Since boot, for the device and for each bridge above it that counts them."""
        self.require_physical("PCIe errors")
        if self.address not in self.with_aer:
            raise unreadable("the kernel keeps no AER counters for the device, so enable AER in the BIOS")
        return {pci: self._errors(pci) for pci in self.with_aer}

    @fact
    def aer_blindness(self) -> str | None:
        """Why the kernel's counters would stay at zero on a bad link. It keeps them even then."""
        if self.address not in self.with_aer:
            return f"the kernel keeps no AER counters for {self.address}"
        if masked := self._node.lspci(self.address).masked_errors:
            return f"{self.address} masks {', '.join(masked)} in AER"
        if masked is None:
            raise unreadable(f"lspci does not show the AER settings of {self.address}")
        if not self._node.lspci(self.path[0]).reports_errors:
            return f"the root port {self.path[0]} does not report corrected errors"
        return None

    @fact
    def iommu_translates(self) -> bool:
        evidence, group = self._node.evidence, f"{keys.PCI_DEVICES}/{self.address}/iommu_group"
        if (mode := evidence.optional_file(f"{group}/type")) is not None:
            return mode.startswith("DMA")
        # Older kernels do not show a group's type. Without any group the IOMMU is off.
        options = set(evidence.file(keys.KERNEL_COMMAND_LINE).split())
        return bool(evidence.link(group)) and not options & {"iommu=pt", "iommu.passthrough=1"}

    @property
    def details(self) -> lspci.Device | None:
        return if_known(lambda: self._node.lspci(self.address))

    @property
    def slot(self) -> str | None:
        # Firmware names the card or a bridge above it, and only a card's first function.
        slots = server.slots if (server := self._node.server) else {}
        candidates = (self.address, f"{self.address[:-1]}0", *reversed(self.path))
        named = next((slots[pci] for pci in candidates if pci in slots), None)
        return named or (details.slot if (details := self.details) else None)

    def bridges_to(self, other: "PciDevice") -> list[str]:
        """Those that traffic between the two crosses below their shared switch. None without one."""
        if self.path[0] != other.path[0]:
            return []
        mine, theirs = self.path[:-1], other.path[:-1]
        return [pci for pci in mine + theirs if (pci in mine) != (pci in theirs)]

    def raw_evidence(self) -> list[tuple[str, str]]:
        evidence = self._node.evidence
        # An Xid line gives the address without its function.
        lines = if_known(lambda: self._node.kernel_log.lines_with(self.address[:-2], *self.path[-2:-1]))
        return [
            ("pcie-path", evidence.listing(*(f"{keys.PCI_DEVICES}/{pci}" for pci in self.path))),
            ("lspci", evidence.transcript(reads.lspci(self.address).key)),
            ("kernel-log", "\n".join(lines or ())),
        ]

    def require_physical(self, what: str) -> None:
        # A guest's bridges are emulated or absent, so even plausible values say nothing of the real links.
        if self._node.is_virtual or len(self.path) % 2:
            raise hidden_by_vm(what)

    def hop(self, upper: str, lower: str) -> Hop:
        ends = self._training(upper, "max"), self._training(lower, "max")
        possible = Training(min(end.speed_gts for end in ends), min(end.width for end in ends))
        return Hop(upper, lower, self._training(lower, "current"), possible)

    def _training(self, pci: str, which: str) -> Training:
        evidence, stem = self._node.evidence, f"{keys.PCI_DEVICES}/{pci}/{which}_link"
        speed = evidence.parse_file(f"{stem}_speed", sysfs.parse_link_speed_gts)
        width = evidence.parse_file(f"{stem}_width", sysfs.parse_link_width)
        if speed is None or width is None:
            raise hidden_by_vm("the physical PCIe links")
        return Training(speed, width)

    def _errors(self, pci: str) -> AerErrors:
        correctable, nonfatal, fatal = (aer_total(self._node.evidence, pci, kind) for kind in AER_KINDS)
        return AerErrors(correctable, nonfatal + fatal)
