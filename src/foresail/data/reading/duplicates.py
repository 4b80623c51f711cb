"""Rows that share a series and a time."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd

from foresail.data.reading.parts import Part
from foresail.data.reading.text import as_text
from foresail.data.times import spell
from foresail.errors import ForesailError


@dataclass(frozen=True)
class Origins:
    """Where sorted rows came from: `order` indexes the rows of all `parts`, one after another, or is None if
    they were sorted."""

    parts: list[Part]
    order: np.ndarray | None

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part of each row, and its position there."""
        starts = np.cumsum([0, *(len(part.rows) for part in self.parts)])
        places = rows if self.order is None else self.order[rows]
        which = np.searchsorted(starts, places, side="right") - 1
        return which, places - starts[which]

    def of(self, row: int) -> tuple[Part, int]:
        which, position = self.locate(np.array([row]))
        return self.parts[which[0]], int(position[0])


def collapse(
    codes: np.ndarray,
    moments: np.ndarray,
    values: dict[str, np.ndarray],
    origins: Origins,
    optional: Container[str],
) -> tuple[np.ndarray, list[str]]:
    """Mark the last of each run of repeated rows as kept, and give it the run's last `values`.

    Two values from one file must agree; between files the later wins. An empty cell disagrees with nothing.
    An `optional` column, which nobody asked for, is removed if it disagrees with itself.
    """
    ticks = moments.view(np.int64)
    repeated = (codes[1:] == codes[:-1]) & (ticks[1:] == ticks[:-1])
    kept = np.append(~repeated, True)
    if not repeated.any():
        return kept, []
    rows = np.flatnonzero(~kept | np.append(False, repeated))
    runs = np.cumsum(kept[rows]) - kept[rows]
    books = pd.factorize(np.array([part.sheet.workbook or part.sheet.source for part in origins.parts]))[0]
    files = books[origins.locate(rows)[0]]
    notes = []
    for name, column in list(values.items()):
        filled = np.flatnonzero(~np.isnan(column[rows]))
        earlier, later = filled[:-1], filled[1:]
        differs = (runs[earlier] == runs[later]) & (column[rows[earlier]] != column[rows[later]])
        if (clashes := differs & (files[earlier] == files[later])).any():
            if name in optional:
                notes.append(f"Left out the column '{name}', which differs between rows of the same time.")
                del values[name]
                continue
            first = clashes.argmax()
            raise _conflict(name, rows[earlier[first]], rows[later[first]], origins, int(clashes.sum()))
        if differs.any():
            (old, _), (new, row) = (origins.of(rows[each[differs.argmax()]]) for each in (earlier, later))
            notes.append(
                f"The files disagree on {differs.sum():,} value(s) of '{name}', and the later file was "
                f"used: first at {spell(pd.Timestamp(new.stamps.wall[row]))}, {new.sheet.source} over "
                f"{old.sheet.source}."
            )
        last = filled[np.diff(runs[filled], append=-1) != 0]
        values[name] = column.copy()
        values[name][rows[kept[rows]][runs[last]]] = column[rows[last]]
    same_run = runs[1:] == runs[:-1]
    if copies := int((same_run & (files[1:] == files[:-1])).sum()):
        notes.append(f"Dropped {copies:,} row(s) that repeat another row of the same file.")
    if overlaps := int((same_run & (files[1:] != files[:-1])).sum()):
        notes.append(f"Merged {overlaps:,} row(s) where files overlap.")
    return kept, notes


def _conflict(name: str, first: int, second: int, origins: Origins, count: int) -> ForesailError:
    (one, row), (other, other_row) = origins.of(first), origins.of(second)
    when = pd.Timestamp(one.stamps.wall[row])
    series = "" if one.series is None else f" of '{one.series[row]}'"
    if one is not other:
        advice = "Choose one worksheet with sheet (--sheet)."
    elif one.series is None and (label := _telling_column(one)):
        advice = f"If '{label}' tells series apart, set data.series (--series) to it."
    elif one.stamps.utc is None and when != when.normalize() and when.hour <= 3 and when.day_of_week >= 5:
        advice = (
            "If the clocks went back then, set data.timezone (--timezone). For hour-ending times, "
            "also set stamps: end (--stamps end)."
        )
    else:
        advice = "Remove one, or add them up first."
    return ForesailError(
        f"{one.where(row)} and {other.where(other_row).removeprefix(f'{one.sheet.source}, ')} are "
        f"duplicates that conflict: at {spell(when)}, column '{name}'{series} is "
        f"{one.spelled(name, row)} and {other.spelled(name, other_row)}"
        f"{f' ({count - 1:,} more like it)' if count > 1 else ''}. {advice}"
    )


def _telling_column(part: Part) -> str | None:
    """The column with the fewest labels that makes each time unique, if times repeat throughout."""
    times = pd.factorize(part.stamps.wall)[0]
    if times.max() > 0.75 * len(times):
        return None
    found = {}
    for name in part.sheet.cells.columns[:30]:
        labels, distinct = pd.factorize(as_text(part.sheet.cells[name]))
        separates = len(pd.unique(labels[part.rows] * len(times) + times)) > 0.99 * len(times)
        if separates and len(distinct) <= len(times) / 2:
            found[name] = len(distinct)
    return min(found, key=found.__getitem__, default=None)
