"""Finds the cabling plan's rows in a workbook, or in a CSV file as a spreadsheet exports it."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NoReturn

from railcheck.inventory.cabling_headings import ENDS, columns_of, missing_columns
from railcheck.inventory.problems import Problems, quoted
from railcheck.inventory.workbook import read_sheets

_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50

_Record = tuple[int, list[str]]
"""Its first line, and its cells."""


@dataclass(frozen=True, slots=True)
class Row:
    problems: Problems
    sheet: str
    line: int
    node: str
    hca: str
    switch: str
    port: str
    address: str = ""
    gateway: str = ""

    def complain(self, column: str, text: str) -> None:
        self.problems.add((column,), text, self.line)

    def turned(self) -> "Row":
        return replace(self, node=self.switch, hca=self.port, switch=self.node, port=self.hca)

    def place_from(self, other: "Row") -> str:
        return f"line {self.line}" + (f" of {quoted(self.sheet)}" if self.sheet != other.sheet else "")


def csv_rows(text: str, problems: Problems) -> Iterator[Row]:
    """The separator is whichever splits a row into the headings."""
    top = "".join(islice(io.StringIO(text, newline=""), _MAX_TITLE_ROWS))
    headers = {separator: _likeliest_header(_records(top, separator, problems)) for separator in _SEPARATORS}
    separator = min(headers, key=lambda each: len(missing_columns(headers[each][1])))
    header = headers[separator]
    if missing_columns(header[1]):
        _refuse(header, problems, ", separated by commas, semicolons, tabs or bars")
    records = list(_records(text, separator, problems))
    for line, cells in records:
        if _is_data((line, cells), header) and any(cells[len(header[1]) :]):
            problems.add(
                (), f"more cells than the header has. Quote the cell that holds {separator!r}.", line
            )
    yield from _rows(records, header, "", problems)


def workbook_rows(content: bytes, problems: Problems) -> Iterator[Row]:
    """Sheets that have nothing like a header, such as a cover, are left out."""
    has_plan = False
    for title, rows in read_sheets(content, problems):
        records, own = list(enumerate(rows, 1)), problems.on_sheet(title)
        header = _likeliest_header(records[:_MAX_TITLE_ROWS])
        if len(missing := missing_columns(header[1])) == 1:
            _refuse(header, own, ". If the sheet lists no cables, hide it")
        if not missing:
            has_plan = True
            yield from _rows(records, header, title, own)
    if not has_plan:
        _refuse((1, []), problems, " on some sheet")


def _rows(records: Iterable[_Record], header: _Record, sheet: str, problems: Problems) -> Iterator[Row]:
    columns = columns_of(header[1], header[0], problems)
    for line, cells in records:
        if _is_data((line, cells), header):
            cells += [""] * (len(header[1]) - len(cells))
            yield Row(problems, sheet, line, **{column: cells[index] for column, index in columns.items()})


def _is_data(record: _Record, header: _Record) -> bool:
    line, cells = record
    return line > header[0] and any(cells) and not cells[0].startswith("#") and cells != header[1]


def _records(text: str, separator: str, problems: Problems) -> Iterator[_Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        problems.stop((), f"not valid CSV: {error}. Look for an unclosed quote.", line)


def _likeliest_header(records: Iterable[_Record]) -> _Record:
    nothing: _Record = 1, []
    return min([nothing, *records], key=lambda record: len(missing_columns(record[1])))


def _refuse(header: _Record, problems: Problems, how: str) -> NoReturn:
    missing, needed = " or ".join(missing_columns(header[1])), f"{', '.join(ENDS[:-1])} and {ENDS[-1]}"
    problems.stop((), f"no column is headed {missing}. The header needs {needed}{how}.", header[0])
