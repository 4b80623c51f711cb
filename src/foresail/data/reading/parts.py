"""Giving one sheet's columns their roles."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.reading.axes import hour_columns, month_columns
from foresail.data.reading.dates import SECOND, Stamps
from foresail.data.reading.labels import BLANK, Labels
from foresail.data.reading.numbers import holds_flags, holds_numbers, is_missing, read_numbers
from foresail.data.reading.sheet import Sheet, quoted, require_size, table_name
from foresail.data.reading.text import as_text, sample, shown
from foresail.data.reading.timecolumns import read_timing
from foresail.data.settings import FileSettings
from foresail.data.spacing import DAY_MINUTES
from foresail.errors import ForesailError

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

    @property
    def named(self) -> tuple[str, ...]:
        return (*([self.target] if self.target else []), *self.past, *self.known, *self.static)


@dataclass(frozen=True)
class Part:
    """The rows of one sheet in its own order. `rows` are their positions in the sheet, and `values` has the
    target first. A column that has `labels` holds positions in them."""

    sheet: Sheet
    rows: np.ndarray
    series: pd.Categorical | None
    stamps: Stamps
    values: dict[str, np.ndarray]
    labels: dict[str, pd.Index] = field(default_factory=dict)

    def spelled(self, name: str, row: int) -> str:
        value = self.values[name][row]
        return shown(self.labels[name][int(value)]) if name in self.labels else f"{value:.12g}"

    def where(self, row: int) -> str:
        return self.sheet.where(self.sheet.cells.index[self.rows[row]])


def read_part(sheet: Sheet, settings: FileSettings, wanted: Wanted, labels: Labels) -> Part:
    """Parse the `wanted` columns. Hour or month columns become one, unless the target is another column."""
    names = list(sheet.cells)
    series = sheet.column(settings.series) if settings.series else None
    target = sheet.find(wanted.target) if wanted.target else None
    hours = {} if target else hour_columns(names)
    across = {} if target else {names[place]: at for place, at in (hours or month_columns(names)).items()}
    given = {name: sheet.column(name) for name in wanted.named if not (across and name == wanted.target)}
    static = [given[name] for name in wanted.static]
    _require_one_role(sheet, [None if series in static else series, *given.values()])
    taken = [*across, *filter(None, (series, target)), *static]
    timing = read_timing(sheet, settings, taken)
    ids = _series_ids(sheet, series) if series else None
    # Text is never forecast, but a scenario reads one of a model's inputs in the place of the target.
    inputs = [name for name in given if labels.are_stored or (wanted.text and name != wanted.target)]
    text = [
        name
        for name in inputs
        if (given[name] == series and not labels.are_stored) or labels.is_text(name, name in wanted.static)
    ]
    if not across and not wanted.target:
        others = {*taken, *timing.columns, *given.values()}
        spare = [name for name in names if name not in others]
        unworded = [name for name in spare if not labels.is_text(name)]
        numbers = _number_columns(sheet, unworded or spare, wanted.everything)
        given = {name: name for name in numbers} | given
        if wanted.everything:
            rest = [name for name in spare if name not in given and not _counts_rows(sheet, name)]
            text += [name for name in rest if name not in unworded or sample(sheet.cells[name])]
            given |= {name: name for name in text}
    values = {}
    for name, column in given.items():
        if name in text:
            each = labels.codes(name, sheet.cells[column])
            if name in wanted.static:
                each[np.isin(each, np.flatnonzero(labels.of(name) == BLANK))] = np.nan
        else:
            each = read_numbers(sheet, column, settings.decimal)
        values[table_name(name)] = each
    spellings = {table_name(name): labels.of(name) for name in text}
    part = Part(sheet, np.arange(len(sheet.cells)), ids, timing.stamps, values, spellings)
    if not across:
        return part
    if wanted.past:
        raise ForesailError(
            f"{sheet.source} has one '{wanted.past[0]}' for a whole row of values, which is not known until "
            "the last of them. Bring it in with data.join, which delays it."
        )
    return _unrolled(part, across, bool(hours), table_name(wanted.target or VALUE), settings.decimal)


def _require_one_role(sheet: Sheet, columns: list[str | None]) -> None:
    for column, count in Counter(columns).items():
        if count > 1:
            raise ForesailError(
                f"{sheet.source}: the column '{column}' is named twice among series, target, past, known "
                "and static."
            )


def _series_ids(sheet: Sheet, name: str) -> pd.Categorical:
    codes, distinct = _factorize(sheet.cells[name])
    # A Mac may save 서울 or é in pieces, which look the same and compare differently.
    tidy = as_text(pd.Series(distinct)).str.strip("\0").str.normalize("NFC")
    if (blank := (tidy == "").to_numpy()).any():
        raise ForesailError(
            f"{sheet.where(sheet.cells.index[blank[codes].argmax()])}, column '{name}': the series id is "
            "empty. Fill it in on every row, or remove the row."
        )
    return pd.Categorical(tidy)[codes]


def _factorize(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Codes and distinct values, hashing only the first of each run, as a series' rows are often together."""
    if not isinstance(ids.dtype, pd.StringDtype) or ids.iloc[:50].nunique() > 5:
        return pd.factorize(ids, use_na_sentinel=False)
    runs = pc.run_end_encode(pa.chunked_array(ids)).chunks
    firsts = pa.chunked_array([chunk.values for chunk in runs]).to_pandas()
    codes, distinct = pd.factorize(firsts, use_na_sentinel=False)
    return codes.repeat(np.concatenate([np.diff(chunk.run_ends, prepend=0) for chunk in runs])), distinct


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


def _unrolled(part: Part, across: dict[str, int], by_hour: bool, name: str, mark: str | None) -> Part:
    """One row for each cell under an hour or month, which `across` gives as minutes or months from the start
    of the row's day or year. Other columns repeat."""
    sheet, starts, wall = part.sheet, np.array(list(across.values())), part.stamps.wall
    require_size(sheet.source, len(sheet.cells) * len(across))
    table = np.column_stack([read_numbers(sheet, column, mark) for column in across])
    if by_hour:
        rows, columns = np.nonzero(~np.isnan(table) | (starts < DAY_MINUTES))
        days = wall.astype("datetime64[D]").astype(wall.dtype)[rows]
        stamps = Stamps(days + 60 * starts[columns] * SECOND, days=days, order=part.stamps.order)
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
        stamps = Stamps(months.astype(wall.dtype))
    values = {name: table[rows, columns], **{other: each[rows] for other, each in part.values.items()}}
    series = None if part.series is None else part.series[rows]
    return replace(part, rows=rows, series=series, stamps=stamps, values=values)
