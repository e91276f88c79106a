"""dmidecode: the names that a technician sees on the server and its slots, and its DIMMs. It needs root."""

import re
from collections import Counter
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import readable
from railcheck.tools.sysfs import pci_address

ARGV: Argv = ("dmidecode", "-t", "system", "-t", "chassis", "-t", "slot")
MEMORY_ARGV: Argv = ("dmidecode", "-t", "17")

_SYSTEM, _CHASSIS, _SLOT, _MEMORY_DEVICE = "1", "3", "9", "17"
_GIB = {"M": 1 / 1024, "G": 1, "T": 1024}
_RECORD = re.compile(r"^Handle 0x\w+, DMI type (\d+),.*((?:\n.+)+)", re.MULTILINE)
_FIELD = re.compile(r"\n[ \t]+([^:\n]+): (.*)")
_PLACEHOLDERS = frozenset(
    {"", "none", "n/a", "unknown", "not specified", "default string", "to be filled by o.e.m.", "0123456789"}
)


@dataclass(frozen=True, slots=True)
class Server:
    product: str | None
    serial: str | None
    chassis_serial: str | None
    slots: dict[str, str]
    """Designations by PCI address, which is the card's or a bridge's above it, depending on the vendor."""


@dataclass(frozen=True, slots=True)
class Dimm:
    slot: str
    gib: float


def parse(text: str) -> Server:
    records = _records(text)
    first = dict(reversed(records))
    system, chassis = first.get(_SYSTEM, {}), first.get(_CHASSIS, {})
    slots = _slots([fields for kind, fields in records if kind == _SLOT])
    return Server(
        system.get("Product Name"), system.get("Serial Number"), chassis.get("Serial Number"), slots
    )


def parse_dimms(text: str) -> list[Dimm]:
    """Those that are fitted and in use. Firmware also lists empty slots, and its own flash chip."""
    devices = [fields for kind, fields in _records(text) if kind == _MEMORY_DEVICE]
    dimms = [
        Dimm(fields.get("Locator", "?"), int(size[1]) * _GIB[size[2]])
        for fields in devices
        if (size := re.fullmatch(r"([0-9]{1,9}) ([MGT])i?B", fields.get("Size", "")))
        and fields.get("Type") != "Flash"
    ]
    if not dimms:
        raise Unreadable("dmidecode lists no DIMM")
    return dimms


def _records(text: str) -> list[tuple[str, dict[str, str]]]:
    # A last line without its end may hold half a serial number.
    whole_lines = text[: text.rfind("\n") + 1]
    records = [(kind, _fields(body)) for kind, body in _RECORD.findall(whole_lines)]
    if not records:
        raise Unreadable(f"dmidecode printed no record: {text.strip()[:200]!r}")
    return records


def _fields(body: str) -> dict[str, str]:
    pairs = ((key, value.strip()) for key, value in _FIELD.findall(body))
    return {key: value for key, value in pairs if value.lower() not in _PLACEHOLDERS}


def _slots(records: list[dict[str, str]]) -> dict[str, str]:
    slots = list(readable(records, lambda slot: (pci_address(slot["Bus Address"]), slot["Designation"])))
    # Firmware gives empty slots bus ff, or one address for all. No name is better than a wrong one.
    claims = Counter(pci for pci, _ in slots)
    return {pci: name for pci, name in slots if claims[pci] == 1 and ":ff:" not in pci}
