"""Finds the cabling plan's rows in a CSV file as a spreadsheet exports it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from railcheck.inventory.problems import Problems, quoted

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50
_REQUIRED = ("node", "hca", "switch", "port")
_HEADINGS = {
    "node": ("node", "nodename", "host", "hostname", "server"),
    "hca": ("hca", "hcaname", "nic"),
    "switch": ("switch", "switchname", "leaf"),
    "port": ("port", "switchport", "leafport"),
    "address": ("address",),
    "gateway": ("gateway",),
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings}


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    node: str
    hca: str
    switch: str
    port: str
    address: str = ""
    gateway: str = ""


def read_rows(text: str, problems: Problems) -> Iterator[Row]:
    separator, header_line, header = _find_header(text, problems)
    columns = _columns(header, header_line, problems)
    for line, cells in _records(text, separator, problems):
        if line <= header_line or not any(cells) or cells[0].startswith("#") or cells == header:
            continue
        if any(cells[len(header) :]):
            problems.add(
                (), f"more cells than the header has. Quote the cell that holds {separator!r}.", line
            )
        cells += [""] * (len(header) - len(cells))
        yield Row(line, **{column: cells[index] for column, index in columns.items()})


def _records(text: str, separator: str, problems: Problems) -> Iterator[tuple[int, list[str]]]:
    """Each record's first line and its cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        problems.stop((), f"not valid CSV: {error}. Look for an unclosed quote.", line)


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _find_header(text: str, problems: Problems) -> tuple[str, int, list[str]]:
    """The separator is whichever splits a row into the required headings."""
    best_line, best_missing = 1, list(_REQUIRED)
    top = "".join(itertools.islice(io.StringIO(text, newline=""), _MAX_TITLE_ROWS))
    for separator in _SEPARATORS:
        for line, cells in _records(top, separator, problems):
            found = {_COLUMN_OF.get(_heading(cell)) for cell in cells}
            missing = [column for column in _REQUIRED if column not in found]
            if not missing:
                return separator, line, cells
            if len(missing) < len(best_missing):
                best_line, best_missing = line, missing
    problems.add(
        (),
        f"no column is headed {' or '.join(best_missing)}. The header needs node, hca, switch and port, "
        "separated by commas, semicolons, tabs or bars.",
        best_line,
    )
    raise problems.error()


def _columns(header: list[str], line: int, problems: Problems) -> dict[str, int]:
    columns: dict[str, int] = {}
    for column, headings in _HEADINGS.items():
        found = [index for index, cell in enumerate(header) if _heading(cell) in headings]
        exact = [index for index in found if _heading(header[index]) == column]
        # Beside "switch port", a plain "port" may be the HCA's.
        if len(exact) == 1 and column != "port":
            found = exact
        if len(found) > 1:
            rivals = " and ".join(quoted(header[index]) for index in found)
            problems.stop((column,), f"{rivals} could each be this column. Rename the one that is not.", line)
        if found:
            columns[column] = found[0]
    return columns
