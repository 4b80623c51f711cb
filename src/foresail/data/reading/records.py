"""Sheets merged into dated numbers, sorted by series and time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd

from foresail.data.inference import usual_step
from foresail.data.reading.duplicates import Origins, collapse
from foresail.data.reading.labels import BLANK, Labels, spelled_out
from foresail.data.reading.parts import Part, Wanted, read_part
from foresail.data.reading.sheet import AmbiguityError, Sheet, name_key, quoted
from foresail.data.reading.timecolumns import has_times
from foresail.data.reading.turning import upright
from foresail.data.reading.zones import own_zone, start_instants
from foresail.data.settings import FileSettings
from foresail.data.table import Schema
from foresail.data.times import from_instants, parse_bound, zone_of
from foresail.errors import ForesailError


@dataclass(frozen=True)
class Records:
    """Rows sorted by series and time, one for each pair.

    `codes` index the sorted `names` of the series, and `values` holds float64 columns with the target first.
    A text column holds positions in its `labels`, which begin with the categories of a stored schema.
    """

    names: pd.Index
    codes: np.ndarray
    times: pd.Series
    values: pd.DataFrame
    notes: tuple[str, ...] = ()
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
        )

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
    sheets: Sequence[Sheet], settings: FileSettings, wanted: Wanted, schema: Schema | None = None
) -> Records:
    """The `wanted` columns of `sheets`, a later sheet overriding an earlier one.

    A lone series is named after the first column. With a `schema`, times are put in its zone.
    """
    if schema:
        settings = settings.model_copy(update={"timezone": settings.timezone or schema.timezone})
    sheets = [upright(sheet, settings, wanted.static) for sheet in sheets]
    parts = _read_parts(sheets, settings, wanted, Labels(sheets, schema.categories if schema else None))
    notes = [note for part in parts for note in part.sheet.notes]
    values = _common_columns(parts, wanted)
    names, codes = _series_codes(parts, next(iter(values)))
    zone = settings.timezone
    if zone is None and schema is None:
        zone, zone_notes = own_zone(parts)
        notes += zone_notes

    length = _period_length(parts, codes, schema) if settings.stamps == "end" else np.timedelta64(0, "us")
    part_codes = np.split(codes, np.cumsum([len(part.rows) for part in parts])[:-1])
    moments = _end_to_end(
        [start_instants(part, each, zone, length) for part, each in zip(parts, part_codes, strict=True)]
    )
    order = _sorted_order(codes, moments)
    if order is not None:
        codes, moments = codes[order], moments[order]
        values = {name: column[order] for name, column in values.items()}
    labels = {name: each for part in parts for name, each in part.labels.items()}
    optional = labels if wanted.everything else ()
    kept, merged = collapse(codes, moments, values, Origins(parts, order), optional)
    labels = {name: each for name, each in labels.items() if name in values}
    kept &= ~np.isnat(moments)
    times = from_instants(moments, zone)
    if schema and zone:
        times = times.dt.tz_convert(schema.timezone) if schema.timezone else times.dt.tz_localize(None)
    frame = pd.DataFrame(values, copy=False)
    return Records(names, codes, times, frame, (*notes, *merged), labels).only(kept)


def _read_parts(sheets: list[Sheet], settings: FileSettings, wanted: Wanted, labels: Labels) -> list[Part]:
    """Read each file. One too short to show the order of its dates takes that of the others."""
    results: list[list[Part] | AmbiguityError] = []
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


def _read_file(sheets: list[Sheet], settings: FileSettings, wanted: Wanted, labels: Labels) -> list[Part]:
    """Of several worksheets, read those that have the columns asked for, which must then be alike."""
    if len(sheets) > 1:
        asked = [name for name in (settings.series, *wanted.named) if name]
        sheets = [sheet for sheet in sheets if all(map(sheet.find, asked))] or sheets
        sheets = [sheet for sheet in sheets if has_times(sheet, settings)] or sheets
        if len({frozenset(map(name_key, sheet.cells)) for sheet in sheets}) > 1:
            names = [sheet.source.rpartition(", sheet ")[2].strip("'") for sheet in sheets]
            raise ForesailError(
                f"{sheets[0].workbook} has different tables in {quoted(names)}. Choose one with sheet "
                "(--sheet)."
            )
    return [read_part(sheet, settings, wanted, labels) for sheet in sheets]


def _common_columns(parts: list[Part], wanted: Wanted) -> dict[str, np.ndarray]:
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
        name: _end_to_end([part.values.get(name, np.broadcast_to(np.nan, len(part.rows))) for part in parts])
        for name in names
    }


def _series_codes(parts: list[Part], lone_name: str) -> tuple[pd.Index, np.ndarray]:
    ids = [part.series for part in parts if part.series is not None]
    if not ids:
        return pd.Index([lone_name], dtype="str"), np.zeros(sum(len(part.rows) for part in parts), np.int64)
    united = ids[0] if len(ids) == 1 else pd.api.types.union_categoricals(ids, sort_categories=True)
    return united.categories, united.codes.astype(np.int64)


def _end_to_end(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _sorted_order(codes: np.ndarray, moments: np.ndarray) -> np.ndarray | None:
    """A stable sort by series and time, or None if they are sorted. It is quick where each series is in
    order."""

    def in_time_order(codes: np.ndarray, ticks: np.ndarray) -> bool:
        return bool(((ticks[1:] >= ticks[:-1]) | (codes[1:] != codes[:-1])).all())

    ticks = moments.view(np.int64)
    if (codes[1:] >= codes[:-1]).all() and in_time_order(codes, ticks):
        return None
    order = np.argsort(codes.astype(np.uint16) if codes.max() < 2**16 else codes, kind="stable")
    return order if in_time_order(codes[order], ticks[order]) else np.lexsort((ticks, codes))


def _period_length(parts: list[Part], codes: np.ndarray, schema: Schema | None) -> np.timedelta64:
    """How far an end stamp lies after its period's start. A date names its whole period, and stays."""
    wall = np.concatenate([part.stamps.wall for part in parts])
    if (order := _sorted_order(codes, wall)) is not None:
        codes, wall = codes[order], wall[order]
    step = schema.spacing if schema else usual_step(pd.Series(wall), codes)
    return np.timedelta64(step.count if step and step.unit == "minute" else 0, "m").astype("timedelta64[us]")
