"""The kernel log: errors of GPUs, NVSwitches and the host, and how far back the log reaches."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal

from railcheck.tools import Argv, Unreadable, xids
from railcheck.tools.shape import known_shape
from railcheck.tools.sysfs import pci_address

# The default stamps, seconds since boot, depend on neither locale nor time zone.
ARGV: Argv = ("dmesg",)
PREVIOUS_BOOT_ARGV: Argv = ("journalctl", "-k", "-b", "-1", "--no-pager", "--utc", "-o", "short-iso")
UPTIME_PATH = "/proc/uptime"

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
_OFF_BUS = re.compile("fallen off the bus")
_RESET_REQUIRED = re.compile("NV_ERR_RESET_REQUIRED")
_PCI = re.compile(r"\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?", re.IGNORECASE)

HostPart = Literal["memory", "cpu", "hca", "nvme"]
_HOST_ERRORS: dict[HostPart, re.Pattern[str]] = {
    "memory": re.compile(
        r"EDAC .*: [1-9][0-9]* UE |Uncorrected hardware memory error|Memory failure: 0x|MCE: Killing"
    ),
    "cpu": re.compile(r"\[Hardware Error\]: (?:.*Machine [Cc]heck|event severity: (?:fatal|recoverable))"),
    "hca": re.compile(
        r"mlx5_core .*(?:health compromised|Health issue observed|print_health_info.* synd 0x)"
    ),
    "nvme": re.compile(
        r"nvme nvme[0-9]+: .*(?:(?:reset|disable) controller|controller is down|aborting reset|reset failure)"
    ),
}


@dataclass(frozen=True, slots=True)
class HostError:
    part: HostPart
    pci: str
    """Empty where the message names no device."""
    at: float
    line: str


@dataclass(frozen=True, slots=True)
class Xid:
    """An error of a GPU or an NVSwitch. A message that means the same as an Xid gets that Xid's code."""

    code: int
    pci: str
    """Empty where the message names no device."""
    at: float
    line: str
    judgement: xids.Judgement
    meaning: str

    @property
    def hardware(self) -> bool:
        return self.judgement == "hardware"

    @property
    def name(self) -> str:
        """`Xid 48`, or the meaning where the log gives no number."""
        kind = re.search(r"(S?Xid) \(", self.line)
        return f"{kind[1]} {self.code}" if kind else f"a message that {self.meaning}"

    @property
    def title(self) -> str:
        """`Xid 48 (uncorrectable memory error)`."""
        return self.name if self.meaning in self.name else f"{self.name} ({self.meaning})"


@dataclass(frozen=True, slots=True)
class KernelLog:
    starts_at: float
    wrapped: bool
    """Older lines were overwritten or cleared, so nothing is known from before `starts_at`."""
    xids: tuple[Xid, ...]
    sxids: tuple[Xid, ...]
    """NVSwitch errors, which have numbers of their own."""
    off_bus: tuple[Xid, ...]
    """Each "fallen off the bus", which can come with or without Xid 79."""
    reset_required: tuple[Xid, ...]
    """Each call that the driver refused until a GPU is reset, which can come without any Xid."""

    @property
    def events(self) -> list[Xid]:
        """All of them, oldest first, less the messages that only repeat an Xid."""
        announced = {xid.pci for xid in self.xids if xid.code == xids.OFF_BUS}
        falls = [fall for fall in self.off_bus if fall.pci not in announced]
        return sorted([*self.xids, *self.sxids, *falls, *self.reset_required], key=lambda xid: xid.at)


_MessageAt = Callable[[str, int], tuple[float, str]]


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
    for match in _XID.finditer(text):
        if not match[2]:
            raise Unreadable(
                f"the kernel log has a broken Xid line: {_line_at(text, match.start())[1][:200]!r}"
            )
    return _read(text, _stamped_message_at, _time(first), wrapped)


@known_shape("kernel log")
def parse_host_errors(text: str) -> list[HostError]:
    """Those of uncorrected memory first, since they are logged as machine checks too."""
    return [
        HostError(part, _address(line), at, line)
        for part, pattern in _HOST_ERRORS.items()
        for at, line in (_stamped_message_at(text, match.start()) for match in pattern.finditer(text))
    ]


def parse_pasted(text: str) -> list[Xid]:
    """The events in any text, whatever its time stamps. They come in order, with their offset as `at`."""
    return _read(text, _line_at, starts_at=0, wrapped=True).events


def _read(text: str, message_at: _MessageAt, starts_at: float, wrapped: bool) -> KernelLog:
    of_gpus, of_switches, off_bus, reset_required = [], [], [], []
    for match in filter(lambda match: match[2], _XID.finditer(text)):
        (at, line), code, pci = message_at(text, match.start()), int(match[2]), _address(match[1])
        if text.endswith("S", 0, match.start()):
            of_switches.append(Xid(code, pci, at, line, *xids.judge_switch(line)))
        else:
            of_gpus.append(Xid(code, pci, at, line, *xids.judge(code, line)))
    for match in _OFF_BUS.finditer(text):
        at, line = message_at(text, match.start())
        # At probe time the message takes three lines, and the address is in the first.
        pci = _address(line) or _address(text[max(0, match.start() - 300) : match.start()])
        off_bus.append(Xid(xids.OFF_BUS, pci, at, line, *xids.judge(xids.OFF_BUS, line)))
    for match in _RESET_REQUIRED.finditer(text):
        at, line = message_at(text, match.start())
        meaning = "the driver requires a GPU reset"
        reset_required.append(Xid(xids.RECOVERY_ACTION, _address(line), at, line, "hardware", meaning))
    return KernelLog(
        starts_at, wrapped, tuple(of_gpus), tuple(of_switches), tuple(off_bus), tuple(reset_required)
    )


def _address(text: str) -> str:
    addresses = _PCI.findall(text)
    return pci_address(addresses[-1]) if addresses else ""


def _line_at(text: str, position: int) -> tuple[float, str]:
    end = text.find("\n", position)
    return position, text[text.rfind("\n", 0, position) + 1 : end if end >= 0 else None].strip()


def _stamped_message_at(text: str, position: int) -> tuple[float, str]:
    """The time and text of the message around a position. Its later lines have no stamp of their own."""
    end = text.find("\n", position)
    start = position
    for _ in range(10):
        start = text.rfind("\n", 0, max(0, start - 1)) + 1
        if stamp := _STAMP.match(text, start):
            return _time(stamp), text[start : end if end >= 0 else None]
    raise Unreadable("the kernel log has an error without a time stamp")


def _time(stamp: re.Match[str]) -> float:
    if stamp["uptime"]:
        return float(stamp["uptime"])
    if stamp["iso"]:
        whole = datetime.strptime(stamp["iso"] + stamp["zone"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
        return whole + float((stamp["fraction"] or "0").replace(",", "."))
    # `dmesg -T` names no zone.
    return datetime.strptime(stamp["ctime"], "%b %d %H:%M:%S %Y").replace(tzinfo=timezone.utc).timestamp()
