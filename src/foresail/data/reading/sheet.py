"""The cells of one file under their column names."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from foresail.data.limits import MAX_COLUMNS, MAX_ROWS
from foresail.errors import ForesailError, suggest


class AmbiguityError(ForesailError):
    """The data can be read in two ways, and a setting must say which."""


def table_name(name: str) -> str:
    """The name of a column in the table, where `series` and `time` are taken."""
    return f"{name}_" if name in ("series", "time") else name


def name_key(name: str) -> str:
    """What is left of a column name without its case, spaces and character widths."""
    return re.sub(r"[\s\ufeff\u200b]+", "", unicodedata.normalize("NFKC", name)).casefold()


def require_size(source: str, rows: int, columns: int = 0) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ForesailError(
                f"{source} has {count:,} {what}, and the limit is {limit:,}. Split it into several studies."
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
    notes: tuple[str, ...] = ()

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

    def where(self, line: int) -> str:
        return f"{self.source}, {self.numbering} {line}"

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
