"""Reads the far end and the addresses from one row of the cabling plan."""

import re
from ipaddress import IPv4Interface, IPv6Interface, ip_address, ip_interface

from railcheck.inventory.cabling_table import Row
from railcheck.inventory.model import Cable, PortSpec, SwitchPort
from railcheck.inventory.problems import quoted

# What a spreadsheet makes of a port such as 1/1.
_DATE = re.compile(
    r"\d\d?[-. ]+[a-z]{3}\.?|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[- ]\d\d?"
    r"|\d\d?[-/.]\d\d?[-/.]20\d\d|20\d\d-\d\d-\d\d.*",
    re.IGNORECASE,
)
_CAGE = re.compile(r"(?:ib)? ?(?:1/)?(\d{1,2})/0?([12])|sw(\d{1,2})p([12])", re.IGNORECASE)
_IN_SLOT = re.compile(r"(?:ib)? ?1/(\d{1,3})", re.IGNORECASE)
_SLASHED = re.compile(r"(?:ib)? ?\d+(?:/\d+)+", re.IGNORECASE)


def read_cable(row: Row, port: PortSpec) -> Cable:
    far_end = switch_port(row, on_infiniband=port.link_layer == "infiniband")
    address = _address(row, port) if row.address else None
    return Cable(*far_end, address, _gateway(row, address) if row.gateway else None)


def switch_port(row: Row, *, on_infiniband: bool) -> SwitchPort:
    for column, text in (("switch", row.switch), ("port", row.port)):
        if not text:
            row.complain(column, "the cell is empty. Fill it in on every row.")
        elif not text.replace("\xa0", " ").isprintable():
            row.complain(column, f"{quoted(text)} has a line break or a hidden character. Retype it.")
    if _DATE.fullmatch(row.port):
        row.complain(
            "port", f"{quoted(row.port)} looks like a date. Format the column as text and retype it."
        )
    elif on_infiniband and (number := _port_number(row)):
        return SwitchPort(row.switch, number)
    # A spreadsheet may export the number 17 as 17.0.
    return SwitchPort(row.switch, re.sub(r"^(\d+)\.0$", r"\1", row.port))


def _port_number(row: Row) -> str | None:
    """As InfiniBand's tools count. A cage of Quantum-2 holds two ports, and 1/2 is port 2 either way."""
    if cage := _CAGE.fullmatch(row.port):
        number, side = map(int, filter(None, cage.groups()))
        return str(2 * (number - 1) + side)
    if in_slot := _IN_SLOT.fullmatch(row.port):
        return in_slot[1]
    if _SLASHED.fullmatch(row.port):
        advice = "Write the number that ibnetdiscover gives it."
        row.complain("port", f"{quoted(row.port)} has no number without the switch's own settings. {advice}")
    return None


def _address(row: Row, port: PortSpec) -> IPv4Interface | IPv6Interface | None:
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
    row.complain("address", f"{quoted(row.address)} {complaint}")
    return None


def _gateway(row: Row, address: IPv4Interface | IPv6Interface | None) -> str | None:
    try:
        gateway = ip_address(row.gateway.partition("/")[0])
    except ValueError:
        complaint = "is not an IP address. Write it like 10.1.0.0."
    else:
        if address is None or gateway.is_link_local or (gateway in address.network and gateway != address.ip):
            return str(gateway)
        complaint = f"is not a neighbour of {address}. Give the switch's address on this link."
    row.complain("gateway", f"{quoted(row.gateway)} {complaint}")
    return None
