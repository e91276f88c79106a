"""Which column of a cabling plan holds what."""

import re

from railcheck.inventory.problems import Problems, quoted

ENDS = ("node", "hca", "switch", "port")

_HEADINGS = {
    "node": ("node", "nodename", "host", "hostname", "server"),
    "hca": ("hca", "hcaname", "nic"),
    "switch": ("switch", "switchname", "leaf"),
    "port": ("port", "switchport", "leafport"),
    "address": ("address",),
    "gateway": ("gateway",),
}
_SIDE = (
    "source|src|from|local|near|destination|dest|dst|to|remote|far|peer|connected"
    "|[abz](?:side|end)|(?:side|end)[abz]"
)
_KIND = "device|node|host|server|switch|leaf|spine|core|peer|neighbou?r|connectedto"
_A_DEVICE = re.compile(rf"(?:(?:{_SIDE}|[abz])?(?:{_KIND})|{_SIDE})(?:name)?[abz12]?")
_A_PORT = re.compile(
    rf"(?:{_SIDE}|[abz])?(?:{_KIND})?(?:port|interface|hca|nic)(?:port|name|number|no)?[abz12]?"
)


def missing_columns(cells: list[str]) -> list[str]:
    """Empty for a header."""
    if all(len(found) >= 2 for found in _devices_and_ports(cells)):
        return []
    return [column for column in ENDS if not _headed(cells, column)]


def columns_of(header: list[str], line: int, problems: Problems) -> dict[str, int]:
    """Under other headings than railcheck's own, only a row's content tells which end is the node."""
    found = {column: _headed(header, column) for column in _HEADINGS}
    if not all(found[column] for column in ENDS):
        devices, ports = _devices_and_ports(header)
        if len(devices) + len(ports) > len(ENDS):
            rivals = ", ".join(quoted(header[index]) for index in sorted(devices + ports))
            advice = "Head the right four node, hca, switch and port."
            problems.stop((), f"{rivals} could each be an end of the cable. {advice}", line)
        found |= {"node": devices[:1], "hca": ports[:1], "switch": devices[1:], "port": ports[1:]}
    for column, indexes in found.items():
        if len(indexes) > 1:
            rivals = " and ".join(quoted(header[index]) for index in indexes)
            problems.stop((column,), f"{rivals} could each be this column. Rename the one that is not.", line)
    return {column: indexes[0] for column, indexes in found.items() if indexes}


def _headed(cells: list[str], column: str) -> list[int]:
    found = [index for index, cell in enumerate(cells) if _heading(cell) in _HEADINGS[column]]
    exact = [index for index in found if _heading(cells[index]) == column]
    # Beside "switch port", a plain "port" may be the HCA's.
    return exact if len(exact) == 1 and column != "port" else found


def _devices_and_ports(cells: list[str]) -> list[list[int]]:
    headings = list(enumerate(map(_heading, cells)))
    return [[index for index, text in headings if kind.fullmatch(text)] for kind in (_A_DEVICE, _A_PORT)]


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())
