"""The one way that tables are written as CSV."""

from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from foresail.data.spacing import Spacing
from foresail.data.times import format_times
from foresail.files import replacing

_ROWS_AT_ONCE = 200_000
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
    path_or_buffer.write(",".join(_quoted(_defuse(pd.Series(frame.columns)))) + "\n")
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame.iloc[start : start + _ROWS_AT_ONCE]
        cells = [pa.array(_spelled(column, spacing), pa.large_string()) for _, column in rows.items()]
        lines = pc.binary_join_element_wise(*cells, _text(","), null_handling="replace")
        together = pa.LargeListArray.from_arrays([0, len(rows)], pa.chunked_array(lines).combine_chunks())
        print(pc.binary_join(together, _text("\n"))[0].as_py(), file=path_or_buffer)


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _defuse(column: pd.Series) -> pd.Series:
    """`column` as text that no spreadsheet takes for a formula."""
    text = column.astype("str")
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_HARMLESS), "'" + text)


def _quoted(text: pd.Series) -> pd.Series:
    return text.mask(text.str.contains(r'[,;\t"\r\n]'), '"' + text.str.replace('"', '""') + '"')


def _spelled(column: pd.Series, spacing: Spacing | None) -> pd.Series:
    if column.dtype.kind == "M":
        return format_times(column, spacing)
    if column.dtype.kind in "iuf":
        text = pc.cast(pa.array(column), pa.large_string()).to_pandas().astype("str")
        if column.dtype.kind != "f":
            return text
        # Arrow writes 12 for 12.0, and 1.2e+10 where an amount of money would have all its digits.
        values = column.to_numpy(float, na_value=np.nan)
        large = np.abs(values) >= 1e10
        if (whole := (values == np.trunc(values)) & ~large).any():
            text = text.mask(whole, text + ".0")
        if large.any():
            text[large] = [repr(value) for value in values[large].tolist()]
        return text
    codes, distinct = pd.factorize(column)
    return pd.Series(_quoted(_defuse(pd.Series(distinct))).array.take(codes, allow_fill=True))
