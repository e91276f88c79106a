"""Values as people type them. Each function converts text and leaves anything else to the schema."""

import re
import shlex
from collections.abc import Callable
from datetime import date
from ipaddress import ip_interface

from railcheck.inventory.problems import quoted

_LINK_LAYERS = {
    **dict.fromkeys(("eth", "en", "roce", "rocev2", "roce v2"), "ethernet"),
    "ib": "infiniband",
}


def _of_text(convert: Callable[[str], object]) -> Callable[[object], object]:
    def converter(value: object, /) -> object:
        return convert(value.strip()) if isinstance(value, str) else value

    return converter


@_of_text
def lower_case(text: str) -> str:
    return text.lower()


@_of_text
def upper_case(text: str) -> str:
    return text.upper()


@_of_text
def link_layer(text: str) -> str:
    return _LINK_LAYERS.get(text.lower(), text.lower())


@_of_text
def format_version(text: str) -> object:
    return 1 if text in ("1", "1.0") else text


@_of_text
def percent(text: str) -> str:
    return text.removesuffix("%").rstrip()


@_of_text
def gigabits(text: str) -> str:
    match = re.fullmatch(r"(-?[\d.]+) *([Gg](b|bE|be|E|bps|b/s|b/sec|bit|bit/s)?)?", text)
    if not match:
        raise ValueError(f"{quoted(text)} is not a rate in gigabits per second. Write it like 400 or 400G.")
    return match[1]


@_of_text
def byte_size(text: str) -> int:
    """K, M and G are powers of 1,024, as in perftest and nccl-tests."""
    match = re.fullmatch(r"(\d{1,18}) *(?:([KMG])I?)?B?", text.upper())
    if not match:
        raise ValueError(f"{quoted(text)} is not a size in bytes. Write it like 65536, 1M or 8G.")
    return int(match[1]) << {None: 0, "K": 10, "M": 20, "G": 30}[match[2]]


@_of_text
def hex_or_decimal(text: str) -> object:
    return int(text, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text) else text


@_of_text
def partition_key(text: str) -> object:
    # The tools print keys in hex, so 8001 may well mean 0x8001.
    if re.fullmatch(r"[0-9a-fA-F]{4}", text):
        raise ValueError(f"{quoted(text)} could be hexadecimal or decimal. Write it in hex, like 0x{text}.")
    return hex_or_decimal(text)


@_of_text
def lanes(text: str) -> object:
    match = re.fullmatch(r"[xX]?(\d{1,2})", text)
    return int(match[1]) if match else text


def subnet(value: object) -> object:
    if isinstance(value, list | dict):
        raise ValueError("a rail has one subnet. Write it like 192.168.50.0/24.")
    text = str(value).strip()
    try:
        interface = ip_interface(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a subnet. Write it like 192.168.50.0/24.") from None
    if "/" not in text:
        raise ValueError(f"{quoted(text)} has no prefix length. Write it like 192.168.50.0/24.")
    if interface.ip != interface.network.network_address:
        raise ValueError(
            f"{quoted(text)} has host bits set. Write {interface.network}, or fix the prefix length."
        )
    return interface.network


@_of_text
def iso_date(text: str) -> date:
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    if not match:
        raise ValueError(f"{quoted(text)} is not a date with the year first. Write it like 2027-01-31.")
    try:
        return date(*map(int, match.groups()))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not in the calendar. Write year-month-day.") from None


@_of_text
def arguments(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError(f"{quoted(text)} has an unclosed quote. Close it, or write a list.") from None


@_of_text
def separated(text: str) -> list[str]:
    return text.replace(",", " ").split()


@_of_text
def one_or_more(text: str) -> list[str]:
    return [text]


@_of_text
def node_entry(text: str) -> dict[str, str]:
    return {"name": text}


def node_list(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    return value


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{quoted(name)} is not an encoding. Write windows-1252 or utf-16, say.") from None
    return name


def cpu_list(given: object) -> str:
    """As the kernel writes it."""
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    text = "".join(text.split())
    spans = [re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", part) for part in text.split(",")]
    if not all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans):
        raise ValueError(f"{quoted(text)} is not a list of CPUs. Write it like 0-27,56-83.")
    return text
