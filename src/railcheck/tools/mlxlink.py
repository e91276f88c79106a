"""mlxlink, or its open twin mstlink: a port's bit error rates and its cable. Both need root."""

import json
import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable
from railcheck.tools.shape import known_shape

PROGRAMS = ("mlxlink", "mstlink")

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LINE = re.compile(r"^([^:\n]+):(.*)\n", re.MULTILINE)
_BER = re.compile(r"\d+(?:\.\d+)?E-?\d+|0", re.IGNORECASE)
_DBM = r"-?\d+(?:\.\d+)?"
_POWER = re.compile(rf"({_DBM}(?:, ?{_DBM})*)(?: +\[({_DBM})\.\.({_DBM})\])?")


@dataclass(frozen=True, slots=True)
class Link:
    """None, or no lanes, stands for what was not reported: copper has no optical power, for one."""

    state: str | None
    """`Active` when healthy."""
    raw_ber: float | None
    """Before error correction, so never zero on a fast link."""
    effective_ber: float | None
    """After error correction. A link without errors reports 15E-255."""
    effective_errors: int | None
    raw_errors_by_lane: tuple[int, ...]
    rx_power_dbm: tuple[float, ...]
    rx_power_range_dbm: tuple[float, float] | None
    """The module's own low and high thresholds."""
    cable_serial: str | None


def argv(pci: str, port: int = 1, program: str = "mlxlink") -> Argv:
    """`port` counts within the PCI function. Most dual-port cards give each port a function of its own."""
    return (program, "-d", pci, *(("-p", str(port)) if port != 1 else ()), "-m", "-c", "--json")


@known_shape("mlxlink")
def parse(text: str) -> Link:
    """Reads the JSON and the text form."""
    printed = _json_fields(text) if text.lstrip().startswith("{") else _text_fields(text)
    fields = {key: value for key, value in printed.items() if value and not value.startswith("N/A")}
    if "State" not in fields and "Raw Physical BER" not in fields:
        raise Unreadable(f"mlxlink reports no link: {text.strip()[:200]!r}")
    errors, lanes = fields.get("Effective Physical Errors"), fields.get("Raw Physical Errors Per Lane")
    power, power_range = _power(fields.get("Rx Power Current [dBm]"))
    return Link(
        state=fields.get("State"),
        raw_ber=_ber(fields.get("Raw Physical BER")),
        effective_ber=_ber(fields.get("Effective Physical BER")),
        effective_errors=int(errors) if errors else None,
        raw_errors_by_lane=tuple(map(int, lanes.split(","))) if lanes else (),
        rx_power_dbm=power,
        rx_power_range_dbm=power_range,
        cable_serial=fields.get("Vendor Serial Number"),
    )


def _json_fields(text: str) -> dict[str, str]:
    document, _ = json.JSONDecoder().raw_decode(text.lstrip())
    sections = (document.get("result") or {}).get("output")
    if not isinstance(sections, dict):
        raise Unreadable(f"mlxlink failed: {document['status']['message']}")
    return {
        key: ",".join(value.get("values", ())) if isinstance(value, dict) else str(value).strip()
        for section in sections.values()
        for key, value in section.items()
    }


def _text_fields(text: str) -> dict[str, str]:
    return {key.strip(): value.strip() for key, value in _LINE.findall(_COLOUR.sub("", text))}


def _ber(value: str | None) -> float | None:
    if value is None:
        return None
    if not _BER.fullmatch(value):
        raise Unreadable(f"mlxlink gives a bit error rate as {value!r}")
    return float(value)


def _power(value: str | None) -> tuple[tuple[float, ...], tuple[float, float] | None]:
    if value is None:
        return (), None
    match = _POWER.fullmatch(value)
    if not match:
        raise Unreadable(f"mlxlink gives the received power as {value!r}")
    lanes = tuple(map(float, match[1].split(",")))
    return lanes, (float(match[2]), float(match[3])) if match[2] else None
