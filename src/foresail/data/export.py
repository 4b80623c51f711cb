"""The one way that tables are written as CSV."""

from pathlib import Path
from typing import IO

import pandas as pd

from foresail.data.spacing import Spacing
from foresail.data.times import format_times
from foresail.files import replacing

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_HARMLESS = r"[+-]?\d*\.?\d+(?:[eE][+-]?\d+)?%?|[+-]"


def write_csv(frame: pd.DataFrame, path_or_buffer: Path | str | IO[str], spacing: Spacing | None) -> None:
    """Write `frame` without its index, as UTF-8 with ISO 8601 times.

    Text that a spreadsheet would run as a formula gets a leading apostrophe; text that is a number does not.
    A path is replaced whole or not at all.
    """
    if isinstance(path_or_buffer, str | Path):
        with replacing(Path(path_or_buffer)) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            write_csv(frame, file, spacing)
        return
    spelled = frame.copy(deep=False)
    for name, column in frame.items():
        if pd.api.types.is_datetime64_any_dtype(column):
            spelled[name] = format_times(column, spacing)
        elif not pd.api.types.is_numeric_dtype(column):
            spelled[name] = defuse(column)
    header = list(defuse(pd.Series(frame.columns)))
    spelled.to_csv(path_or_buffer, index=False, header=header, lineterminator="\n")


def defuse(column: pd.Series) -> pd.Series:
    """`column` as text that no spreadsheet takes for a formula."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct).astype("str")
    text = text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)
    return pd.Series(text.array.take(codes, allow_fill=True), column.index)
