"""Reads the far end and the addresses from one row of the cabling plan."""

import re
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

from railcheck.inventory.cabling_table import Row
from railcheck.inventory.model import Cable, PortSpec
from railcheck.inventory.problems import Problems, quoted

# What a spreadsheet makes of a port such as 1/1.
_DATE = re.compile(
    r"\d\d?[-. ]+[a-z]{3}\.?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.]20\d\d|20\d\d-\d\d-\d\d.*",
    re.IGNORECASE,
)


def read_cable(row: Row, port: PortSpec, problems: Problems) -> Cable:
    for column, text in (("switch", row.switch), ("port", row.port)):
        if not text:
            problems.add((column,), "the cell is empty. Fill it in on every row.", row.line)
        elif not text.replace("\xa0", " ").isprintable():
            problems.add(
                (column,), f"{quoted(text)} has a line break or a hidden character. Retype it.", row.line
            )
    if _DATE.fullmatch(row.port):
        problems.add(
            ("port",),
            f"{quoted(row.port)} looks like a date. Format the column as text and retype it.",
            row.line,
        )
    address = _address(row, port, problems) if row.address else None
    gateway = _gateway(row, address, problems) if row.gateway else None
    # A spreadsheet may export the number 17 as 17.0.
    return Cable(row.switch, re.sub(r"^(\d+)\.0$", r"\1", row.port), address, gateway)


def _address(row: Row, port: PortSpec, problems: Problems) -> IPv4Interface | IPv6Interface | None:
    text = row.address
    if "/" not in text and port.subnet:
        text += f"/{port.subnet.prefixlen}"
    try:
        address = ip_interface(text)
    except ValueError:
        complaint = "is not an IP address. Write it like 10.1.0.1/31."
    else:
        if "/" not in text:
            complaint = "has no prefix length. Write it like 10.1.0.1/31."
        elif port.subnet and address.ip not in port.subnet:
            complaint = f"is outside the rail's subnet, {port.subnet}. Correct one of the two."
        else:
            return address
    problems.add(("address",), f"{quoted(row.address)} {complaint}", row.line)
    return None


def _gateway(row: Row, address: IPv4Interface | IPv6Interface | None, problems: Problems) -> str | None:
    try:
        gateway = ip_address(row.gateway.partition("/")[0])
    except ValueError:
        complaint = "is not an IP address. Write it like 10.1.0.0."
    else:
        if address is None or gateway.is_link_local or (gateway in address.network and gateway != address.ip):
            return str(gateway)
        complaint = f"is not a neighbour of {address}. Give the switch's address on this link."
    problems.add(("gateway",), f"{quoted(row.gateway)} {complaint}", row.line)
    return None
