"""Everything that counts a PCIe link's errors: the kernel's AER, an HCA's firmware, and a GPU's driver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from railcheck.judge.facts import keys
from railcheck.judge.facts.evidence import Evidence, reading_fields, unreadable
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.pcie import PciDevice, aer_total
from railcheck.tools import mlxlink, nvidia_smi

_REPLAYS_PER_ERROR = 10
"""Healthy H100s show up to 120 replays since their reset, so the idle limit leaves room for those."""


@dataclass(frozen=True)
class ErrorCounter:
    pci: str
    what: str
    read: Callable[[Evidence], int]
    is_corrected: bool = True
    allowance: int = 1
    """How many times the limit for corrected errors it may have reached since boot."""


def aer_counters(device: PciDevice) -> list[ErrorCounter]:
    """Of the device and of the bridges above it."""
    return [
        ErrorCounter(pci, what, partial(aer_total, pci=pci, kind=kind), is_corrected=kind == "correctable")
        for pci in device.with_aer
        for kind, what in (
            ("fatal", "uncorrectable PCIe errors"),
            ("nonfatal", "non-fatal uncorrectable PCIe errors"),
            ("correctable", "corrected PCIe errors"),
        )
    ]


def card_counters(device: PciDevice) -> list[ErrorCounter]:
    """What an NVIDIA HCA counts on its own link, whatever the BIOS masks."""

    def read(evidence: Evidence, name: str) -> int:
        with reading_fields():
            count = evidence.remembered(keys.mlxlink_pcie(device.card), mlxlink.parse_pcie).count(name)
        if count is None:
            raise unreadable(f"mlxlink gives no {name} for the card's PCIe link")
        return count

    return [
        ErrorCounter(device.address, f"PCIe errors (mlxlink's {name})", partial(read, name=name))
        for name in mlxlink.PCIE_COUNTERS
    ]


def replay_counter(gpu: Gpu) -> ErrorCounter:
    """The packets that a GPU had to send again."""

    def read(evidence: Evidence) -> int:
        report = evidence.remembered(keys.NVIDIA_SMI, nvidia_smi.parse)
        count = next((status.replays for status in report.gpus if status.pci == gpu.pci), None)
        if count is None:
            raise gpu.unanswered("nvidia-smi gives no PCIe replays")
        return count

    return ErrorCounter(gpu.pci, "PCIe replays", read, allowance=_REPLAYS_PER_ERROR)
