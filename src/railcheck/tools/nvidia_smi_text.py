"""How nvidia-smi prints sections, values, and errors in place of values."""

import re
from functools import cache

from railcheck.tools.sysfs import pci_address

NEEDS_RESET = "GPU requires reset"
LOST = "GPU is lost"
CORRUPT_INFOROM = "Corrupted infoROM"
ERROR = re.compile(
    rf"{NEEDS_RESET}|{LOST}|{CORRUPT_INFOROM}|Unknown Error|ERR!|Timeout|System is not in ready state"
)
"""What a GPU that does not answer gets in place of a value."""
DENIED = "Insufficient Permissions"

NO_HANDLE = "the device handle"
"""In the line that stands for a GPU which the driver has lost."""
_NO_HANDLE_AT = re.compile(rf"{NO_HANDLE} for GPU ?(?:\d+: )?([0-9A-Fa-f]{{4,8}}:\w\w:\w\w\.\d)")
_ABSENT = frozenset({"N/A", "Not Supported", "Requested functionality has been deprecated"})


def section(block: str, title: str) -> str:
    """Its lines. The title is a pattern; without one, the whole block."""
    if not title:
        return block
    match = _section_pattern(title).search(block)
    return match[1] if match else ""


def field(text: str, key: str) -> str | None:
    """The first value of that key, which may be an error."""
    match = _field_pattern(key).search(text)
    return present(match[1]) if match else None


def answer(text: str, key: str) -> str | None:
    """As `field`, but None for an error too."""
    value = field(text, key)
    return None if value is None or is_refusal(value) else value


def present(value: str) -> str | None:
    """None where the GPU or driver has no such value. A deprecation note is dropped."""
    value = value.strip().partition(" [")[0].strip("[]")
    return None if value in _ABSENT else value


def is_refusal(value: str) -> bool:
    return value == DENIED or bool(ERROR.match(value))


def number(value: str | None) -> int | None:
    match = re.fullmatch(r"([0-9]{1,20})(?: MiB)?", value or "")
    return int(match[1]) if match else None


def amount(value: str | None, unit: str) -> float | None:
    match = re.fullmatch(rf"([0-9]{{1,6}}(?:\.[0-9]+)?) {unit}", value or "")
    return float(match[1]) if match else None


def lost_addresses(text: str) -> set[str]:
    return set(map(pci_address, _NO_HANDLE_AT.findall(text)))


@cache
def _section_pattern(title: str) -> re.Pattern[str]:
    return re.compile(rf"\n    {title} *((?:\n     .*)+)")


@cache
def _field_pattern(key: str) -> re.Pattern[str]:
    # The look-behind keeps out longer keys that end alike. It comes second, as a literal start is faster.
    return re.compile(rf"{key}(?<!\w {key}) *: (.*)")
