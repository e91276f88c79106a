"""mlxconfig, or its open twin mstconfig: each port's link type, now and after a reboot. Both need root."""

import re
from dataclasses import dataclass

from railcheck.tools import Argv, Unreadable

PROGRAMS = ("mlxconfig", "mstconfig")

_CODES = {"infiniband": 1, "ethernet": 2, "vpi": 3}
_NAMES = {str(code): name for name, code in _CODES.items()}
_HEADER = re.compile(r"Configurations:\s+(Default\s+Current\s+)?Next Boot\s*\n")
_ROW = re.compile(r"LINK_TYPE_P(\d)\b(.*)")
_DESCRIPTION = re.compile(r"Description:(.*)")
_SPEAKS_INFINIBAND = re.compile(r"\b(?:IB|VPI|InfiniBand|[EHNX]DR\d*)\b")


@dataclass(frozen=True, slots=True)
class LinkType:
    """`ethernet`, `infiniband`, or `vpi` on old cards that sense the link."""

    current: str | None
    """None in a query made without `-e`."""
    next_boot: str


def argv(pci: str, program: str = "mlxconfig") -> Argv:
    # Without -e only the next boot's value is shown, and a pending change looks applied.
    return (program, "-d", pci, "-e", "query")


def set_argv(pci: str, port: int, link_layer: str, program: str = "mlxconfig") -> Argv:
    """Takes effect at the next boot."""
    return (program, "-d", pci, "-y", "set", f"LINK_TYPE_P{port}={_CODES[link_layer]}")


def parse(text: str) -> dict[int, LinkType]:
    """By the card's port number. Empty for a card whose link type is fixed, such as an Ethernet-only one.

    It fails after the table if any one setting could not be read, which leaves the other rows good.
    """
    header = _HEADER.search(text)
    if not header:
        raise Unreadable(f"mlxconfig printed no configuration: {text.strip()[-200:]!r}")
    rows = _ROW.findall(text)
    ports = {}
    for port, cells in rows:
        values = [_NAMES[code] for code in re.findall(r"\(([123])\)", cells)]
        if len(values) == (3 if header[1] else 1):
            ports[int(port)] = LinkType(values[1] if header[1] else None, values[-1])
    if rows and not ports:
        raise Unreadable(f"mlxconfig gives LINK_TYPE_P{rows[0][0]} as {rows[0][1].strip()!r}")
    if not ports and not _is_fixed(text):
        raise Unreadable("mlxconfig shows no link type for a card that may have one")
    return ports


def _is_fixed(text: str) -> bool:
    """Tell a card without the setting from a listing that stops before it."""
    # This footnote ends the listing, but only where some value is not the default.
    if "The '*' shows" in text and "-E-" not in text:
        return True
    description = _DESCRIPTION.search(text)
    return description is not None and not _SPEAKS_INFINIBAND.search(description[1])
