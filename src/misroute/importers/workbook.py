"""Reads the worksheets of an .xlsx file, with each cell as the text that was typed."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, time
from itertools import chain
from pathlib import Path
from typing import Any

from misroute.core import limits
from misroute.core.errors import InputError, Location

_MOST_BYTES = 2 * limits.FILE_BYTES  # unpacked; about 200,000 rows
_REMEDY = 'Save it as .xlsx without a password, or as "CSV UTF-8", and import that.'
_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([\w:]+)""")
_DIGITS = re.compile(r"(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")


@dataclass(frozen=True)
class Row:
    at: Location
    cells: list[str]
    faults: dict[int, str] | None = None  # in a workbook: why a cell has no value, by its index
    is_hidden: bool = False


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(path: Path, data: bytes) -> dict[str, list[Row] | None]:
    """Returns each worksheet's rows that hold anything, or None for a hidden worksheet."""
    try:
        _check_package(path, data)
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which go unused
            return _worksheets(path, data)
    except InputError:
        raise
    except Exception:  # openpyxl lets the errors of its zip and XML readers through
        raise InputError("the workbook is damaged", _REMEDY, Location(path)) from None


def _worksheets(path: Path, data: bytes) -> dict[str, list[Row] | None]:
    from openpyxl import load_workbook

    # Only the first knows of formulas, merged cells and hidden rows. Only the second can go through
    # a sheet without making every cell up to the last one that ever had a colour.
    book = load_workbook(io.BytesIO(data))
    values = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheets: dict[str, list[Row] | None] = {}
    for sheet in book.worksheets:
        place = path
        if len(book.worksheets) > 1:
            place = Path(f"{path}[{sheet.title}]")
        sheets[sheet.title] = None
        if sheet.sheet_state == "visible":
            sheets[sheet.title] = _rows(sheet, values[sheet.title], place)
    return sheets


def _check_package(path: Path, data: bytes) -> None:
    """Refuses another format, and what would fill the memory."""
    from openpyxl.worksheet.cell_range import CellRange

    at = Location(path)
    if not data.startswith(b"PK"):
        raise InputError("this is an old .xls workbook, or one with a password", _REMEDY, at)
    package = zipfile.ZipFile(io.BytesIO(data))
    names = package.namelist()
    if "xl/workbook.xml" not in names:
        kind = "a zip file, but no .xlsx workbook"
        if "content.xml" in names:
            kind = "an OpenDocument (.ods) file"
        elif any(name.endswith((".iwa", "Index.zip")) for name in names):
            kind = "a file of Apple's Numbers"
        raise InputError(f"this is {kind}", _REMEDY, at)
    if sum(each.file_size for each in package.infolist()) > _MOST_BYTES:
        problem = f"unpacked, the workbook is past the limit of {_MOST_BYTES // limits.MB} MB"
        raise InputError(problem, 'Save the sheet as "CSV UTF-8", or split it.', at)
    covered = 0  # openpyxl makes an object for each cell of a range
    for name in names:
        for found in _RANGE.finditer(package.read(name)):
            size = CellRange(found[1].decode()).size
            covered += size["rows"] * size["columns"]
    if covered > limits.VALUES:
        problem = f"the workbook's merged cells are past the limit of {limits.VALUES:,}"
        raise InputError(problem, 'Unmerge them, or save the sheet as "CSV UTF-8".', at)


def _rows(sheet: Any, values: Any, place: Path) -> list[Row]:
    from openpyxl.cell.cell import MergedCell
    from openpyxl.cell.read_only import EMPTY_CELL

    texts: dict[int, dict[int, str]] = defaultdict(dict)  # by line, and by index in the row
    faults: dict[int, dict[int, str]] = defaultdict(dict)
    values.reset_dimensions()  # the size that a file states may be wrong
    for cell in chain.from_iterable(values.iter_rows()):
        if cell is EMPTY_CELL or isinstance(sheet.cell(cell.row, cell.column), MergedCell):
            continue
        line, column = cell.row, cell.column
        if cell.value is not None:
            texts[line][column - 1] = _as_typed(cell.value, cell.number_format)
            if cell.data_type == "e":
                faults[line][column - 1] = f"the cell {cell.coordinate} shows {cell.value}"
        elif cell.data_type == "n" and sheet.cell(line, column).data_type == "f":
            texts[line][column - 1] = "="
            faults[line][column - 1] = f"the formula in {cell.coordinate} has no saved value"
    for merged in sheet.merged_cells.ranges:  # it counts for each row that it spans
        if text := texts[merged.min_row].get(merged.min_col - 1):
            for line in range(merged.min_row, merged.max_row + 1):
                texts[line][merged.min_col - 1] = text

    rows = []
    for line, own in sorted(texts.items()):
        if "".join(own.values()).strip():
            cells = [own.get(index, "") for index in range(max(own) + 1)]
            is_hidden = line in sheet.row_dimensions and sheet.row_dimensions[line].hidden
            rows.append(Row(Location(place, line), cells, faults[line], is_hidden))
    return rows


def _as_typed(value: Any, number_format: str) -> str:
    """Returns a value as text: `00123` with its zeros, `1001` without `.0`, a date as ISO."""
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if not isinstance(value, int | float):
        return str(value)
    digits = _DIGITS.fullmatch(number_format)
    if digits is None:
        return f"{value:.15g}" if isinstance(value, float) else str(value)  # Excel keeps 15 digits
    if digits["percent"]:
        value *= 100
    whole, _, decimals = f"{value:.15g}".partition(".")
    decimals = decimals.ljust(len(digits["decimals"] or ""), "0")
    return f"{whole.zfill(len(digits['whole']))}.{decimals}".rstrip(".") + digits["percent"]
