"""mlxlink, or its open twin mstlink: a port's link and module, and a card's PCIe errors. Both need root."""

import json
import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape

PROGRAMS = ("mlxlink", "mstlink")

PCIE_COUNTERS = ("CRC Error tlp", "CRC Error dllp", "RX Errors", "TX Errors")
"""Damaged packets, and returns to link training. A healthy card has a few TX errors from its start."""

NO_LIGHT_DBM = -40.0
"""Printed for a power of zero."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LINE = re.compile(r"^([^:\n]+):(.*)\n", re.MULTILINE)
_BER = re.compile(r"\d{1,3}(?:\.\d+)?E-\d+|0(?:E\+?0+)?", re.IGNORECASE)
_COUNTS = re.compile(r"[0-9]{1,20}(?:, ?[0-9]{1,20})*")
_COUNT = re.compile(r"[0-9]{1,20}")
_NUMBER = r"-?\d+(?:\.\d+)?"
_GAUGE = re.compile(rf"({_NUMBER}(?:, ?{_NUMBER})*)(?: +\[({_NUMBER})\.\.({_NUMBER})\])?")


@dataclass(frozen=True, slots=True)
class Gauge:
    """Something that a transceiver measures."""

    values: tuple[float, ...]
    """One for each lane, or one for the whole module."""
    allowed: tuple[float, float] | None
    """The module's own alarm thresholds. None where it has none, as on copper."""


@dataclass(frozen=True, slots=True)
class Fields:
    """What was printed, by mlxlink's own names.

    A field is read only when it is asked for, so one that is `Unreadable` costs no other. None, or no
    lanes, stands for what was not reported.
    """

    printed: dict[str, str]

    def text(self, name: str) -> str | None:
        return self.printed.get(name)

    def words(self, name: str) -> tuple[str, ...]:
        """One for each lane."""
        return tuple(word.strip() for word in self.printed[name].split(",")) if name in self.printed else ()

    def count(self, name: str) -> int | None:
        return int(match[0]) if (match := self._match(name, _COUNT)) else None

    def counts(self, name: str) -> tuple[int, ...]:
        return tuple(map(int, match[0].split(","))) if (match := self._match(name, _COUNTS)) else ()

    def ber(self, name: str) -> float | None:
        """A link without errors reports 15E-255."""
        return float(match[0]) if (match := self._match(name, _BER)) else None

    def gauge(self, name: str) -> Gauge | None:
        if not (match := self._match(name, _GAUGE)):
            return None
        low, high = float(match[2] or 0), float(match[3] or 0)
        return Gauge(tuple(map(float, match[1].split(","))), (low, high) if low < high else None)

    def _match(self, name: str, form: re.Pattern[str]) -> re.Match[str] | None:
        if (value := self.printed.get(name)) is None:
            return None
        if not (match := form.fullmatch(value)):
            raise Unreadable(f"mlxlink gives {name} as {value[:80]!r}")
        return match


class Link(Fields):
    __slots__ = ()

    @property
    def state(self) -> str | None:
        """`Active` when healthy."""
        return self.text("State")

    @property
    def raw_ber(self) -> float | None:
        """Before error correction, so never zero on a fast link."""
        return self.ber("Raw Physical BER")

    @property
    def effective_ber(self) -> float | None:
        """After error correction."""
        return self.ber("Effective Physical BER")

    @property
    def effective_errors(self) -> int | None:
        return self.count("Effective Physical Errors")

    @property
    def symbol_ber(self) -> float | None:
        """After InfiniBand's link has also resent what it could not correct."""
        return self.ber("Symbol BER")

    @property
    def symbol_errors(self) -> int | None:
        return self.count("Symbol Errors")

    @property
    def raw_errors_by_lane(self) -> tuple[int, ...]:
        return self.counts("Raw Physical Errors Per Lane")

    @property
    def rx_power_dbm(self) -> tuple[float, ...]:
        return power.values if (power := self.gauge("Rx Power Current [dBm]")) else ()

    @property
    def rx_power_range_dbm(self) -> tuple[float, float] | None:
        return power.allowed if (power := self.gauge("Rx Power Current [dBm]")) else None

    @property
    def cable_serial(self) -> str | None:
        return self.text("Vendor Serial Number")


def argv(pci: str, port: int = 1, program: str = "mlxlink") -> Argv:
    """`port` counts within the PCI function. Most dual-port cards give each port a function of its own."""
    return (program, "-d", pci, *(("-p", str(port)) if port != 1 else ()), "-m", "-c", "--json")


def pcie_argv(pci: str, program: str = "mlxlink") -> Argv:
    return (program, "-d", pci, "--port_type", "PCIE", "-c", "--json")


def parse(text: str) -> Link:
    """Reads the JSON and the text form."""
    return Link(_fields(text, "link", ("State", "Raw Physical BER")))


def parse_pcie(text: str) -> Fields:
    return Fields(_fields(text, "PCIe counters", PCIE_COUNTERS))


@known_shape("mlxlink")
def _fields(text: str, what: str, signs: tuple[str, ...]) -> dict[str, str]:
    plain = _COLOUR.sub("", text)
    # A warning may come before the document.
    start = re.search(r"^\s*\{", plain, re.MULTILINE)
    printed = _json_fields(plain[start.start() :]) if start else _text_fields(plain)
    fields = {key: value for key, value in printed.items() if not _is_blank(value)}
    if not fields.keys() & signs:
        raise Unreadable(f"mlxlink reports no {what}: {plain.strip()[:200]!r}")
    return fields


def _is_blank(value: str) -> bool:
    """Such as `N/A [N/A..N/A]`. One lane's `N/A` beside another's value is not."""
    return set(value.partition(" [")[0].split(",")) <= {"", "N/A"}


def _json_fields(text: str) -> dict[str, str]:
    document, _ = json.JSONDecoder().raw_decode(text.lstrip())
    sections = (document.get("result") or {}).get("output")
    if not isinstance(sections, dict):
        raise Unreadable(f"mlxlink failed: {document['status']['message']}")
    return {
        key: ",".join(map(str, value.get("values") or ())) if isinstance(value, dict) else str(value).strip()
        for section in sections.values()
        if isinstance(section, dict)
        for key, value in section.items()
    }


def _text_fields(text: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, value in _LINE.findall(text)}
