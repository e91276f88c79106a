"""Words and numbers as every report prints them. Text from nodes and inventories passes through here."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone

from railcheck.diagnose.results import Part
from railcheck.inventory.ranges import fold
from railcheck.judge.subject import Subject

# Control characters but tab and newline, marks that reorder text, and what UTF-8 cannot encode.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FOLDABLE = re.compile(r"[A-Za-z_][\w.:-]*", re.ASCII)
_LONGEST_FILE_NAME = 80

PART_FIELDS = {
    "node": "Node",
    "rack": "Rack",
    "chassis_serial": "Chassis serial",
    "hca": "HCA",
    "gpu": "GPU",
    "model": "Model",
    "part_number": "Part number",
    "serial": "Serial",
    "firmware": "Firmware",
    "slot": "Slot",
    "pci": "PCI address",
    "guid": "GUID",
    "mac": "MAC",
    "netdev": "Interface",
    "switch": "Switch",
    "switch_port": "Switch port",
    "cable_serial": "Cable serial",
}
PART_TYPES = {
    "hca": "HCA",
    "gpu": "GPU",
    "cable": "Cable",
    "switch": "Switch",
    "rail": "Rail",
    "node": "Chassis",
    "nvlink_domain": "NVLink domain",
}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, longest: int = 400) -> str:
    return clip(" ".join(printable(text).split()), longest)


def clip(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def file_name(text: str) -> str:
    """A name that is safe in any folder. One that had to be altered gets a digest, to stay distinct."""
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")
    if safe and safe == text and len(safe) <= _LONGEST_FILE_NAME:
        return safe
    return f"{safe[:_LONGEST_FILE_NAME]}-{digest(text)[:6]}".lstrip("-")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def quantity(value: float | str | None, unit: str | None = None) -> str:
    if value is None:
        return ""
    shown = value if isinstance(value, str) else number(value)
    return f"{shown} {unit}" if unit else shown


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def utc(time: datetime) -> str:
    return f"{time.astimezone(timezone.utc) if time.tzinfo else time:%Y-%m-%d %H:%M:%S} UTC"


def listed(items: Sequence[str], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def ranges(names: Iterable[str]) -> str:
    """Names folded into ranges. One that range syntax would misread is listed as it is."""
    unique = set(names)
    if len(unique) == 1:
        return unique.pop()
    regular = {name for name in unique if _FOLDABLE.fullmatch(name)}
    return ",".join(filter(None, [fold(regular), *sorted(unique - regular)]))


def places(subjects: Iterable[Subject], longest: int = 160) -> str:
    """Such as `gpu[02-04] mlx5_4`. Nodes share an entry only where the same ports and GPUs are meant."""
    inside: dict[str, set[str]] = {}
    for subject in subjects:
        gpu = None if subject.gpu is None else f"GPU{subject.gpu}"
        inside.setdefault(subject.node, set()).update(filter(None, (subject.hca, gpu)))
    nodes: dict[frozenset[str], list[str]] = {}
    for node, parts in inside.items():
        nodes.setdefault(frozenset(parts), []).append(node)
    entries: list[str] = []
    for shared, names in nodes.items():
        if sum(map(len, entries)) > longest:
            break
        entries.append(f"{ranges(names)} {ranges(shared)}".strip())
    return clip("; ".join(entries), longest)


def part_name(part: Part) -> str:
    if part.nvlink_domain:
        return f"NVLink domain {part.nvlink_domain}"
    if part.node is None:
        port = part.switch_port and f"port {part.switch_port}"
        return " ".join(filter(None, (part.type, part.switch or part.hca, port)))
    name = str(Subject(part.node, part.hca, part.gpu))
    return f"{name} cable" if part.type == "cable" else name


def part_identity(part: Part) -> list[tuple[str, str]]:
    """What a technician needs to find the part, and to be sure that it is the right one."""
    fields = ("rack", "chassis_serial", "slot", "pci", "serial", "switch", "switch_port", "cable_serial")
    repeats = part.serial in (part.chassis_serial, part.cable_serial)
    shown = (field for field in fields if not (repeats and field == "serial"))
    return [(PART_FIELDS[field], value) for field in shown if (value := getattr(part, field))]


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
