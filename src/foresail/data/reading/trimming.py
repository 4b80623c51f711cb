"""From the rows under a file's headers to a sheet, without its notes, totals and empty columns."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from foresail.data.reading.headers import name_columns
from foresail.data.reading.layout import Layout, Row, cell_at, is_value, is_word
from foresail.data.reading.numbers import is_number
from foresail.data.reading.sheet import Sheet, distinct_names, name_key
from foresail.data.reading.spellings import plain
from foresail.data.reading.text import as_text, cell_text, shown, starts_with_digit
from foresail.errors import ForesailError

_TAIL_ROWS = 100
_SUMMARY = re.compile(
    r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|average|avg|mean|min|max|minimum|maximum|count)\b.*"
    r"|.*(?:합 ?계|총 ?계|소 ?계|누 ?계|평 ?균|合計|平均).*|계|전체|최[대소고저]|計"
)
_SPOILT_DATE = re.compile(r"\d[\d\-./: T]*")


def to_sheet(sheet: Sheet, layout: Layout) -> Sheet:
    """Name the columns of `sheet`, whose cells are the rows from `layout.first` on under their positions, and
    drop its empty columns and the rows that are not data."""
    body, notes = sheet.cells, sheet.notes
    if layout.key is not None:
        stray = _stray_rows(sheet, layout, layout.key)
        body = body.drop(index=body.index[list(stray)]) if stray else body
        if texts := [(row, text) for row, text in stray.items() if text]:
            row, text = texts[0]
            notes += (
                f"Skipped {len(texts):,} row(s) of notes, totals or repeated headers, the first at "
                f"{sheet.where(sheet.cells.index[row])}: {shown(text)}.",
            )
    if layout.key is not None and sheet.separator and layout.headers:
        _require_width(replace(sheet, cells=body), layout.headers)
    if body.empty:
        raise ForesailError(f"{sheet.source} has a header and no rows of data.")
    used = [
        place
        for place in range(body.shape[1])
        if any(cell_at(row, place) for row in layout.headers[-1:]) or (as_text(body[place]) != "").any()
    ]
    headers = [[cell_at(row, place) for place in used] for row in layout.headers] or [[""] * len(used)]
    names, aliases = name_columns(headers, used.index(layout.key) if layout.key in used else 0)
    names = distinct_names(names)
    cells = body[used].set_axis(names, axis=1)
    return replace(sheet, cells=cells, aliases=dict(zip(names, aliases, strict=True)), notes=notes)


def _require_width(sheet: Sheet, headers: tuple[Row, ...]) -> None:
    """Refuse cells beyond the header, and what looks like the rest of 1,200 under a last, nameless one."""
    width = max(map(len, headers))
    named = max(place + 1 for row in headers for place, cell in enumerate(row) if cell)
    for place in range(named, sheet.cells.shape[1]):
        text = as_text(sheet.cells[place])
        extra = (text != "").to_numpy()
        is_split = sheet.separator == "," and text[extra].str.fullmatch(r"\d{3}(\.\d+)?").all()
        if extra.any() and (place >= width or is_split):
            raise ForesailError(
                f"{sheet.where(sheet.cells.index[extra.argmax()])} has more cells than the header's {named}. "
                f"If a value holds a '{sheet.separator}', put the value in double quotes."
            )


def _stray_rows(sheet: Sheet, layout: Layout, key: int) -> dict[int, str]:
    """The position and text of each row that is empty, a note, a total or the header again.

    A row with numbers and a spoilt date is none of these: it stays, to be reported.
    """
    body = sheet.cells
    suspects = _suspects(body, key)
    # Arrow copies whole columns to pick rows from them, and most files have suspects only at the end.
    cells = body.iloc[suspects[0] :].iloc[suspects - suspects[0]].to_numpy(object)
    rows = {
        int(position): [cell_text(cell) for cell in row]
        for position, row in zip(suspects, cells, strict=True)
    }
    undated = {position: row for position, row in rows.items() if not is_value(row[key])}
    last = len(body) - 1
    while last in undated:
        last -= 1
    footer = next((position for position in range(last + 1, len(body)) if not any(rows[position])), len(body))
    headers = [[name_key(cell) for cell in row if cell] for row in layout.headers]
    stray = {}
    for position, row in undated.items():
        filled = [cell for cell in row if cell]
        repeats_header = [name_key(cell) for cell in filled] in headers
        has_numbers = any(map(is_number, filled)) and not cell_at(row, 0).startswith("#")
        is_summary = any(_SUMMARY.fullmatch(plain(cell)) for cell in filled[:3])
        is_aside = (is_summary or position > footer) and not _SPOILT_DATE.fullmatch(row[key])
        if has_numbers and not (repeats_header or is_aside):
            continue
        is_header = len(filled) > 1 and len(filled) >= 0.6 * len(row) and all(map(is_word, filled))
        if is_header and not repeats_header and position < last and position + 1 not in undated:
            raise ForesailError(
                f"{sheet.where(body.index[position])} starts a second table, headed "
                f"{shown(', '.join(filled))}. Keep one table in a file or worksheet."
            )
        stray[position] = " ".join(filled)
    return stray


def _suspects(body: pd.DataFrame, key: int) -> np.ndarray:
    """A quick first sieve: the last rows, and those with no digit in the `key` column or nothing beside
    it."""

    def text(column: pd.Series) -> pd.Series:
        return column if isinstance(column.dtype, pd.StringDtype) else as_text(column)

    keys = text(body[key])
    suspect = ~starts_with_digit(keys)
    if suspect.any():
        suspect[suspect] = ~keys[suspect].str.contains("[0-9]").to_numpy(bool)
    bare = np.ones(len(body), bool)
    for place in body.columns.drop(key):
        if bare.any():
            bare &= (text(body[place]) == "").to_numpy()
    suspect[-_TAIL_ROWS:] = True
    return np.flatnonzero(suspect | bare)
