"""Switch and port names, which a plan and a switch often spell differently."""

import re
import unicodedata

_ADDRESS = re.compile(r"\d+(\.\d+){3}|[0-9a-f]{4}(\.[0-9a-f]{4}){2}|.*:.*")
_PORT = re.compile(r"([a-z-]*)(\d.*)")
_PORT_TYPES = (
    "ethernet",
    "gigabitethernet",
    "tengigabitethernet",
    "twentyfivegigabitethernet",
    "fortygigabitethernet",
    "hundredgigabitethernet",
    "twohundredgigabitethernet",
    "fourhundredgigabitethernet",
    "eighthundredgigabitethernet",
)


def switch_key(name: str) -> str:
    """The name in lower case, without its domain. An IP or MAC address is kept whole."""
    name = " ".join(unicodedata.normalize("NFC", name).casefold().split())
    return name if _ADDRESS.fullmatch(name) else name.partition(".")[0]


def port_key(name: str) -> str:
    """The name in lower case, without spaces or leading zeros, and with its type spelt out."""
    name = "".join(name.casefold().split())
    match = _PORT.fullmatch(name)
    if not match:
        return name
    kind, position = match.groups()
    if kind == "port":
        kind = ""
    elif kind:
        short = re.sub(r"gige$", "gig", kind)
        kind = next((full for full in _PORT_TYPES if full.startswith(short)), kind)
    return kind + re.sub(r"(?<!\d)0+(?=\d)", "", position)


def same_switch(a: str, b: str) -> bool:
    return switch_key(a) == switch_key(b)


def same_port(a: str, b: str) -> bool:
    return port_key(a) == port_key(b)
