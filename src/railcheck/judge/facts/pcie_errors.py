"""Everything that counts a PCIe link's errors: the kernel's AER, an HCA's firmware, and a GPU's driver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from railcheck.judge.checking import NotChecked, note
from railcheck.judge.facts import keys, reads
from railcheck.judge.facts.caching import if_known
from railcheck.judge.facts.evidence import OR_OUT_OF_SCOPE, Evidence, reading_fields, unreadable
from railcheck.judge.facts.gpu import Gpu
from railcheck.judge.facts.host import Host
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
        report = evidence.remembered(reads.NVIDIA_SMI.key, nvidia_smi.parse)
        count = next((status.replays for status in report.gpus if status.pci == gpu.pci), None)
        if count is None:
            raise gpu.unanswered("nvidia-smi gives no PCIe replays")
        return count

    return ErrorCounter(gpu.pci, "PCIe replays", read, allowance=_REPLAYS_PER_ERROR)


def excess_errors(
    node: Host,
    device: PciDevice,
    of_kernel: Sequence[ErrorCounter],
    own: Sequence[ErrorCounter],
    limit: int | None,
    *,
    is_older: bool,
) -> str:
    """Empty if the link is within the limit. Either the kernel or the device itself must be able to count."""
    kernel_excess, kernel_refusal = _excess(of_kernel, node.evidence, limit)
    own_excess, own_refusal = _excess(own, node.evidence, limit)
    if kernel_excess or own_excess:
        return kernel_excess or own_excess
    device.require_physical("PCIe errors")
    if kernel_refusal:
        raise kernel_refusal
    if own and not own_refusal:
        if blindness := if_known(lambda: device.aer_blindness):
            note(f"{blindness}, so only its own link was judged, by the device's own counters")
    else:
        _require_counting_aer(device, own_refusal, is_older=is_older)
    return ""


def _excess(
    counters: Sequence[ErrorCounter], evidence: Evidence, limit: int | None
) -> tuple[str, NotChecked | None]:
    """What is above its limit, and why the first counter that could not be read could not."""
    complaints, refusal = [], None
    for counter in counters:
        try:
            count = counter.read(evidence)
        except NotChecked as error:
            refusal = refusal or error
            continue
        if count and not counter.is_corrected:
            complaints.append(f"{counter.pci} has {count} {counter.what}")
        elif limit is not None and count > (most := limit * counter.allowance):
            complaints.append(f"{counter.pci} has {count} {counter.what}, above the limit of {most}")
    return "; ".join(complaints), refusal


def _require_counting_aer(device: PciDevice, own_refusal: NotChecked | None, *, is_older: bool) -> None:
    """Without lspci or root the kernel's counters stand, since the first release needed neither."""
    try:
        blindness = device.aer_blindness
    except NotChecked as refusal:
        if not is_older and refusal.cause not in ("tool-missing", "sudo-missing"):
            raise
        why = "this run's release did not read it" if is_older else str(refusal).partition(";")[0]
        note(f"The kernel's counters were judged without knowing whether AER is masked: {why}")
        return
    if blindness and is_older and device.address in device.with_aer:
        note(f"Only the kernel's counters were judged, as this run's release read no others, and {blindness}")
    elif blindness:
        if own_refusal and own_refusal.cause != "output-unreadable":  # A missing tool stays one finding.
            note(blindness)
            raise own_refusal
        if own_refusal:
            raise NotChecked(f"{blindness}, and {own_refusal}", cause=own_refusal.cause, at=own_refusal.at)
        advice = f"let the operating system handle corrected PCIe errors in the BIOS, {OR_OUT_OF_SCOPE}"
        raise NotChecked(f"{blindness}; {advice}", cause="output-unreadable")
