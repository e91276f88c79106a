"""A kernel log in plain words: GPU errors as a run judges them, PCIe links and HCAs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from railcheck.diagnose.explain.reading import MOST_LISTED, Clue, Reading, counted
from railcheck.tools import kernel_log, xids

TOOL = "kernel-log"

# UCX stamps its lines in brackets too, but with the ten digits of the epoch.
_SYSTEM_LINE = re.compile(
    r"(?:kern|daemon|user|syslog) {0,4}:\w{3,6} {0,4}: "
    r"|(?:<\d{1,3}>)?\[ {0,8}\d{1,8}\.\d{6}\]"
    r"|\[\w{2,4}\.? \w{3,5}\.? [ \d]\d [\d:]{8} \d{4}\] "
    r"|\d{4}-\d\d-\d\dT[\d:]{8},\d{6}"
    r"|(?:\w{3} [ \d]\d [\d:]{8}|\d{4}-\d\d-\d\dT\S{8,30}) \S{1,64} [\w.-]{1,40}(?:\[\d{1,10}\])?: "
    r"|.{0,80}?(?:\bkernel: |NVRM: |mlx5_core [\da-f]{4}:|pci(?:eport)? [\da-f]{4}:[\da-f]{2}:)"
)
_VIRTUAL_MACHINE = re.compile(
    r"Hypervisor detected|paravirtualized kernel on (?!bare)|Detected virtualization"
)
_VENDOR = re.compile(r"pci (\S{12,16}): \[([\da-f]{4}):([\da-f]{4})\]")
_LIMITED = re.compile(
    r"(?P<driver>\w{1,30}) (?P<pci>\S{12,16}): [\d.]{1,10} Gb/s available PCIe bandwidth, limited by "
    r"(?P<speed>[\d.]{1,5}|Unknown) .{0,20}?x(?P<width>\d{1,3}) link"
    r"(?:.{0,120}? x(?P<full_width>\d{1,2}) link)?"
)
_MELLANOX, _NVIDIA, _VIRTUAL_FUNCTION = "15b3", "10de", "101e"
_PORT_EVENT = re.compile(r"mlx5_core (\S{12,16}) \S{1,20}: Link (up|down)")
_MESSAGES = (
    (
        re.compile(r"PCIe Bus Error: severity=Uncorrect"),
        Clue("A PCIe link had an error that it could not correct.", ("pcie-errors",)),
    ),
    (
        re.compile(r"DMAR: \[DMA (?:Read|Write)|IO_PAGE_FAULT"),
        Clue("The IOMMU blocked a device's DMA.", ("iommu-translating", "acs-enabled")),
    ),
    (
        re.compile(r"RmInitAdapter failed"),
        Clue("The driver could not start a GPU.", ("gpu-missing",)),
    ),
    (
        re.compile(r"device's health compromised|Health issue observed|Cable error|High Temperature"),
        Clue("An HCA reports trouble with itself or its module. `mlxlink -m -c` shows more."),
    ),
)


@dataclass(frozen=True, slots=True)
class Events:
    reading: Reading
    fatal: tuple[Clue, ...]
    harmless: tuple[Clue, ...]


def is_system_line(line: str) -> bool:
    """It comes from dmesg, journalctl or syslog, where a failure is seldom a job's."""
    return bool(_SYSTEM_LINE.match(line))


def read(text: str) -> Events | None:
    events = kernel_log.parse_pasted(text)
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if is_system_line(line)}
    if not events and not lines:
        return None
    firsts = {(event.pci, event.code, event.judgement): event for event in reversed(events)}
    distinct = sorted(firsts.values(), key=lambda event: event.at)
    fatal = _gpu_clues([event for event in distinct if event.hardware], text)
    unknown = _gpu_clues([event for event in distinct if event.judgement == "unknown"], text)
    others = _gpu_clues([event for event in distinct if event.judgement == "harmless"], text)
    links = list(_pcie_clues(lines, text))
    hardware = sum(event.hardware for event in events)
    summary = f"It holds {counted(len(events), 'GPU error')}" + (
        f", {hardware} of them in hardware." if events else "."
    )
    clues = (*unknown, *(clue for clue in links if clue.causes), *_flaps(lines), *_messages(lines))
    reading = Reading(TOOL, "it is no benchmark", (summary,), clues=clues[:MOST_LISTED])
    return Events(reading, fatal, (*others, *[clue for clue in links if not clue.causes][:1]))


def _gpu_clues(events: list[kernel_log.Xid], text: str) -> tuple[Clue, ...]:
    return tuple(_gpu_clue(event, text) for event in events[:MOST_LISTED])


def _gpu_clue(event: kernel_log.Xid, text: str) -> Clue:
    meaning = f"{event.pci or 'A GPU'} logged {event.title}."
    number = text.count("\n", 0, int(event.at)) + 1
    return Clue(meaning, _gpu_causes(event), event.line.strip()[:300], number)


def _gpu_causes(event: kernel_log.Xid) -> tuple[str, ...]:
    if not event.hardware:
        return ("xid-unknown",) if event.judgement == "unknown" else ()
    if "SXid" in event.line or event.code in xids.NVLINK:
        return ("gpu-xid", "nvlink-down")
    if event.code == xids.OFF_BUS:
        return ("gpu-off-bus",)
    return ("gpu-xid", "hbm-row-remap") if event.code in xids.MEMORY else ("gpu-xid",)


def _pcie_clues(lines: dict[int, str], text: str) -> Iterator[Clue]:
    """The kernel says this of every device below its best link, and of an emulated port too."""
    devices = {pci: (vendor, device) for pci, vendor, device in _VENDOR.findall(text)}
    in_guest = bool(_VIRTUAL_MACHINE.search(text))
    for number, line in lines.items():
        if "available PCIe" not in line or not (link := _LIMITED.search(line)):
            continue
        vendor, device = devices.get(link["pci"], (None, None))
        is_hca = vendor == _MELLANOX or link["driver"].startswith("mlx")
        narrow = int(link["width"]) < int(link["full_width"] or 0)
        if in_guest or (is_hca and device == _VIRTUAL_FUNCTION) or link["speed"] == "Unknown":
            meaning = "Behind a virtual port this says nothing of the real link. Check it on the hypervisor."
            yield Clue(meaning, (), line, number)
        elif is_hca or (vendor is None and link["driver"] == "pci" and narrow):
            meaning = f"The PCIe link of {link['pci']} is below the card's best, unless its slot has no more."
            yield Clue(meaning, ("pcie-downtrain",), line, number)
        elif vendor == _NVIDIA and narrow:  # An idle GPU lowers its speed, but never its width.
            yield Clue(f"The PCIe link of {link['pci']} is narrow.", ("gpu-pcie-downtrain",), line, number)


def _flaps(lines: dict[int, str]) -> Iterator[Clue]:
    """Every port logs `Link down` at boot, so only a link that had been up counts."""
    was_up: set[str] = set()
    drops: dict[str, Clue] = {}
    for number, line in lines.items():
        if event := _PORT_EVENT.search(line):
            pci, state = event.groups()
            if state == "up":
                was_up.add(pci)
            elif pci in was_up:
                meaning = f"The link of {pci} went down. A change of its settings does that too."
                drops.setdefault(pci, Clue(meaning, ("link-flap",), line, number))
    yield from drops.values()


def _messages(lines: dict[int, str]) -> Iterator[Clue]:
    for pattern, clue in _MESSAGES:
        if number := next((number for number, line in lines.items() if pattern.search(line)), None):
            yield Clue(clue.meaning, clue.causes, lines[number], number)
