"""Finding the table among a file's titles, header rows and footnotes."""

from collections.abc import Sequence
from dataclasses import dataclass

from foresail.data.reading.axes import date_columns, hour_columns
from foresail.data.reading.numbers import is_missing, is_number
from foresail.data.reading.spellings import is_date

HEAD_ROWS = 300
_BODY_ROWS = 30
_FEW_ROWS = 10
_MOST_HEADER_ROWS = 6


Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The `headers` of a table and the position of its `first` row of data.

    `key` is the column that tells data from other rows (the dates), or None where the dates run across.
    """

    headers: tuple[Row, ...]
    first: int
    key: int | None


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def find_layout(head: Sequence[Row]) -> Layout | None:
    """The layout that a file's first rows (stripped text) show, or None if they hold no table of numbers."""
    busy = [row for row in head if sum(map(bool, row)) > 1 and any(map(is_value, filter(None, row[:40])))]
    if len(busy) < _FEW_ROWS:
        busy = [row for row in head if row in busy or (len(row) > 1 and any(map(is_date, filter(None, row))))]
    body = busy[:: 1 + len(busy) // _BODY_ROWS]
    typed, dated = [], []
    for place in range(min(max(map(len, body), default=0), 40)):
        cells = [cell for row in body if not is_missing(cell := cell_at(row, place))]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            typed.append(place)
            dated += [place] * (2 * sum(map(is_date, cells)) >= len(body))
    if not typed:
        return None
    if not dated or len(busy) <= 2:
        for position, row in enumerate(head[:-1]):
            across = date_columns(row)
            if (
                across
                and is_word("".join(row[: across[0]]) or "label")
                and any(map(any, head[position + 1 :]))
            ):
                return Layout((row,), position + 1, None)
    key = (dated or typed)[0]
    others = [place for place in typed if place != key]
    keyed = (
        position for position, row in enumerate(head) if is_value(cell_at(row, key)) and not hour_columns(row)
    )
    numbered = (
        position for position in keyed if any(is_number(cell_at(head[position], each)) for each in others)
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
    if not any(row) or is_date(cell_at(row, key)):
        return True
    if hour_columns(row) or not position:
        return False
    above = head[position - 1]
    under_header = all(cell_at(above, place) for place in others) and sum(map(bool, above)) > 1
    cells = [cell for place in others if (cell := cell_at(row, place))]
    if is_value(cell_at(row, key)):
        return not any(map(is_word, cells))
    return under_header and any(map(is_value, cells)) and not any(map(is_word, cells))


def _header_rows(above: Sequence[Row]) -> tuple[Row, ...]:
    rows: list[Row] = []
    for row in reversed(above):
        if len(row) > 1 and not any(row) and rows and not any(cell_at(each, 0) for each in rows):
            continue  # An empty row inside the header, since the first column has no name yet.
        is_comment = bool(rows) and cell_at(row, 0).startswith("#")
        is_title = not any(row[1:]) and (bool(rows) and any(rows[0][1:]))
        if not any(row) or is_comment or is_title or len(rows) == _MOST_HEADER_ROWS:
            break
        rows.insert(0, row)
    return tuple(rows)
