"""Giving one sheet's columns their roles, and turning a wide table into a long one."""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from foresail.data.reading.categories import BLANK, Labels
from foresail.data.reading.date_formats import is_date
from foresail.data.reading.dates import SECOND, Timestamps
from foresail.data.reading.ids import series_ids
from foresail.data.reading.layout import date_columns, hour_columns, month_columns
from foresail.data.reading.numbers import holds_flags, holds_numbers, is_missing, placeholders, read_numbers
from foresail.data.reading.sheet import (
    Sheet,
    as_text,
    distinct_names,
    quoted,
    require_size,
    sample,
    shown,
    table_name,
)
from foresail.data.reading.timestamps import read_timestamps
from foresail.data.settings import FileSettings
from foresail.data.spacing import DAY_MINUTES
from foresail.errors import ForesailError
from foresail.messages import Message

_FIGURE = re.compile(r"-?[0-9]+([.,][0-9]+)?(e[-+]?[0-9]+)?")

VALUE = "value"
"""The name of the one column that a table with times across the page turns into."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read, by the names they are to have.

    With no `target`, the only other number column is taken, or with `everything` each of them, and
    then the rest as text. With `text`, an input may be text too.
    """

    target: str | None = None
    past: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    everything: bool = False
    text: bool = False
    undecided: tuple[str, ...] = ()
    """Columns, the target among them, that are text if their cells are, whatever a stored model says."""
    words: tuple[str, ...] = ()
    """Inputs that are text even if they look like numbers, as the code 01 does."""

    @property
    def named(self) -> tuple[str, ...]:
        return (*([self.target] if self.target else []), *self.past, *self.known, *self.static)


@dataclass(frozen=True)
class ParsedSheet:
    """The rows of one sheet in its own order. `rows` are their positions in the sheet, and `values` has the
    target first. A column that has `labels` holds positions in them."""

    sheet: Sheet
    rows: np.ndarray
    series: pd.Categorical | None
    stamps: Timestamps
    values: dict[str, np.ndarray]
    labels: dict[str, pd.Index] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()

    def spelled(self, name: str, row: int) -> str:
        value = self.values[name][row]
        return shown(self.labels[name][int(value)]) if name in self.labels else f"{value:.12g}"

    def where(self, row: int) -> Message:
        return self.sheet.where(self.sheet.cells.index[self.rows[row]])


def parse_sheet(sheet: Sheet, settings: FileSettings, wanted: Wanted, labels: Labels) -> ParsedSheet:
    """Parse the `wanted` columns. Hour or month columns become one, unless the target is another column."""
    names = list(sheet.cells)
    series = sheet.column(settings.id) if settings.id else None
    target = sheet.find(wanted.target) if wanted.target else None
    hours = {} if target else hour_columns(names)
    across = {} if target else {names[place]: at for place, at in (hours or month_columns(names)).items()}
    given = {name: sheet.column(name) for name in wanted.named if not (across and name == wanted.target)}
    static = [given[name] for name in wanted.static]
    roles = [None if series in static else series, *given.values()]
    if twice := [column for column in roles if roles.count(column) > 1]:
        raise ForesailError(
            f"{sheet.source}: the column '{twice[0]}' is named twice among series, target, past, known and static."
        )
    taken = [*across, *filter(None, (series, target)), *static]
    stamps, time_columns = read_timestamps(sheet, settings, taken)
    ids = series_ids(sheet, series) if series else None
    # Text is never forecast, but a scenario reads one of a model's inputs in the place of the target.
    inputs = [name for name in given if labels.are_stored or (wanted.text and name != wanted.target)]
    text = [
        name
        for name in inputs
        if ((given[name] == series or name in wanted.words) and not labels.are_stored)
        or labels.is_text(name, name in wanted.static)
    ]
    text += [
        name
        for name in wanted.undecided
        if name in given and name not in text and labels.looks_like_text(name)
    ]
    if not across and not wanted.target:
        others = {*taken, *time_columns, *given.values()}
        spare = [name for name in names if name not in others]
        unworded = [name for name in spare if not labels.is_text(name)]
        numbers = _number_columns(sheet, unworded or spare, wanted.everything)
        given = {name: name for name in numbers} | given
        if wanted.everything:
            rest = [name for name in spare if name not in given and not _counts_rows(sheet, name)]
            text += [name for name in rest if name not in unworded or sample(sheet.cells[name])]
            given |= {name: name for name in text}
    values, notes = {}, [*sheet.notes, *stamps.notes]
    for name, column in given.items():
        if name in text:
            each = labels.codes(name, sheet.cells[column])
            if name in wanted.static:
                each[np.isin(each, np.flatnonzero(labels.of(name) == BLANK))] = np.nan
        else:
            each = _read_values(sheet, [column], settings, notes)[:, 0]
        values[table_name(name)] = each
    spellings = {table_name(name): labels.of(name) for name in text}
    part = ParsedSheet(sheet, np.arange(len(sheet.cells)), ids, stamps, values, spellings, tuple(notes))
    if not across:
        return part
    if wanted.past:
        raise ForesailError(
            f"{sheet.source} has one '{wanted.past[0]}' for a whole row of values, which is not known until "
            "the last of them. Bring it in with data.join, which delays it."
        )
    return _unpivot_periods(part, across, bool(hours), table_name(wanted.target or VALUE), settings)


def _read_values(sheet: Sheet, names: list[str], settings: FileSettings, notes: list[Message]) -> np.ndarray:
    """[rows, names] for the columns of one quantity, with NaN for the numbers that stand for "no value"."""
    values = np.column_stack([read_numbers(sheet, name, settings.decimal, notes) for name in names])
    marks = [float(mark.replace(",", ".")) for mark in settings.missing or () if _FIGURE.fullmatch(mark)]
    listed = np.isin(values, marks)
    guessed = [] if settings.missing == () else placeholders(values[~listed] if marks else values.ravel())
    if (blank := listed | np.isin(values, guessed)).any():
        row, place = np.argwhere(blank)[0]
        note = Message(
            "reading.listed_mark",
            value=values[row, place],
            count=blank.sum(),
            column=names[place],
            where=sheet.where(sheet.cells.index[row]),
        )
        notes.append(Message("reading.guessed_mark", finding=note) if guessed else note)
        values[blank] = np.nan
    return values


def without_marks(sheet: Sheet, settings: FileSettings) -> Sheet:
    """`sheet` with its cells emptied that hold a word listed under `missing`. Numbers are compared once read."""
    words = [mark.strip().lower() for mark in settings.missing or () if not _FIGURE.fullmatch(mark)]
    if not words:
        return sheet
    cells = sheet.cells.copy(deep=False)
    for name, column in sheet.cells.items():
        if column.dtype.kind == "O" and name != sheet.find(settings.id or ""):
            marked = as_text(column).str.lower().isin(words)
            cells[name] = column.mask(marked, None if isinstance(column.dtype, pd.CategoricalDtype) else "")
    return replace(sheet, cells=cells)


def _number_columns(sheet: Sheet, names: list[str], everything: bool) -> list[str]:
    numbers = [name for name in names if holds_numbers(sheet.cells[name]) and not _counts_rows(sheet, name)]
    if everything:
        numbers = [name for name in names if name in numbers or holds_flags(sheet.cells[name])]
    if len(numbers) > 1 and not everything:
        raise ForesailError(
            f"{sheet.source} has numbers in {quoted(numbers)}. Say which to forecast with data.target "
            "(--target)."
        )
    if not numbers and len(names) == 1 and not all(map(is_missing, sample(sheet.cells[names[0]]))):
        return names
    if not numbers:
        raise ForesailError(
            f"{sheet.source} has no column of numbers to forecast among {quoted(list(sheet.cells))}."
        )
    return numbers


def _counts_rows(sheet: Sheet, name: str) -> bool:
    """Whether a column is the row numbers that pandas and R write first, without a header."""
    if name not in ("column 1", "Unnamed: 0") or name != sheet.cells.columns[0]:
        return False
    return all(cell.isdigit() for cell in sample(sheet.cells[name])) and sheet.cells.shape[1] > 2


def _unpivot_periods(
    part: ParsedSheet, across: dict[str, int], by_hour: bool, name: str, settings: FileSettings
) -> ParsedSheet:
    """One row for each cell under an hour or month, which `across` gives as minutes or months from the start
    of the row's day or year. Other columns repeat."""
    sheet, starts, wall = part.sheet, np.array(list(across.values())), part.stamps.wall
    require_size(sheet.source, len(sheet.cells) * len(across))
    notes = list(part.notes)
    table = _read_values(sheet, list(across), settings, notes)
    if by_hour:
        rows, columns = np.nonzero(~np.isnan(table) | (starts < DAY_MINUTES))
        days = wall.astype("datetime64[D]").astype(wall.dtype)[rows]
        stamps = Timestamps(days + 60 * starts[columns] * SECOND, days=days, order=part.stamps.order)
    else:
        if starts[0] and (np.diff(starts) % 12 == 1).all():
            raise ForesailError(
                f"{sheet.source}: the months run from '{next(iter(across))}' into the next calendar year, and "
                "a row's year could be either. Give each calendar year a row from January, or each month a "
                "row with its date."
            )
        # The rest of this year is blank because it is still to come, not because it went unreported.
        rows, columns = np.nonzero(~np.isnan(table))
        months = wall.astype("datetime64[Y]").astype("datetime64[M]")[rows] + starts[columns]
        stamps = Timestamps(months.astype(wall.dtype))
    values = {name: table[rows, columns], **{other: each[rows] for other, each in part.values.items()}}
    series = None if part.series is None else part.series[rows]
    return replace(part, rows=rows, series=series, stamps=stamps, values=values, notes=tuple(notes))


def unpivot_dates(sheet: Sheet, settings: FileSettings, static: tuple[str, ...] = ()) -> Sheet:
    """`sheet`, turned if its dates run across the page.

    Each row becomes a column named by its labels, or a series if `settings.id` names a label column.
    A series keeps its `static` columns.
    """
    names = list(sheet.cells)
    places = date_columns(names)
    if not places or any(
        is_date(cell, settings.date_format)
        for name in names[: places[0]]
        for cell in sample(sheet.cells[name])[:1]
    ):
        return sheet
    dates = [names[place] for place in places]
    if repeated := [date for date in dates if " (" in date and date.rpartition(" (")[0] in dates]:
        raise ForesailError(
            f"{sheet.source} has dates across the page with several columns for each, such as "
            f"'{repeated[0]}'. Export it with the dates down the rows, or one item at a time."
        )
    filled = np.any([(as_text(sheet.cells[date]) != "").to_numpy() for date in dates], axis=0)
    cells = sheet.cells[filled]
    require_size(sheet.source, len(cells) * len(dates))
    labels = pd.DataFrame({name: as_text(cells[name]) for name in names[: places[0]]})
    labels = labels.replace("", None).ffill().fillna("")
    time = settings.time or "date"
    if settings.id:
        long = labels.loc[labels.index.repeat(len(dates))]
        long = long.assign(**{time: np.tile(dates, len(cells)), VALUE: cells[dates].to_numpy().ravel()})
        series = sheet.column(settings.id)
        long = long[[series, time, VALUE]]
        for name in {sheet.column(name) for name in static} - {series}:
            long[name] = cells[name].array.repeat(len(dates))
        return replace(sheet, cells=long, aliases={})
    require_size(sheet.source, 0, len(cells))
    worded = [name for name in labels if not holds_numbers(labels[name])]
    telling = [name for name in worded if labels[name].nunique() > 1] or worded[:1]
    headers = [" ".join(row) for row in labels[telling].to_numpy()]
    _, *headers = distinct_names([time, *headers])
    turned = pd.DataFrame(cells[dates].to_numpy().T, pd.Index(places) + 1, headers)
    turned.insert(0, time, dates)
    aliases = dict(zip(headers, map(tuple, labels.to_numpy()), strict=True))
    return replace(sheet, cells=turned, aliases=aliases, numbering="column")
