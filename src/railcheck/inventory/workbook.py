"""The cells of an .xlsx file, as text."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from railcheck.inventory.bounds import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS, MAX_WORKBOOK_MIB
from railcheck.inventory.problems import Problems

SUFFIXES = (".xlsx", ".xlsm")


def read_sheets(content: bytes, problems: Problems) -> Iterator[tuple[str, list[list[str]]]]:
    """The title and the rows of each sheet that is not hidden. A merged cell's text is in all its places."""
    for sheet in _open(content, problems).worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row > MAX_SHEET_ROWS:
            complaint = f"the sheet has over {MAX_SHEET_ROWS:,} rows. Delete those below the plan."
            problems.on_sheet(sheet.title).stop((), complaint, sheet.max_row)
        values = sheet.iter_rows(max_col=min(sheet.max_column, MAX_SHEET_COLUMNS), values_only=True)
        rows = [["" if value is None else str(value).strip() for value in row] for row in values]
        for merged in sheet.merged_cells.ranges:
            first = merged.min_col - 1
            # Only downwards: a title across the table is no row of the plan.
            for row in rows[merged.min_row : merged.max_row] if first < MAX_SHEET_COLUMNS else ():
                row[first] = rows[merged.min_row - 1][first]
        yield sheet.title, rows


def _open(content: bytes, problems: Problems) -> Any:
    import openpyxl  # It takes as long to import as all the rest of an inventory's reader.

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist())
        if unpacked <= MAX_WORKBOOK_MIB * 2**20:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Of styles and extensions that it leaves out.
                return openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
        complaint = f"the workbook unpacks to over {MAX_WORKBOOK_MIB} MiB. Remove its other sheets."
    except Exception as error:  # openpyxl lets through whatever zipfile and its XML parser raise.
        complaint = f"this is not a readable workbook ({error}). Save it as .xlsx, without a password."
    return problems.stop((), complaint)
