"""Finding the table among a file's titles, header rows, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from foresail.data.reading.date_formats import (
    could_be_date,
    in_date_order,
    is_date,
    is_plain_number,
    month_number,
)
from foresail.data.reading.numbers import is_missing, is_number, read_numbers
from foresail.data.reading.sheet import (
    Sheet,
    as_text,
    cell_text,
    distinct_names,
    name_key,
    plain,
    shown,
)
from foresail.data.spacing import DAY_MINUTES
from foresail.errors import ForesailError
from foresail.messages import Message

Row = Sequence[str]

HEAD_ROWS = 300
_BODY_ROWS = 30
_FEW_ROWS = 10
_MOST_HEADER_ROWS = 8


_HOUR = re.compile(
    r"(?:h|he|hr|hour|hour ending|stunde)?[ _]?(?P<hour>\d\d?)"
    r"(?:\.0|:(?P<minute>\d\d)(?::00)?)? ?(?:시간?|時|h|uhr)?"
    r"(?P<range> ?[-~–] ?\d\d?(?::\d\d)? ?(?:시|時|h|uhr)?)?(?: ?[(\[].*[)\]])?"
)
_FEWEST_HOURS = 20
_TAIL_ROWS = 100
_SUMMARY = re.compile(
    r"(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|average|avg|mean|min|max|minimum|maximum|count)\b.*"
    r"|.* (?:sub-?)?total|.*(?:합 ?계|총 ?계|소 ?계|누 ?계|평 ?균|合計|平均).*|계|전체|최[대소고저]|計"
)
_SPOILT_DATE = re.compile(r"\d[\d\-./: T]*")
_UNIT = re.compile(
    r"-|[(\[].*[)\]]|.{0,8}[$€£¥₩%°/].{0,8}|[kmgt]?wh?|usd|eur|krw|jpy|no\.?|units?|index|count|tons?|tonnes|mm|kg"
    r"|[천만억]?[원명건톤개]|백만원"
)


@dataclass(frozen=True)
class Layout:
    """The `headers` of a table and the position of its `first` row of data.

    `key` is the column that tells data from other rows (the dates), or None where the dates run across.
    """

    headers: tuple[Row, ...]
    first: int
    key: int | None
    date_format: str | None = None


def _is_value(cell: str, date_format: str | None = None) -> bool:
    return is_number(cell) or is_date(cell, date_format)


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not _is_value(cell)


def _cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def find_layout(head: Sequence[Row], date_format: str | None) -> Layout | None:
    """The layout that a file's first rows (stripped text) show, or None if they hold no table of numbers."""
    if date_format:
        # Only where the dates are matters here, so those in the study's own format count as any other.
        standard = [
            ["2000-01-01" if is_date(cell, date_format) else cell for cell in row[:40]] for row in head
        ]
        if (layout := find_layout(standard, None)) and layout.key is not None:
            return Layout(_header_rows(head[: layout.first]), layout.first, layout.key, date_format)
    busy = [row for row in head if sum(map(bool, row)) > 1 and any(map(_is_value, filter(None, row[:40])))]
    if len(busy) < _FEW_ROWS:
        busy = [row for row in head if row in busy or (len(row) > 1 and any(map(is_date, filter(None, row))))]
    body = busy[:: 1 + len(busy) // _BODY_ROWS]
    typed, dated = [], []
    for place in range(min(max(map(len, body), default=0), 40)):
        cells = [cell for row in body if not is_missing(cell := _cell_at(row, place))]
        if cells and 2 * sum(map(_is_value, cells)) >= len(cells):
            typed.append(place)
            dated += [place] * (2 * sum(map(is_date, cells)) >= len(body))
    if not typed:
        return None
    if not dated or len(busy) <= 2:
        for position, row in enumerate(head[:-1]):
            across = date_columns(row)
            if across and all(is_plain_number(row[place]) for place in across):
                # Under a row that tells the same columns apart, figures that look like years are data.
                above = ({_cell_at(each, place) for place in across} for each in head[:position])
                across = [] if any(len(cells - {""}) == len(across) for cells in above) else across
            if (
                across
                and _is_word("".join(row[: across[0]]) or "label")
                and any(map(any, head[position + 1 :]))
            ):
                return Layout((row,), position + 1, None)
    key = (dated or typed)[0]
    others = [place for place in typed if place != key]
    keyed = (
        position
        for position, row in enumerate(head)
        if _is_value(_cell_at(row, key)) and not hour_columns(row)
    )
    numbered = (
        position for position in keyed if any(is_number(_cell_at(head[position], each)) for each in others)
    )
    first = next(numbered if set(others) - set(dated[1:]) or not dated else keyed, None)
    if first is None:
        return None
    while first and _belongs_to_data(head, first - 1, key, others):
        first -= 1
    return Layout(_header_rows(head[:first]), first, key)


def _belongs_to_data(head: Sequence[Row], position: int, key: int, others: list[int]) -> bool:
    """Whether a row just above the data is data too, with its values or its date missing or spoilt."""
    row = head[position]
    if not any(row) or is_date(_cell_at(row, key)):
        return True
    if hour_columns(row) or not position:
        return False
    above = head[position - 1]
    under_header = all(_cell_at(above, place) for place in others) and sum(map(bool, above)) > 1
    cells = [cell for place in others if (cell := _cell_at(row, place))]
    if _is_value(_cell_at(row, key)):
        return not any(map(_is_word, cells))
    return under_header and any(map(_is_value, cells)) and not any(map(_is_word, cells))


def _header_rows(above: Sequence[Row]) -> tuple[Row, ...]:
    rows: list[Row] = []
    for row in reversed(above):
        if len(row) > 1 and not any(row) and rows and not any(_cell_at(each, 0) for each in rows):
            continue  # An empty row inside the header, since the first column has no name yet.
        is_comment = bool(rows) and _cell_at(row, 0).startswith("#")
        is_title = not any(row[1:]) and (bool(rows) and any(rows[0][1:]))
        if is_title and len(row) == 2 and row[0] and not any(_tells_apart(each[1:]) for each in rows):
            continue  # A fact left blank, in a list of facts whose first names the column.
        if not any(row) or is_comment or is_title or len(rows) == _MOST_HEADER_ROWS:
            break
        rows.insert(0, row)
    return tuple(rows)


def hour_columns(headers: Sequence[str]) -> dict[int, int]:
    """For headers that cover a day, each one's position and the minute at which its period starts.

    1..24 and 00:30..24:00 name the ends of periods, and 0..23 their starts. A 25th hour may follow, and whole
    numbers up to 48 or 96 count half or quarter hours.
    """
    labels = {
        place: parts for place, header in enumerate(headers) if (parts := _HOUR.fullmatch(plain(header)))
    }
    minutes = np.array([60 * int(parts["hour"]) + int(parts["minute"] or 0) for parts in labels.values()])
    if len(labels) < _FEWEST_HOURS:
        return {}
    if any(parts["range"] for parts in labels.values()):
        ends = False
    else:
        if len(minutes) in (48, 96) and minutes.max() == 60 * len(minutes):
            minutes = minutes * 24 // len(minutes)
        if minutes[-1] == 0 and (np.diff(minutes[:-1]) > 0).all():
            minutes[-1] = DAY_MINUTES
        ends = minutes.min() > 0
    distinct = np.unique(minutes)
    if len(distinct) != len(minutes):
        return {}
    step = int(np.diff(distinct).min())
    starts = minutes - step * ends
    if starts.min() != 0 or not DAY_MINUTES - step <= starts.max() <= DAY_MINUTES:
        return {}
    return dict(zip(labels, map(int, starts), strict=True))


def month_columns(headers: Sequence[str]) -> dict[int, int]:
    """For headers that name each month of a year once, each one's position and its month from 0."""
    months = {
        place: month - 1 for place, header in enumerate(headers) if (month := month_number(plain(header)))
    }
    return months if sorted(months.values()) == list(range(12)) else {}


def date_columns(headers: Sequence[str]) -> list[int]:
    """The positions of headers that are dates, if they come after some label and make up the rest."""
    filled = [place for place, header in enumerate(headers) if header]
    dated = [place for place in filled if is_date(headers[place]) or could_be_date(plain(headers[place]))]
    if len(dated) < 3 or dated[0] == 0 or len(dated) < 0.8 * sum(place >= dated[0] for place in filled):
        return []
    figures = [headers[place] for place in dated if is_plain_number(headers[place])]
    return dated if in_date_order(figures) else []


def to_sheet(sheet: Sheet, layout: Layout) -> Sheet:
    """Name the columns of `sheet`, whose cells are the rows from `layout.first` on under their positions, and
    drop its empty columns and the rows that are not data."""
    body, notes = sheet.cells, sheet.notes
    if layout.key is not None:
        stray = _stray_rows(sheet, layout, layout.key)
        body = body.drop(index=body.index[list(stray)]) if stray else body
        if texts := [(row, text) for row, text in stray.items() if text]:
            row, text = texts[0]
            where = sheet.where(sheet.cells.index[row])
            notes += (Message("reading.stray_rows", count=len(texts), where=where, cell=shown(text)),)
        if sheet.separator and layout.headers:
            _require_width(replace(sheet, cells=body), layout.headers)
    if body.empty:
        raise ForesailError(f"{sheet.source} has a header and no rows of data.")
    used = [
        place
        for place in range(body.shape[1])
        if any(_cell_at(row, place) for row in layout.headers[-1:]) or (as_text(body[place]) != "").any()
    ]
    headers = [[_cell_at(row, place) for place in used] for row in layout.headers] or [[""] * len(used)]
    names, aliases = _name_columns(headers, used.index(layout.key) if layout.key in used else 0)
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
            advice = f"If a value holds a '{sheet.separator}', put the value in double quotes."
            if _cell_at(headers[-1], 0).startswith("#"):
                advice = "The header is a comment: put a line without # above the data, with a name for each column."
            raise ForesailError(
                f"{sheet.where(sheet.cells.index[extra.argmax()])} has more cells than the header's {named}. "
                + advice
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
    undated = {position: row for position, row in rows.items() if not _is_value(row[key], layout.date_format)}
    last = len(body) - 1
    while last in undated:
        last -= 1
    footer = next((position for position in range(last + 1, len(body)) if not any(rows[position])), len(body))
    headers = [[name_key(cell) for cell in row if cell] for row in layout.headers]
    stray, totals = {}, _unlabelled_totals(sheet, undated, key)
    for position, row in undated.items():
        filled = [cell for cell in row if cell]
        repeats_header = [name_key(cell) for cell in filled] in headers
        has_numbers = any(map(is_number, filled)) and not _cell_at(row, 0).startswith("#")
        is_summary = any(_SUMMARY.fullmatch(plain(cell)) for cell in filled[:3])
        is_aside = (is_summary or position > footer) and not _SPOILT_DATE.fullmatch(row[key])
        if has_numbers and not (repeats_header or is_aside or position in totals):
            continue
        is_header = len(filled) > 1 and len(filled) >= 0.6 * len(row) and all(map(_is_word, filled))
        if is_header and not repeats_header and position < last and position + 1 not in undated:
            raise ForesailError(
                f"{sheet.where(body.index[position])} starts a second table, headed "
                f"{shown(', '.join(filled))}. Keep one table in a file or worksheet."
            )
        stray[position] = " ".join(filled)
    return stray


def _unlabelled_totals(sheet: Sheet, undated: dict[int, list[str]], key: int) -> set[int]:
    """The rows without a date that add up the rows since the last such row, or all of them."""
    dated = ~np.isin(np.arange(len(sheet.cells)), list(undated))
    unlabelled = [position for position, row in undated.items() if not row[key] and any(map(is_number, row))]
    totals: set[int] = set()
    if not unlabelled or dated.sum() < 3 * len(unlabelled):
        return totals
    for place in sheet.cells.columns.drop(key)[:40]:
        column = sheet.cells[place].where(dated | np.isin(np.arange(len(dated)), unlabelled), "")
        try:
            values = np.nan_to_num(
                read_numbers(replace(sheet, cells=sheet.cells.assign(sums=column)), "sums", None)
            )
        except ForesailError:
            continue
        whole, highest = values[dated].sum(), values[dated].max()
        for start, position in pairwise([0, *unlabelled]):
            block = values[start:position][dated[start:position]]
            sums = [whole, *[block.sum()] * (len(block) >= 3)]
            # A total of visitors counts each once, and so is less than the sum.
            towers = position == unlabelled[-1] and not dated[position:].any() and dated.sum() >= 10
            towers = towers and max(3 * highest, whole / 4) < values[position] < whole
            if values[position] and (towers or np.isclose(values[position], sums, rtol=1e-3).any()):
                totals.add(position)
    return totals


def _suspects(body: pd.DataFrame, key: int) -> np.ndarray:
    """A quick first sieve: the last rows, and those with no digit in the `key` column or nothing beside it."""
    text = body if body.dtypes.iloc[0] == "str" else body.apply(as_text)
    bare = (text.drop(columns=key) == "").all(axis=1).to_numpy(copy=True)
    bare[-_TAIL_ROWS:] = True
    return np.flatnonzero(bare | ~text[key].str.contains("[0-9]").to_numpy(bool))


def _name_columns(rows: list[list[str]], key: int) -> tuple[list[str], list[tuple[str, ...]]]:
    """A name for each column under header `rows` of one length, and its other names. Column `key` has the
    dates.

    The names come from the lowest row that tells the columns apart, preferring one that labels the dates. If
    there is none, the rows are joined.
    """
    if len(rows) == 1:
        return rows[0], [()] * len(rows[0])
    spread = [*(_spread(row, key) for row in rows[:-1]), rows[-1]]
    stacks = [list(dict.fromkeys(filter(None, stack))) for stack in zip(*spread, strict=True)]
    joined = [" ".join(stack) for stack in stacks]
    aliases = [(*stack, whole) for stack, whole in zip(stacks, joined, strict=True)]
    ranked = sorted(rows, key=lambda row: bool(row[key]))
    for row in reversed(ranked):
        if hour_columns(row) or _tells_apart([*row[:key], *row[key + 1 :]]):
            lowest = [stack[-1] if stack else "" for stack in stacks]
            names = [own or other for own, other in zip(row, lowest, strict=True)]
            names[key] = lowest[key]
            return names, aliases
    return joined, aliases


def _spread(row: list[str], key: int) -> list[str]:
    """A merged cell stands over the empty ones to its right, unless it heads the dates."""
    filled, carried = [], ""
    for place, cell in enumerate(row):
        carried = "" if place == key else cell or carried
        filled.append(cell or carried)
    return filled


def _tells_apart(cells: Row) -> bool:
    """Whether most cells have a label, all different, and not merely units or codes."""
    labels = [cell for cell in cells if cell]
    if len(set(labels)) < len(labels) or 3 * len(labels) < 2 * len(cells):
        return False
    return not all(_UNIT.fullmatch(plain(label)) or _is_value(label) for label in labels)
