"""The kernel log: GPU and NVSwitch errors, and how far back the log reaches."""

import re
from dataclasses import dataclass
from datetime import datetime, timezone

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape
from railcheck.tools.sysfs import pci_address

# The default stamps, seconds since boot, depend on neither locale nor time zone.
ARGV: Argv = ("dmesg",)
PREVIOUS_BOOT_ARGV: Argv = ("journalctl", "-k", "-b", "-1", "--no-pager", "--utc", "-o", "short-iso")
UPTIME_PATH = "/proc/uptime"

HARDWARE_XIDS = frozenset({48, 54, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 156, 158, 171, 172})
"""Those for which NVIDIA's catalogue asks for a reset or service, not just a restart of the application."""

_NVLINK5_XIDS = range(144, 151)
# A log that lost only these first seconds still holds all that the GPU driver said.
_EARLY_BOOT_S = 5

_STAMP = re.compile(
    r"^(?:\w+ *:\w+ *: |<\d+>)?"
    r"(?:\[ *(?P<uptime>\d+\.\d+)\]"
    r"|(?P<iso>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?P<fraction>[,.]\d+)?(?P<zone>[+-]\d\d:?\d\d)"
    r"|\[\w{3} (?P<ctime>\w{3} [ \d]\d \d\d:\d\d:\d\d \d{4})\])",
    re.MULTILINE,
)
_XID = re.compile(r"Xid \((?:PCI:)?(?:([0-9A-Fa-f:.]+)[^)\n]*\): (\d+),)?")
_PCI = re.compile(r"\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Xid:
    code: int
    pci: str
    at: float
    line: str
    hardware: bool
    """Points at the hardware, not at an application. For an SXid: the line calls it fatal."""


@dataclass(frozen=True, slots=True)
class OffBus:
    pci: str | None
    at: float
    line: str


@dataclass(frozen=True, slots=True)
class KernelLog:
    starts_at: float
    wrapped: bool
    """Older lines were overwritten or cleared, so nothing is known from before `starts_at`."""
    xids: tuple[Xid, ...]
    sxids: tuple[Xid, ...]
    """NVSwitch errors, which have numbers of their own."""
    off_bus: tuple[OffBus, ...]
    """Each "fallen off the bus", which can come with or without Xid 79."""


def parse_uptime_s(text: str) -> float:
    match = re.match(r"(\d+\.\d+) \d", text)
    if not match:
        raise Unreadable(f"{text[:80]!r} is not an uptime")
    return float(match[1])


@known_shape("kernel log")
def parse(text: str) -> KernelLog:
    """Times are seconds since the boot or, in a log with dates, since the epoch."""
    first = _STAMP.search(text)
    if not first:
        raise Unreadable(f"the kernel log has no time-stamped line: {text.strip()[:200]!r}")
    if first["uptime"]:
        wrapped = float(first["uptime"]) > _EARLY_BOOT_S
    else:
        wrapped = "Linux version " not in text[:4096]

    xids: list[Xid] = []
    sxids: list[Xid] = []
    for match in _XID.finditer(text):
        stamp, line = _message_at(text, match.start())
        if not match[2]:
            raise Unreadable(f"the kernel log has a broken Xid line: {line[:200]!r}")
        code, on_switch = int(match[2]), text[match.start() - 1] == "S"
        hardware = "Fatal" in line if on_switch or code in _NVLINK5_XIDS else code in HARDWARE_XIDS
        xid = Xid(code, pci_address(match[1]), _time(stamp), line, hardware)
        (sxids if on_switch else xids).append(xid)

    off_bus = tuple(_off_bus(text, at.start()) for at in re.finditer("fallen off the bus", text))
    return KernelLog(_time(first), wrapped, tuple(xids), tuple(sxids), off_bus)


def _off_bus(text: str, position: int) -> OffBus:
    stamp, line = _message_at(text, position)
    # At probe time the message takes three lines, and the address is in the first.
    addresses = _PCI.findall(line) or _PCI.findall(text, max(0, position - 300), position)
    return OffBus(pci_address(addresses[-1]) if addresses else None, _time(stamp), line)


def _message_at(text: str, position: int) -> tuple[re.Match[str], str]:
    """The stamp and text of the message around a position. Its later lines have no stamp of their own."""
    end = text.find("\n", position)
    start = position
    for _ in range(10):
        start = text.rfind("\n", 0, max(0, start - 1)) + 1
        if stamp := _STAMP.match(text, start):
            return stamp, text[start : end if end >= 0 else None]
    raise Unreadable("the kernel log has a GPU error without a time stamp")


def _time(stamp: re.Match[str]) -> float:
    if stamp["uptime"]:
        return float(stamp["uptime"])
    if stamp["iso"]:
        whole = datetime.strptime(stamp["iso"] + stamp["zone"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
        return whole + float((stamp["fraction"] or "0").replace(",", "."))
    # `dmesg -T` names no zone.
    return datetime.strptime(stamp["ctime"], "%b %d %H:%M:%S %Y").replace(tzinfo=timezone.utc).timestamp()
