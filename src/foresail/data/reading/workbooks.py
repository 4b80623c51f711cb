"""Excel and OpenDocument workbooks."""

import datetime as dt
import zipfile
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from foresail.data.limits import MAX_BYTES
from foresail.data.reading.layout import HEAD_ROWS, find_layout
from foresail.data.reading.sheet import Sheet, name_key, require_size
from foresail.data.reading.text import cell_text
from foresail.data.reading.trimming import to_sheet
from foresail.errors import ForesailError, suggest


def read_workbook(path: Path, wanted: str | None) -> list[Sheet]:
    """The worksheet named `wanted`, or every visible one that holds a table of numbers."""
    try:
        _require_unpacked_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = _sheet_names(book, path, wanted)
            grids = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ForesailError(
            f"{path} cannot be opened as a workbook ({error}). Unpack it if it is an archive, or remove its "
            "password, or download it again."
        ) from None
    sheets, problems = [], []
    for name, grid in grids.items():
        source = f"{path}, sheet '{name}'" if len(grids) > 1 else str(path)
        require_size(source, len(grid), len(grid[0]) if grid else 0)
        rows = [[_typed(cell) for cell in row] for row in grid]
        if layout := find_layout([[cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]):
            body = pd.DataFrame(rows[layout.first :], range(layout.first + 1, len(rows) + 1), dtype=object)
            try:
                sheets.append(to_sheet(Sheet(source, body, workbook=str(path)), layout))
            except ForesailError as problem:
                problems.append(problem)
    if problems:
        advice = " To read another worksheet, set sheet (--sheet)." if len(grids) > 1 else ""
        raise ForesailError(f"{problems[0]}{advice}")
    if not sheets:
        raise ForesailError(f"{path} has no worksheet with rows of dates and numbers.")
    return sheets


def _require_unpacked_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ForesailError(f"{path} unpacks to more than the limit of {MAX_BYTES / 1e9:g} GB.")


def _sheet_names(book: CalamineWorkbook, path: Path, wanted: str | None) -> list[str]:
    if wanted is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    if names := [name for name in book.sheet_names if name_key(name) == name_key(wanted)]:
        return names[:1]
    raise ForesailError(f"{path} has no sheet '{wanted}'. {suggest(wanted, book.sheet_names)}")


def _typed(cell: object) -> object:
    """A duration is how a workbook holds 24:00."""
    if isinstance(cell, dt.timedelta):
        return "{}:{:02}".format(*divmod(round(cell.total_seconds() / 60), 60))
    return cell
