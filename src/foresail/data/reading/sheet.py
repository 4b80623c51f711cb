"""A file's cells under their column names, and the sizes beyond which it is refused."""

import datetime as dt
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from foresail.errors import ForesailError, suggest
from foresail.messages import Message

# Data is refused before it can exhaust the memory.
MAX_ROWS, MAX_CLUSTER_ROWS = 50_000_000, 1_000_000_000
MAX_SERIES_STEPS, MAX_FORECASTS = 10_000_000, 15_000_000
MAX_COLUMNS = 20_000
MAX_FILES = 10_000
MAX_BYTES = 2_000_000_000
TO_DASK = (
    "For more, save it as Parquet files and set `cluster` to a Dask scheduler, with no `hierarchy`. "
    "Or split it into several studies."
)

_SAMPLE_ROWS = 60
_PLACES = {"row": "reading.row", "line": "reading.line", "column": "reading.column"}


class AmbiguityError(ForesailError):
    """The data can be read in two ways, and a setting must say which."""


def table_name(name: str) -> str:
    """The name of a column in the table, where `series` and `time` are taken."""
    return f"{name}_" if name in ("series", "time") else name


def name_key(name: str) -> str:
    """What is left of a column name without its case, spaces and character widths."""
    return re.sub(r"[\s\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def require_size(source: str, rows: int, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise ForesailError(f"{source} has {rows:,} rows, and the limit is {MAX_ROWS:,}. {TO_DASK}")
    if columns > MAX_COLUMNS:
        raise ForesailError(
            f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Split it into several studies."
        )


def require_forecasts(series: int, horizon: int) -> None:
    """One process holds the whole forecast, wherever its parts are made."""
    if series * horizon > MAX_FORECASTS:
        raise ForesailError(
            f"{series:,} series of {horizon:,} steps ahead are {series * horizon:,} forecasts, and the limit is "
            f"{MAX_FORECASTS:,}. Shorten the horizon, or split the series into several studies."
        )


@dataclass(frozen=True)
class Sheet:
    """`cells` has distinct column names, holds text or typed values, and is indexed by line or row number.

    `aliases` are the other names of a column that has several header rows. `separator` is set for text files,
    and `workbook` for worksheets.
    """

    source: str
    cells: pd.DataFrame
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    separator: str | None = None
    workbook: str | None = None
    numbering: str = "row"
    notes: tuple[Message, ...] = ()

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str) -> Self:
        """A DataFrame's columns, with its index among them unless that only numbers the rows."""
        if not isinstance(frame, pd.DataFrame):
            raise ForesailError(f"The data must be a pandas DataFrame, not {type(frame).__name__}.")
        require_size(source, *frame.shape)
        if frame.empty:
            raise ForesailError(f"There are no rows in {source}.")
        names = [" ".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in frame.columns]
        columns = [column.array for _, column in frame.items()]
        for level in reversed(range(frame.index.nlevels)):
            labels = frame.index.get_level_values(level)
            counts_rows = labels.name is None and labels.dtype.kind in "iu" and labels.max() < 17_000_000
            if not counts_rows and labels.name not in names:
                names.insert(0, "" if labels.name is None else str(labels.name))
                columns.insert(0, labels.array)
        cells = dict(zip(distinct_names(names), columns, strict=True))
        return cls(source, pd.DataFrame(cells, index=pd.RangeIndex(1, len(frame) + 1), copy=False))

    def where(self, line: int) -> Message:
        return Message(_PLACES[self.numbering], source=self.source, number=line)

    def find(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and spaces; an error if it could mean several."""
        if name in self.cells:
            return name
        key = name_key(name)
        matches = [each for each in self.cells if key in (name_key(each), table_name(name_key(each)))]
        matches = matches or [
            each for each, others in self.aliases.items() if key in (name_key(other) for other in others)
        ]
        if len(matches) > 1:
            raise ForesailError(
                f"{self.source}: '{name}' could be any of {quoted(matches)}. Name one exactly."
            )
        return matches[0] if matches else None

    def column(self, name: str) -> str:
        """As `find`, for a column that must be there."""
        if found := self.find(name):
            return found
        raise ForesailError(f"{self.source} has no column '{name}'. {suggest(name, self.cells)}")


def distinct_names(names: list[str]) -> list[str]:
    """Tidy names, with a blank one called after its position and a repeated one numbered."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        tidy = " ".join(name.replace("\ufeff", "").split()) or f"column {position}"
        taken[f"{tidy} ({position})" if tidy in taken else tidy] = None
    return list(taken)


def quoted(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:12]) + (", ..." if len(names) > 12 else "")


def cell_text(cell: object) -> str:
    """One cell of any type as a person would write it: 11.0 is "11", and a missing value is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if pd.isna(cell) is True:
        return ""
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)


def as_text(column: pd.Series) -> pd.Series:
    """`cell_text` of every cell."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype("str").fillna("").str.strip()
    codes, distinct = pd.factorize(column.map(cell_text) if column.dtype == object else column)
    spelled = pd.array([*map(cell_text, distinct), ""], dtype="str")
    return pd.Series(spelled.take(codes), column.index, name=column.name)


def sample(column: pd.Series) -> list[str]:
    """Some of a column's cells that are not empty, from all along it."""
    stride = 1 + len(column) // _SAMPLE_ROWS
    array = column.array
    cells = [text for row in range(0, len(array), stride) if (text := cell_text(array[row]))]
    if len(cells) >= _SAMPLE_ROWS // 4 or stride == 1:
        return cells
    filled = column[column.notna() & (column != "")]
    return [cell_text(cell) for cell in filled.array[:: 1 + len(filled) // _SAMPLE_ROWS].tolist()]


def shown(cell: object) -> str:
    """A cell as a message quotes it: short, on one line, and without control characters."""
    text = cell_text(cell)
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def plain(text: str) -> str:
    """Lower case, with ordinary digits and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())


def require_cells(sheet: Sheet, column: pd.Series, good: np.ndarray, problem: str) -> None:
    """Refuse the first cell of `column` that is not `good`. In `problem`, {cell} stands for its text."""
    if not good.all():
        row = int(good.argmin())
        problem = problem.replace("{cell}", shown(column.iloc[row]))
        raise ForesailError(f"{sheet.where(column.index[row])}, column '{column.name}': {problem}")
