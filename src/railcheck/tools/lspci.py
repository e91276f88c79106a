"""lspci: what sysfs does not show of a PCI device. Without root it shows no capabilities."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable
from railcheck.tools.sysfs import pci_address

_REDIRECTING = frozenset({"ReqRedir", "CmpltRedir", "EgressCtrl"})
"""The bits that `pci=disable_acs_redir` clears. SrcValid and UpstreamFwd redirect nothing."""
_LINK_ERRORS = ("RxErr", "BadTLP", "BadDLLP")

_DEVICE = re.compile(r"\n((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]) ")
_ACS_CONTROL = re.compile(r"ACSCtl:\s+(SrcValid[+-] TransBlk[+-] ReqRedir[+-] CmpltRedir[+-](?: \w+[+-])*)")
_CORRECTED_MASK = re.compile(r"CEMsk:\s+(RxErr[+-] BadTLP[+-] BadDLLP[+-])")
_SENDS_CORRECTED = re.compile(r"DevCtl:\s+(?:CorrErr|Report errors: Correctable)([+-])")
_ROOT_COMMAND = re.compile(r"RootCmd:\s+CERptEn([+-])")
_SLOT = re.compile(r"Physical Slot: (.*)")
_PART_NUMBER = re.compile(r"\[PN\] Part number: (.*)")
_SERIAL = re.compile(r"\[SN\] Serial number: (.*)")


@dataclass(frozen=True, slots=True)
class Device:
    pci: str
    acs_bits: frozenset[str] | None
    """The control bits that are set: none on a device without ACS. None is unknown, not off."""
    slot: str | None
    part_number: str | None
    serial: str | None
    masked_errors: tuple[str, ...] | None
    """The link's corrected errors that the device keeps to itself. None where it shows no AER."""
    reports_errors: bool | None
    """Whether a root port tells the kernel of corrected errors below it. None where that does not show."""

    @property
    def acs_redirects(self) -> bool | None:
        """Whether ACS sends peer-to-peer traffic up to the CPU."""
        return None if self.acs_bits is None else bool(self.acs_bits & _REDIRECTING)


def argv(pci: str) -> Argv:
    return ("lspci", "-D", "-vvv", "-s", pci)


def parse(text: str) -> dict[str, Device]:
    """The devices by PCI address."""
    _, *parts = _DEVICE.split("\n" + text)
    if not parts:
        raise Unreadable(f"lspci lists no device: {text.strip()[:200]!r}")
    # A record cut before its ACS lines would read as a device without ACS.
    if "\n\n" not in parts[-1] and "Kernel driver in use" not in parts[-1]:
        raise Unreadable(f"lspci output stops within {parts[-2]}")
    devices = map(_device, parts[::2], parts[1::2])
    return {device.pci: device for device in devices}


def _device(address: str, record: str) -> Device:
    return Device(
        pci=pci_address(address),
        acs_bits=_acs_bits(record),
        slot=_text(_SLOT, record),
        part_number=_text(_PART_NUMBER, record),
        serial=_text(_SERIAL, record),
        masked_errors=_masked_errors(record),
        reports_errors=command[1] == "+" if (command := _ROOT_COMMAND.search(record)) else None,
    )


def _masked_errors(record: str) -> tuple[str, ...] | None:
    if not (mask := _CORRECTED_MASK.search(record)):
        return None
    sends = _SENDS_CORRECTED.search(record)
    return tuple(name for name in _LINK_ERRORS if f"{name}+" in mask[1] or (sends and sends[1] == "-"))


def _acs_bits(record: str) -> frozenset[str] | None:
    if control := _ACS_CONTROL.search(record):
        return frozenset(bit[:-1] for bit in control[1].split() if bit.endswith("+"))
    signs_of_hidden_bits = ("Access Control Services", "ACSC", "<access denied>", "<chain ")
    if "Capabilities: [" not in record or any(sign in record for sign in signs_of_hidden_bits):
        return None
    return frozenset()


def _text(pattern: re.Pattern[str], record: str) -> str | None:
    match = pattern.search(record)
    return match[1].strip() or None if match else None
