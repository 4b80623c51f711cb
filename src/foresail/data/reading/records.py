"""Sheets merged into dated numbers, sorted by series and time and without duplicates."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, Self

import numpy as np
import pandas as pd

from foresail.data.grid import usual_step
from foresail.data.reading.categories import BLANK, Labels, spelled_out
from foresail.data.reading.columns import ParsedSheet, Wanted, parse_sheet, unpivot_dates, without_marks
from foresail.data.reading.ids import with_one_id
from foresail.data.reading.sheet import AmbiguityError, Sheet, as_text, name_key, quoted, table_name
from foresail.data.reading.timestamps import has_times, without_longer_periods
from foresail.data.reading.timezones import own_zone, start_instants
from foresail.data.settings import FileSettings
from foresail.data.table import Schema
from foresail.data.times import from_instants, instants, parse_bound, spell, zone_of
from foresail.errors import ForesailError
from foresail.messages import Message


@dataclass(frozen=True)
class Records:
    """Rows sorted by series and time, one for each pair.

    `codes` index the sorted `names` of the series, and `values` holds float64 columns with the target first.
    A text column holds positions in its `labels`, which begin with the categories of a stored schema. `places`
    say where each row stood among the rows of all `parts`.
    """

    names: pd.Index
    codes: np.ndarray
    times: pd.Series
    values: pd.DataFrame
    parts: list[ParsedSheet]
    places: np.ndarray
    notes: tuple[Message, ...] = ()
    labels: dict[str, pd.Index] = field(default_factory=dict)

    def only(self, kept: np.ndarray) -> Self:
        """The rows marked in `kept`, without the series that then have none."""
        if kept.all():
            return self
        present = np.bincount(self.codes[kept], minlength=len(self.names)) > 0
        return replace(
            self,
            names=self.names[present],
            codes=(np.cumsum(present) - 1)[self.codes[kept]],
            times=self.times[kept].reset_index(drop=True),
            values=self.values[kept].reset_index(drop=True),
            places=self.places[kept],
        )

    def with_rows(self, codes: np.ndarray, moments: np.ndarray) -> Self:
        """With an empty row, whose place is -1, for each of these series and instants that has none."""
        codes, moments = np.append(self.codes, codes), np.append(instants(self.times), moments)
        order = np.lexsort((moments, codes))
        order = order[
            np.append(True, (np.diff(codes[order]) != 0) | (np.diff(moments[order].view(np.int64)) != 0))
        ]
        return replace(
            self,
            codes=codes[order],
            times=from_instants(moments[order], zone_of(self.times)),
            values=self.values.reindex(order).reset_index(drop=True),
            places=np.append(self.places, -1)[np.minimum(order, len(self.places))],
        )

    def where(self, row: int) -> Message:
        """The file and line of a row, of which -1 stands for none."""
        if row < 0 or self.places[row] < 0:
            return Message("reading.no_row")
        part, position = _locate(self.parts, self.places[row])
        return part.where(position)

    def up_to(self, end: str | None) -> np.ndarray:
        """Which rows are not after `end`, a date or time from the settings."""
        if not end:
            return np.ones(len(self.times), bool)
        return (self.times <= parse_bound(end, zone_of(self.times), end=True)).to_numpy()

    def to_frame(self) -> pd.DataFrame:
        """The columns `series` and `time`, then the values, with text as text and its blanks missing."""
        keys = pd.DataFrame({"series": self.names.take(self.codes), "time": self.times})
        text = {name: spelled_out(self.values[name], labels) for name, labels in self.labels.items()}
        blanked = {name: column.mask(column == BLANK) for name, column in text.items()}
        return pd.concat([keys, pd.DataFrame(dict(self.values.items()) | blanked, copy=False)], axis=1)


def read_records(
    sheets: Sequence[Sheet],
    settings: FileSettings,
    wanted: Wanted,
    schema: Schema | None = None,
    repeats: Literal["none", "lines", "all"] = "none",
) -> Records:
    """The `wanted` columns of `sheets`, a later sheet overriding an earlier one.

    A lone series is named after the first column. With a `schema`, times are put in its zone. Of several
    rows of a series at one time, `repeats` keeps one, or the last file's order lines, or all.
    """
    if schema:
        settings = settings.model_copy(update={"timezone": settings.timezone or schema.timezone})
    if len(settings.ids) > 1:
        shown = (
            settings.ids
            if wanted.everything
            else [name for name in settings.ids if table_name(name) in wanted.static]
        )
        sheets = [with_one_id(sheet, settings.ids, shown) for sheet in sheets]
    sheets = [unpivot_dates(without_marks(sheet, settings), settings, wanted.static) for sheet in sheets]
    sheets = [without_longer_periods(sheet, settings) for sheet in sheets]
    parts = _read_parts(sheets, settings, wanted, Labels(sheets, schema.categories if schema else None))
    notes = [note for part in parts for note in part.notes]
    values = _common_columns(parts, wanted)
    names, codes = _series_codes(parts, next(iter(values)))
    zone = settings.timezone
    if zone is None and schema is None:
        zone, zone_notes = own_zone(parts)
        notes += zone_notes

    length = _period_length(parts, codes, schema) if settings.stamps == "end" else np.timedelta64(0, "us")
    part_codes = np.split(codes, np.cumsum([len(part.rows) for part in parts])[:-1])
    moments = np.concatenate(
        [start_instants(part, each, zone, length) for part, each in zip(parts, part_codes, strict=True)]
    )
    order = _sorted_order(codes, moments)
    codes, moments = codes[order], moments[order]
    values = {name: column[order] for name, column in values.items()}
    labels = {name: each for part in parts for name, each in part.labels.items()}
    optional = labels if wanted.everything else ()
    places = np.arange(len(codes))[order]
    if repeats != "none":
        kept, merged = _from_last_file(codes, moments, _files(parts)[places] * (repeats == "lines"))
    else:
        kept, merged = _drop_duplicates(codes, moments, values, parts, places, optional)
    labels = {name: each for name, each in labels.items() if name in values}
    kept &= ~np.isnat(moments)
    times = from_instants(moments, zone)
    if schema and zone:
        times = times.dt.tz_convert(schema.timezone) if schema.timezone else times.dt.tz_localize(None)
    frame = pd.DataFrame(values, copy=False)
    return Records(names, codes, times, frame, parts, places, (*notes, *merged), labels).only(kept)


def _locate(parts: list[ParsedSheet], place: int) -> tuple[ParsedSheet, int]:
    for part in parts:
        if place < len(part.rows):
            break
        place -= len(part.rows)
    return part, place


def _read_parts(
    sheets: list[Sheet], settings: FileSettings, wanted: Wanted, labels: Labels
) -> list[ParsedSheet]:
    """Read each file. One too short to show the order of its dates takes that of the others."""
    results: list[list[ParsedSheet] | AmbiguityError] = []
    files = [list(group) for _, group in groupby(sheets, lambda sheet: sheet.workbook or sheet.source)]
    for file in files:
        try:
            results.append(_read_file(file, settings, wanted, labels))
        except AmbiguityError as error:
            results.append(error)
    orders = {part.stamps.order for parts in results if isinstance(parts, list) for part in parts} - {None}
    parts = []
    for file, result in zip(files, results, strict=True):
        if isinstance(result, AmbiguityError):
            if len(orders) != 1:
                raise result
            ordered = settings.model_copy(update={"date_order": next(iter(orders))})
            result = _read_file(file, ordered, wanted, labels)
        parts += result
    return parts


def _read_file(
    sheets: list[Sheet], settings: FileSettings, wanted: Wanted, labels: Labels
) -> list[ParsedSheet]:
    """Of several worksheets, read those that have the columns asked for, which must then be alike."""
    if len(sheets) > 1:
        asked = [name for name in (settings.id, *wanted.named) if name]
        sheets = [sheet for sheet in sheets if all(map(sheet.find, asked))] or sheets
        sheets = [sheet for sheet in sheets if has_times(sheet, settings)] or sheets
        if len({frozenset(map(name_key, sheet.cells)) for sheet in sheets}) > 1:
            names = [sheet.source.rpartition(", sheet ")[2].strip("'") for sheet in sheets]
            raise ForesailError(
                f"{sheets[0].workbook} has different tables in {quoted(names)}. Choose one with sheet "
                "(--sheet)."
            )
    return [parse_sheet(sheet, settings, wanted, labels) for sheet in sheets]


def _common_columns(parts: list[ParsedSheet], wanted: Wanted) -> dict[str, np.ndarray]:
    """Each column through all the parts, under the first spelling of its name."""
    spellings: dict[str, str] = {}
    for index, part in enumerate(parts):
        if index:
            renamed = {spellings.get(name_key(name), name): each for name, each in part.values.items()}
            labels = {spellings.get(name_key(name), name): each for name, each in part.labels.items()}
            part = parts[index] = replace(part, values=renamed, labels=labels)
            shared = part.values.keys() & parts[0].values.keys()
            if not (shared - labels.keys() if wanted.everything else len(shared) == len(part.values)):
                raise ForesailError(
                    f"{parts[0].sheet.source} has {quoted(list(parts[0].values))}, but {part.sheet.source} "
                    f"has {quoted(list(part.values))}. Files that are merged need the same columns."
                )
        spellings = {name_key(name): name for name in part.values} | spellings
    names = dict.fromkeys(name for part in parts for name in part.values)
    # A column with no more than marks for "no value" is not text if another file has numbers in it.
    numbers = {name for part in parts for name in part.values if name not in part.labels}
    for part in parts:
        for name in numbers & part.labels.keys():
            del part.values[name], part.labels[name]
    return {
        name: np.concatenate(
            [part.values.get(name, np.broadcast_to(np.nan, len(part.rows))) for part in parts]
        )
        for name in names
    }


def _series_codes(parts: list[ParsedSheet], lone_name: str) -> tuple[pd.Index, np.ndarray]:
    ids = [part.series for part in parts if part.series is not None]
    if not ids:
        return pd.Index([lone_name], dtype="str"), np.zeros(sum(len(part.rows) for part in parts), np.int64)
    united = pd.api.types.union_categoricals(ids, sort_categories=True)
    return united.categories, united.codes.astype(np.int64)


def _sorted_order(codes: np.ndarray, moments: np.ndarray) -> np.ndarray | slice:
    """An index that sorts stably by series and time. It is quick where each series is in order."""
    ticks = moments.view(np.int64)
    order: np.ndarray | slice = slice(None)
    if (codes[1:] < codes[:-1]).any():
        order = np.argsort(codes.astype(np.uint16) if codes.max() < 2**16 else codes, kind="stable")
    grouped, times = codes[order], ticks[order]
    in_order = (grouped[1:] != grouped[:-1]) | (times[1:] >= times[:-1])
    return order if in_order.all() else np.lexsort((ticks, codes))


def _period_length(parts: list[ParsedSheet], codes: np.ndarray, schema: Schema | None) -> np.timedelta64:
    """How far an end stamp lies after its period's start. A date names its whole period, and stays."""
    wall = np.concatenate([part.stamps.wall for part in parts])
    order = _sorted_order(codes, wall)
    step = schema.spacing if schema else usual_step(pd.Series(wall[order]), codes[order])
    return np.timedelta64(step.count if step and step.unit == "minute" else 0, "m").astype("timedelta64[us]")


def _files(parts: list[ParsedSheet]) -> np.ndarray:
    """A number for the file of each row of `parts`."""
    books = pd.factorize(np.array([part.sheet.workbook or part.sheet.source for part in parts]))[0]
    return books.repeat([len(part.rows) for part in parts])


def _from_last_file(
    codes: np.ndarray, moments: np.ndarray, files: np.ndarray
) -> tuple[np.ndarray, list[Message]]:
    """Like rows of one file are separate sales, but where exports overlap the later has them all again."""
    run = np.cumsum(np.append(False, (np.diff(codes) != 0) | (np.diff(moments.view(np.int64)) != 0)))
    kept = files == pd.Series(files).groupby(run).transform("max").to_numpy()
    return kept, [] if kept.all() else [Message("reading.superseded_rows", count=(~kept).sum())]


def _drop_duplicates(
    codes: np.ndarray,
    moments: np.ndarray,
    values: dict[str, np.ndarray],
    parts: list[ParsedSheet],
    order: np.ndarray,
    optional: Container[str],
) -> tuple[np.ndarray, list[Message]]:
    """Mark the last of each run of repeated rows as kept, and give it the run's last `values`.

    Two values from one file must agree; between files the later wins. An empty cell disagrees with nothing.
    An `optional` column, which nobody asked for, is removed if it disagrees with itself. `order` says where each
    row stood among the rows of all `parts`.
    """
    ticks = moments.view(np.int64)
    repeated = (codes[1:] == codes[:-1]) & (ticks[1:] == ticks[:-1])
    kept = np.append(~repeated, True)
    if not repeated.any():
        return kept, []
    rows = np.flatnonzero(~kept | np.append(False, repeated))
    runs = np.cumsum(kept[rows]) - kept[rows]
    files = _files(parts)[order[rows]]

    def source(place: int) -> tuple[ParsedSheet, int]:
        return _locate(parts, order[rows[place]])

    notes = []
    for name, column in list(values.items()):
        filled = np.flatnonzero(~np.isnan(column[rows]))
        earlier, later = filled[:-1], filled[1:]
        differs = (runs[earlier] == runs[later]) & (column[rows[earlier]] != column[rows[later]])
        if (clashes := differs & (files[earlier] == files[later])).any():
            if name in optional:
                notes.append(Message("reading.clashing_column", column=name))
                del values[name]
                continue
            first = clashes.argmax()
            raise _conflict(name, *source(earlier[first]), *source(later[first]), int(clashes.sum()))
        if differs.any():
            (old, _), (new, row) = (source(each[differs.argmax()]) for each in (earlier, later))
            notes.append(
                Message(
                    "reading.files_disagree",
                    count=differs.sum(),
                    column=name,
                    time=spell(pd.Timestamp(new.stamps.wall[row])),
                    new=new.sheet.source,
                    old=old.sheet.source,
                )
            )
        last = filled[np.diff(runs[filled], append=-1) != 0]
        column[rows[kept[rows]][runs[last]]] = column[rows[last]]
    same_run = runs[1:] == runs[:-1]
    if copies := int((same_run & (files[1:] == files[:-1])).sum()):
        notes.append(Message("reading.repeated_rows", count=copies))
    if overlaps := int((same_run & (files[1:] != files[:-1])).sum()):
        notes.append(Message("reading.overlapping_rows", count=overlaps))
    return kept, notes


def _conflict(
    name: str, one: ParsedSheet, row: int, other: ParsedSheet, other_row: int, count: int
) -> ForesailError:
    when = pd.Timestamp(one.stamps.wall[row])
    series = "" if one.series is None else f" of '{one.series[row]}'"
    if one is not other:
        advice = "Choose one worksheet with sheet (--sheet)."
    elif one.series is None and (label := _likely_series_column(one)):
        advice = f"If '{label}' tells series apart, set data.series (--series) to it."
    elif one.series is not None and (label := _likely_series_column(one)):
        advice = f"If '{label}' also tells series apart, add it to the list in data.series (repeat --series)."
    elif one.stamps.utc is None and when != when.normalize() and when.hour <= 3 and when.day_of_week >= 5:
        advice = (
            "If the clocks went back then, set data.timezone (--timezone). For hour-ending times, "
            "also set stamps: end (--stamps end)."
        )
    else:
        advice = (
            "Remove one. If several columns tell series apart, list them under data.series. If each row is an "
            "order, add them up with data.resample: {every: 1D, how: sum}."
        )
    return ForesailError(
        f"{one.where(row)} and {other.where(other_row).removeprefix(f'{one.sheet.source}, ')} are "
        f"duplicates that conflict: at {spell(when)}, column '{name}'{series} is "
        f"{one.spelled(name, row)} and {other.spelled(name, other_row)}"
        f"{f' ({count - 1:,} more like it)' if count > 1 else ''}. {advice}"
    )


def _likely_series_column(part: ParsedSheet) -> str | None:
    """The column with the fewest labels that makes each time unique, if times repeat throughout."""
    times = pd.factorize(part.stamps.wall)[0]
    if part.series is not None:
        times = pd.factorize(times * len(part.series.categories) + part.series.codes)[0]
    if times.max() > 0.75 * len(times):
        return None
    found, numbers = {}, [name for name in part.values if name not in part.labels]
    # The only column of numbers is what is measured, however well it tells the rows apart.
    measured = part.sheet.find(numbers[0]) if len(numbers) == 1 else None
    for name in part.sheet.cells.columns[:30].drop(measured, errors="ignore"):
        labels, distinct = pd.factorize(as_text(part.sheet.cells[name]))
        separates = len(pd.unique(labels[part.rows] * len(times) + times)) > 0.99 * len(times)
        if separates and len(distinct) <= len(times) / 2:
            found[name] = len(distinct)
    return min(found, key=found.__getitem__, default=None)
